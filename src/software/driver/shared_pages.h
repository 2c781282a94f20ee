#pragma once

#include <map>

#include "software/driver/pages.h"
#include "software/os/dma_mapper.h"
#include "systems/opencapi/formats/contexts.h"

namespace nicsim::software {

/// The programs' own page table, which a host that translates shares with the NIC, and the thread that serves its
/// faults. Nothing is pinned: any page may be absent, and a region gives no right that the program lacks.
class SharedPages final : public Pages {
 public:
  SharedPages(const Machine& machine, MemoryManager& memory, DmaMapper& dma, sim::BusAddress bar);

  void enable() override {}
  /// The program has touched the buffer by now, unless the region is on demand.
  void add_region(const Buffer& buffer, unsigned access) override;
  void remove_region(const Buffer& buffer, unsigned access) override;
  void page_out(const Buffer& buffer) override;
  [[nodiscard]] std::vector<TranslatorDriver::Fault> faults() const override { return dma_.faults(); }

 private:
  struct Known {
    /// How many pages the node had registered before it.
    std::uint64_t first_page = 0;
    std::vector<bool> is_present;
    std::size_t regions = 0, constant_regions = 0;
    /// All its pages are known to be present.
    bool is_whole = false;

    [[nodiscard]] bool is_constant() const { return regions > 0 && constant_regions == regions; }
  };

  [[nodiscard]] bool is_in_address_space(const Known& known, std::size_t page) const;
  void write_entry(const Buffer& buffer, const Known& known, std::size_t page);
  void write_entries(const Buffer& buffer, const Known& known);
  void invalidate(const Buffer& buffer) const;
  proto::opencapi::FaultAnswer serve(const proto::opencapi::PageFault& fault);
  void serve_faults();

  const Machine& machine_;
  DmaMapper& dma_;
  TranslatorDriver mmu_, nic_;
  PageTable table_;
  std::map<sim::VirtualAddress, std::pair<const Buffer*, Known>> known_;
  std::uint64_t pages_known_ = 0;
};

}  // namespace nicsim::software
