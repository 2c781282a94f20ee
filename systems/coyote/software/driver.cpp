#include "systems/coyote/software/driver.h"

#include "sim/fail_if.h"

namespace nicsim::software {

namespace shell_reg = proto::coyote_registers;

void CoyoteDriver::Mutex::hold(Cpu& cpu, const std::function<void()>& work) {
  for (const std::uint64_t ticket = next_ticket_++; ticket != served_;) {
    cpu.wait_for(released_, "a lock of Coyote's driver");
  }
  work();
  ++served_;
  released_.notify();
}

CoyoteDriver::CoyoteDriver(Driver& driver)
    : nic(driver),
      cpu_(driver.machine.cpu),
      shell_(cpu_, driver.bar + shell_reg::kShellRange.base),
      migration_(cpu_, driver.bar + (shell_reg::kShellRange.base + shell_reg::kMigration)),
      reconfiguration_(cpu_, driver.bar + (shell_reg::kShellRange.base + shell_reg::kReconfiguration)) {
  shell_.write(shell_reg::kFaultInterrupt, address_of(shell_reg::Interrupt::fault, nic.nic));
  migration_.write(shell_reg::kMoveInterrupt, address_of(shell_reg::Interrupt::migration, nic.nic));
  reconfiguration_.write(shell_reg::kMoveInterrupt, address_of(shell_reg::Interrupt::reconfiguration, nic.nic));
  cpu_.start_daemon([this] { serve_faults(); });
}

RegisterWindow CoyoteDriver::registers_of(unsigned vfpga) const {
  return {cpu_, nic.bar + (shell_reg::kShellRange.base + shell_reg::base_of(vfpga))};
}

CoyoteDriver::Process CoyoteDriver::add_process(unsigned vfpga) {
  sim::fail_if(vfpgas_.size() == 0xFFFF, "Coyote's driver has no number left for another process");
  vfpgas_.push_back(vfpga);
  return static_cast<Process>(vfpgas_.size());
}

void CoyoteDriver::schedule(Process process) {
  const RegisterWindow mmu = registers_of(vfpga_of(process));
  mmu.write(shell_reg::kProcess, static_cast<std::uint64_t>(process));
  // Another core may ring the doorbell next.
  static_cast<void>(mmu.read(shell_reg::kProcess));
}

const Buffer& CoyoteDriver::allocate(Process process, std::uint64_t size_B) {
  const Buffer& buffer = nic.memory.allocate(size_B);
  const std::uint64_t page_B = buffer.page_B >= shell_reg::kLargePage_B ? shell_reg::kLargePage_B : sim::kPage_B;
  Mapping mapping{process, buffer.address, page_B, card_used_B_};
  card_used_B_ += sim::round_up(size_B, page_B);
  sim::fail_if(card_used_B_ > shell_reg::kCardMemory_B,
               "the tenants' buffers would not fit into the 16 GiB of card memory");
  sim::BusAddress bus;
  for (std::uint64_t offset_B = 0; offset_B < size_B; offset_B += page_B) {
    bus = offset_B % buffer.page_B == 0 ? nic.dma.map(buffer, offset_B / buffer.page_B, nic.nic, PageTable::kReadWrite)
                                        : bus + page_B;
    mapping.pages.push_back({bus});
  }
  pages_mutex_.hold(cpu_, [&] {
    for (std::size_t page = 0; page < mapping.pages.size(); ++page) {
      fill(mapping, page);
    }
    static_cast<void>(shell_.read(shell_reg::kFaults));
    mappings_.emplace(buffer.address, mapping);
  });
  return buffer;
}

CoyoteDriver::Mapping* CoyoteDriver::find(sim::VirtualAddress address) {
  const auto next = mappings_.upper_bound(address);
  Mapping* mapping = next != mappings_.begin() ? &std::prev(next)->second : nullptr;
  return mapping != nullptr && (address - mapping->address) / mapping->page_B < mapping->pages.size() ? mapping
                                                                                                      : nullptr;
}

RegisterWindow CoyoteDriver::select(const Mapping& mapping, std::size_t page, Location location) {
  const RegisterWindow mmu = registers_of(vfpga_of(mapping.process));
  const PageTag tag =
      PageTag::of(static_cast<std::uint64_t>(mapping.process), mapping.address + (page * mapping.page_B), location);
  mmu.write(shell_reg::kPage, tag.bits | (mapping.page_B == sim::kPage_B ? 0 : PageTag::kLarge));
  return mmu;
}

void CoyoteDriver::fill(const Mapping& mapping, std::size_t page) {
  const Page& its = mapping.pages[page];
  select(mapping, page, its.location)
      .write(shell_reg::kFill,
             its.location == Location::host ? its.on_host.value : mapping.on_card + (page * mapping.page_B));
}

void CoyoteDriver::move(Mapping& mapping, std::size_t first, std::size_t count, Location to) {
  std::vector<std::size_t> away;
  for (std::size_t page = first; page < first + count; ++page) {
    if (std::exchange(mapping.pages[page].location, to) != to) {
      away.push_back(page);
    }
  }
  if (away.empty()) {
    return;
  }
  const RegisterWindow mmu = select(mapping, first, to == Location::host ? Location::card : Location::host);
  mmu.write(shell_reg::kInvalidate, count * mapping.page_B);
  // However slow the link is, each packet in flight gets a reply or an error.
  while (!mmu.await([&] { return mmu.read(shell_reg::kInvalidate) == 0; })) {
  }
  for (std::size_t queued = 1; const std::size_t page : away) {
    const bool waits = queued % shell_reg::kMostMoves == 0 || queued == away.size();
    ++queued;
    migration_.write(shell_reg::kMoveHost, mapping.pages[page].on_host.value);
    migration_.write(shell_reg::kMoveTarget, mapping.on_card + (page * mapping.page_B));
    migration_.write(shell_reg::kMove, mapping.page_B | (to == Location::host ? shell_reg::kToHost : 0) |
                                           (waits ? shell_reg::kInterrupts : 0));
    if (waits) {
      cpu_.wait_for_interrupt(address_of(shell_reg::Interrupt::migration, nic.nic), "pages to migrate");
    }
  }
  for (const std::size_t page : away) {
    fill(mapping, page);
  }
}

void CoyoteDriver::migrate(const Buffer& buffer, Location to) {
  Mapping& mapping = mappings_.at(buffer.address);
  pages_mutex_.hold(cpu_, [&] {
    move(mapping, 0, mapping.pages.size(), to);
    // The next holder of the lock writes PAGE from another core.
    static_cast<void>(shell_.read(shell_reg::kFaults));
  });
}

void CoyoteDriver::serve_fault(unsigned vfpga) {
  const RegisterWindow mmu = registers_of(vfpga);
  const PageTag fault{mmu.read(shell_reg::kFault)};
  cpu_.work(nic.machine.costs.walk, sim::Activity::translation);
  Mapping* mapping = find(fault.address());
  const bool is_its_own = mapping != nullptr && static_cast<std::uint64_t>(mapping->process) == fault.process();
  if (is_its_own) {
    const std::size_t page = (fault.address() - mapping->address) / mapping->page_B;
    mapping->pages[page].location == fault.location() ? fill(*mapping, page)
                                                      : move(*mapping, page, 1, fault.location());
  }
  mmu.write(shell_reg::kAnswer, fault.bits | (is_its_own ? 0 : PageTag::kRefuse));
}

void CoyoteDriver::serve_faults() {
  // Those served last have not faulted again by the next look, so a fixed order would favour the first.
  unsigned next = 0;
  while (true) {
    cpu_.wait_for_interrupt(address_of(shell_reg::Interrupt::fault, nic.nic), "a vFPGA's fault");
    for (std::uint64_t faults = shell_.read(shell_reg::kFaults); faults != 0;) {
      pages_mutex_.hold(cpu_, [&] {
        for (; faults != 0; next = (next + 1) % 64) {
          if (const std::uint64_t bit = std::uint64_t{1} << next; (faults & bit) != 0) {
            serve_fault(next);
            faults &= ~bit;
          }
        }
        faults = shell_.read(shell_reg::kFaults);
      });
    }
  }
}

sim::BusAddress CoyoteDriver::make_bitstream(std::uint32_t kernel, std::uint32_t size_B) {
  const DmaMemory memory = nic.allocate_dma(size_B);
  nic.machine.host_memory.write(memory.location, proto::bytes_of(shell_reg::BitstreamHeader{.kernel = kernel}));
  return memory.bus;
}

void CoyoteDriver::reconfigure(unsigned vfpga, sim::BusAddress bitstream, std::uint32_t size_B) {
  port_mutex_.hold(cpu_, [&] {
    reconfiguration_.write(shell_reg::kMoveHost, bitstream.value);
    reconfiguration_.write(shell_reg::kMoveTarget, vfpga);
    reconfiguration_.write(shell_reg::kMove, size_B | shell_reg::kInterrupts);
    cpu_.wait_for_interrupt(address_of(shell_reg::Interrupt::reconfiguration, nic.nic), "a vFPGA's reconfiguration");
  });
}

}  // namespace nicsim::software
