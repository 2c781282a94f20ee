#pragma once

#include <array>
#include <map>
#include <vector>

#include "software/machine.h"
#include "software/os/buffer.h"
#include "software/os/page_table.h"
#include "software/os/pci.h"

namespace nicsim::software {

struct Placement {
  unsigned gpu = 0;
  /// Asks for host pages that follow one another in memory, as a GPU's always do.
  bool is_contiguous = false;
  /// The NIC on whose card the buffer lies, if it is in card memory.
  unsigned nic = 0;
};

/// Hands out memory. Nothing is ever freed.
class MemoryManager {
 public:
  MemoryManager(const Machine& machine, const PciDevices& devices);

  /// The buffer is zeroed, aligned to a page, and in no cache.
  const Buffer& allocate(std::uint64_t size_B, MemoryKind kind = MemoryKind::host, Placement placement = {});
  /// Takes memory for a ring or a table, on socket 0.
  sim::PhysicalAddress allocate_contiguous(std::uint64_t size_B) { return take_contiguous(0, size_B, sim::kPage_B); }
  /// Takes a page for a page table that is walked by physical addresses.
  PageTable::Table allocate_table() {
    const sim::PhysicalAddress table = allocate_contiguous(sim::kPage_B);
    return {table, table.value};
  }

  /// Takes room on a NIC's card, and returns its offset there.
  sim::PhysicalAddress allocate_on_card(std::uint64_t size_B, unsigned nic);

  /// The buffer that holds `address`, or null.
  [[nodiscard]] const Buffer* find(sim::VirtualAddress address) const;

  /// Leaves the cache as if a core had just written a host buffer from start to end. It takes no time.
  void warm(const Buffer& buffer) const;
  /// Reads a word of a GPU buffer over PCIe, and so waits for the writes that were on their way to that GPU.
  void flush(const Buffer& buffer) const;

  /// Where a page is on the bus, before any translation.
  [[nodiscard]] std::uint64_t bus_address(const Buffer& buffer, std::size_t page) const;

 private:
  /// Hands out host pages in an order that looks random and repeats none.
  sim::PhysicalAddress take_scattered();
  sim::PhysicalAddress take_contiguous(unsigned socket, std::uint64_t size_B, std::uint64_t alignment_B);
  sim::PhysicalAddress take_from_gpu(unsigned gpu, std::uint64_t size_B);

  const Machine& machine_;
  const PciDevices& devices_;
  std::uint64_t scatter_key_, scattered_pages_ = 0;
  std::array<std::uint64_t, 2> contiguous_used_B_{};  // by socket
  std::vector<std::uint64_t> gpu_used_B_ = std::vector<std::uint64_t>(machine_.gpus.size());
  std::vector<std::uint64_t> card_used_B_ = std::vector<std::uint64_t>(machine_.nics.size());
  sim::VirtualAddress next_virtual_{0x7F00'0000'0000};
  std::map<sim::VirtualAddress, Buffer> buffers_;
};

}  // namespace nicsim::software
