#include "systems/opencapi/software/shared_pages.h"

#include <algorithm>
#include <map>

#include "proto/device/address_map.h"
#include "proto/transport/regions.h"
#include "software/driver/driver.h"
#include "systems/opencapi/formats/contexts.h"

namespace nicsim::opencapi {
namespace {

using proto::opencapi::FaultAnswer;
using software::Buffer;

/// The process elements, in which the MMU finds the top page table of each address space.
struct ProcessElements {
  const software::Machine& machine;
  software::TranslatorDriver mmu{machine.cpu, {proto::address_map::kIommuRegisters.base}};
  sim::PhysicalAddress location{};

  void write(proto::opencapi::Pasid space, std::uint64_t root) const {
    machine.host_memory.write(location + element_offset_B(space), proto::bytes_of(root));
  }
  void set_process_table(std::uint64_t root) const {
    write(proto::opencapi::kProcessSpace, root);
    mmu.enable(location.value);
  }
};

/// The programs' own page table, which the host shares with the NIC, and the thread that serves its faults.
/// Nothing is pinned: any page may be absent, and a region gives no right that the program lacks.
class SharedPages final : public software::Pages {
 public:
  SharedPages(software::Driver& driver, const ProcessElements& elements)
      : machine_(driver.machine),
        mmu_(elements.mmu),
        nic_(machine_.cpu, driver.bar + proto::nic_registers::kTlbRange.base),
        table_(machine_.host_memory, [&memory = driver.memory] { return memory.allocate_table(); }) {
    elements.set_process_table(table_.root());
    machine_.cpu.start_daemon([this] { serve_faults(); });
    mmu_.registers.write(proto::translation_registers::kPageInterrupt,
                         address_of(proto::address_map::Vector::page_requests, 0));
  }

  void enable() override {}
  /// The program has touched the buffer by now, unless the region is on demand.
  void add_region(const Buffer& buffer, unsigned access) override {
    if (buffer.kind == software::MemoryKind::card) {
      return;
    }
    const auto [entry, is_new] =
        known_.try_emplace(buffer.address, &buffer, Known{pages_known_, std::vector<bool>(buffer.pages.size())});
    Known& known = entry->second.second;
    pages_known_ += is_new ? buffer.pages.size() : 0;
    const bool was_constant = known.is_constant();
    ++known.regions;
    known.constant_regions += (access & proto::Access::kConstant) != 0 ? 1 : 0;
    const bool is_touched = (access & proto::Access::kOnDemand) == 0 && !std::exchange(known.is_whole, true);
    if (is_touched) {
      known.is_present.assign(buffer.pages.size(), true);
    }
    if (is_touched || known.is_constant() != was_constant) {
      write_entries(buffer, known);
    }
    if (!is_new && known.is_constant() != was_constant) {
      invalidate(buffer);
    }
  }

  void remove_region(const Buffer& buffer, unsigned access) override {
    if (buffer.kind == software::MemoryKind::card) {
      return;
    }
    Known& known = known_.at(buffer.address).second;
    const bool was_constant = known.is_constant();
    --known.regions;
    known.constant_regions -= (access & proto::Access::kConstant) != 0 ? 1 : 0;
    if (known.is_constant() != was_constant) {
      write_entries(buffer, known);
    }
    invalidate(buffer);
  }

  void page_out(const Buffer& buffer) override {
    Known& known = known_.at(buffer.address).second;
    known.is_present.assign(buffer.pages.size(), false);
    known.is_whole = false;
    write_entries(buffer, known);
    mmu_.invalidate(buffer.page_range());
  }

  [[nodiscard]] std::vector<software::TranslatorDriver::Fault> faults() const override { return mmu_.faults(); }

 private:
  struct Known {
    /// How many pages the node had registered before this buffer.
    std::uint64_t first_page = 0;
    std::vector<bool> is_present;
    std::size_t regions = 0, constant_regions = 0;
    /// All its pages are known to be present.
    bool is_whole = false;

    [[nodiscard]] bool is_constant() const { return regions > 0 && constant_regions == regions; }
  };

  [[nodiscard]] bool is_in_address_space(const Known& known, std::size_t page) const {
    return std::ranges::count(machine_.unmapped_pages, known.first_page + page, &software::UnmappedPage::number) == 0;
  }

  void write_entry(const Buffer& buffer, const Known& known, std::size_t page) {
    const std::uint64_t flags =
        software::PageTable::kReadWrite | (known.is_constant() ? proto::TableEntry::kCacheable : 0);
    table_.map(buffer.address.value + (page * buffer.page_B), buffer.pages[page].value, buffer.page_B,
               known.is_present[page] && is_in_address_space(known, page) ? flags : 0);
  }

  void write_entries(const Buffer& buffer, const Known& known) {
    for (std::size_t page = 0; page < buffer.pages.size(); ++page) {
      write_entry(buffer, known, page);
    }
  }

  /// The NIC has no translations, but it has a cache and the DMA that it has begun.
  void invalidate(const Buffer& buffer) const {
    mmu_.invalidate(buffer.page_range());
    nic_.invalidate(buffer.page_range());
  }

  FaultAnswer serve(const proto::opencapi::PageFault& fault) {
    const auto next = known_.upper_bound({fault.page});
    if (fault.pasid != proto::opencapi::kProcessSpace || next == known_.begin()) {
      return FaultAnswer::address_error;
    }
    auto& [buffer, known] = std::prev(next)->second;
    const std::size_t page = (fault.page - buffer->address.value) / buffer->page_B;
    if (page >= buffer->pages.size()) {
      return FaultAnswer::address_error;
    }
    if (!is_in_address_space(known, page)) {
      for (const software::UnmappedPage& unmapped : machine_.unmapped_pages) {
        if (unmapped.number == known.first_page + page) {
          unmapped.firings.record();
        }
      }
      return FaultAnswer::address_error;
    }
    // Several faults may name parts of one large page.
    if (!known.is_present[page]) {
      machine_.cpu.work(machine_.costs.page_fault, sim::Activity::translation);
      known.is_present[page] = true;
      write_entry(*buffer, known, page);
    }
    return FaultAnswer::restart;
  }

  void serve_faults() {
    namespace mmu_reg = proto::translation_registers;
    while (true) {
      machine_.cpu.wait_for_interrupt(address_of(proto::address_map::Vector::page_requests, 0), "a page fault");
      const FaultAnswer answer = serve(proto::opencapi::PageFault::decode(mmu_.registers.read(mmu_reg::kPageRequest)));
      mmu_.registers.write(mmu_reg::kPageResponse, static_cast<std::uint64_t>(answer));
    }
  }

  const software::Machine& machine_;
  software::TranslatorDriver mmu_, nic_;
  software::PageTable table_;
  std::map<sim::VirtualAddress, std::pair<const Buffer*, Known>> known_;
  std::uint64_t pages_known_ = 0;
};

}  // namespace

void share_address_space(software::Machine& machine) {
  const auto elements = std::make_shared<ProcessElements>(ProcessElements{machine});
  // Until a driver brings the programs' table, the addresses of payload go through that of the rings too.
  machine.start_mmu = [elements](software::MemoryManager& memory, std::uint64_t root) {
    elements->location = memory.allocate_contiguous(sim::kPage_B);
    elements->write(proto::opencapi::kDriverSpace, root);
    elements->set_process_table(root);
  };
  machine.nics.front().make_pages = [elements](software::Driver& driver) {
    return std::make_unique<SharedPages>(driver, *elements);
  };
}

}  // namespace nicsim::opencapi
