#pragma once

#include <map>
#include <optional>

#include "software/machine.h"
#include "software/os/buffer.h"
#include "software/os/page_table.h"

namespace nicsim::software {

/// Host memory that is contiguous both for the processor and for the NIC.
struct DmaMemory {
  sim::PhysicalAddress location;
  sim::BusAddress bus;
};

/// The operating system's part: it hands out memory and drives the IOMMU. Nothing is ever freed.
class MemoryManager {
 public:
  /// Turns the IOMMU on, if the machine uses it.
  explicit MemoryManager(const Machine& machine);

  /// Zeroed, and aligned to a page.
  const Buffer& allocate(std::uint64_t size_B, MemoryKind kind = MemoryKind::host);
  /// The buffer that holds `address`, or null.
  [[nodiscard]] const Buffer* find(sim::VirtualAddress address) const;

  DmaMemory allocate_dma(std::uint64_t size_B);
  /// Where the NIC finds each page of the buffer.
  std::vector<sim::BusAddress> map_for_dma(const Buffer& buffer);

 private:
  /// Hands out the pages of a range in an order that looks random and repeats none.
  class PageScatterer {
   public:
    PageScatterer(sim::AddressRange range, std::uint64_t page_B, std::uint64_t seed);
    [[nodiscard]] std::uint64_t left() const { return count_ - taken_; }
    sim::PhysicalAddress take();

   private:
    std::uint64_t base_;
    std::uint64_t page_B_;
    std::uint64_t count_;
    std::uint64_t key_;
    std::uint64_t taken_ = 0;
  };

  sim::PhysicalAddress allocate_contiguous(std::uint64_t size_B);

  const Machine& machine_;
  PageScatterer host_pages_;
  PageScatterer gpu_pages_;
  sim::PhysicalAddress next_contiguous_;
  sim::VirtualAddress next_virtual_;
  sim::BusAddress next_ring_iova_;
  sim::BusAddress next_buffer_iova_;
  std::optional<PageTable> io_table_;
  std::map<sim::VirtualAddress, Buffer> buffers_;
};

/// Points the IOMMU or the NIC's TLB, whose registers are at `base`, to its page table.
void set_translation_root(Cpu& cpu, sim::BusAddress base, std::uint64_t root);

}  // namespace nicsim::software
