#include "models/nic/nic.h"

#include <fmt/format.h>

#include "models/roce/ring_front_end.h"
#include "platforms/builder/shipped_firmware.h"
#include "systems/ernic/hardware/core.h"

namespace nicsim::platforms {

namespace reg = proto::nic_registers;
using control::ResetCause;

software::PortSettings port_settings(const cmac::Config& mac, const link::Config& link) {
  const cmac::Fec fec = mac.chosen_fec();
  return {.mtu_B = link.mtu_B,
          .priority = link.priority,
          .pause_classes = link.pause_classes(),
          .has_fec = fec != cmac::Fec::off,
          .corrects_errors = fec == cmac::Fec::correct,
          .indicates_errors = fec == cmac::Fec::correct || fec == cmac::Fec::detect,
          .uses_ipv6 = link.ip == link::IpVersion::v6,
          .vlan = link.vlan,
          .rate = link.rate};
}

firmware::Setup setup_of_nic(firmware::Setup setup, unsigned station) {
  setup.seed = sim::Random(setup.seed, 0xF1A5'0000 + station).next();
  setup.gdb_port = station % 16 == 0 ? setup.gdb_port : std::nullopt;
  return setup;
}

std::string numbered(std::string_view name, unsigned index) {
  return index == 0 ? std::string(name) : fmt::format("{}{}", name, index);
}

NicCore::NicCore(const sc_core::sc_module_name& name, const sim::Scope& node, const NodeConfig& config,
                 const pcie::Device& device, const link::Config& link, unsigned station, firmware::Setup setup)
    : sc_module(name),
      scope_(node.child(numbered("nic", device.index)).at_station(station)),
      bar_("bar", node.calendar(), {}),
      offloads_(config.offloads),
      tlb("tlb", scope_.child("tlb"), config.has_tlb() ? config.tlb : config.tlb.switched_off(),
          sim::Clock(config.nic.clock)),
      engine("engine", scope_, config.nic,
             [&](roce::DmaPort& port, sim::RegisterFile& shell) { return make_front_end(config, port, shell); }),
      mac("mac", node.child(numbered("cmac", device.index)).at_station(station), config.cmac, link),
      control("control", scope_, sim::Clock(config.nic.clock), config.nic.doorbell_cycles, config.reset_time,
              {[this](ResetCause cause) { begin_reset(cause); }, [this] { return is_quiet(); },
               [this](ResetCause cause) { end_reset(cause); }}) {
  add_to_bar("ENGINE", reg::kEngineRange, engine.registers);
  add_to_bar("TLB", reg::kTlbRange, tlb.registers());
  add_to_bar("CMAC", reg::kCmacRange, mac.registers);
  add_to_bar("CONTROL", reg::kControlRange, control.registers);
  if (setup.image || config.needs_firmware()) {
    add_processor(config, link, station, std::move(setup));
  } else {
    engine.enable();
  }
  offloads_.build({scope_, config.nic, link, station, std::bind_front(&NicCore::add_to_bar, this)}, engine, mac);
  build_host_port(config, device);
  if (processor) {
    processor->bind_bar(bar_.add_input(), registers_);
  }
  engine.congestion().line_rate = link.rate;
  if (config.model == NicModel::ernic) {
    engine.congestion().algorithm = roce::Algorithm::off;
  }
}

std::unique_ptr<roce::FrontEnd> NicCore::make_front_end(const NodeConfig& config, roce::DmaPort& port,
                                                        sim::RegisterFile& shell) {
  if (config.model == NicModel::reference) {
    return offloads_.add_queues_to(std::make_unique<roce::RingFrontEnd>(scope_, config.nic, port, shell));
  }
  auto core = std::make_unique<ernic::Core>(scope_, config.nic, config.ernic, port, shell);
  add_to_bar("ERNIC", proto::ernic::kCoreRange, core->registers);
  return core;
}

void NicCore::add_to_bar(const char* name, sim::AddressRange range, sim::RegisterFile& registers) {
  registers_.add({name, range, &registers});
  bar_.add_range(range).bind(registers.socket);
}

void NicCore::add_processor(const NodeConfig& config, const link::Config& link, unsigned station,
                            firmware::Setup setup) {
  using Work = firmware::Subsystem::Work;
  if (config.model == NicModel::ernic) {
    throw sim::InputError(fmt::format(
        "--firmware: {} is an ERNIC, which has no processor; name the other node, as in --firmware node1=FILE",
        scope_.path()));
  }
  const software::PortSettings port = port_settings(config.cmac, link);
  const proto::system_registers::Straps straps{setup.is_alone,
                                               config.firmware_serves_misses(),
                                               config.tlb.miss_handler == iommu::MissHandler::asip,
                                               config.firmware.sees_packets,
                                               port.has_fec,
                                               port.corrects_errors,
                                               port.indicates_errors,
                                               station / 16,
                                               port.pause_classes};
  setup.image = setup.image ? setup.image : shipped_firmware();
  processor = std::make_unique<firmware::Subsystem>("firmware", scope_.child("firmware"), config.firmware,
                                                    std::move(setup), straps);
  processor->on_watchdog = [this] { control.reset(ResetCause::watchdog); };
  control.add_firmware(processor->attention(Work::boot), processor->attention(Work::command));
  engine.add_firmware(processor->attention(Work::event),
                      straps.sees_packets ? processor->attention(Work::packet) : nullptr);
  if (straps.serves_misses) {
    tlb.misses_wait = processor->attention(Work::miss);
  }
}

void NicCore::build_host_port(const NodeConfig& config, const pcie::Device& device) {
  const sim::Clock clock(config.nic.clock);
  const auto add = [this](auto& block) { std::exchange(dma_, &block.bus)->bind(block.core); };
  const auto add_all = [this](const std::vector<nic::HostPortStage>& stages) {
    for (const nic::HostPortStage& stage : stages) {
      std::exchange(dma_, stage.bus)->bind(*stage.core);
    }
  };
  add_all(offloads_.before_tlb);
  add(tlb);
  add_all(offloads_.after_tlb);
  if (config.model == NicModel::ernic) {
    card_memory_ = std::make_unique<ernic::MemoryPort>("card", scope_.child("ernic"), config.ernic, clock);
    add_to_bar("WINDOW", proto::ernic::kWindowRange, card_memory_->windows);
    registers_.add({"CARD", proto::ernic::kCardWindow});
    bar_.add_range(proto::ernic::kCardWindow).bind(card_memory_->from_host);
    add(*card_memory_);
  }
  if (config.data_cache.lines() > 0) {
    data_cache_ = std::make_unique<dma::DataCache>("data_cache", scope_.child("data_cache"), config.data_cache, clock,
                                                   config.nic.width_B());
    data_cache_->is_virtual = config.host_link.translates();
    tlb.on_invalidated = [this] { data_cache_->clear(); };
    add(*data_cache_);
  }
  if (config.coalescer.size_B > 0) {
    coalescer_ = std::make_unique<dma::Coalescer>("coalescer", scope_.child("coalescer"), config.coalescer, clock);
    coalescer_->is_on_unordered_link = !config.host_link.is_pcie();
    add(*coalescer_);
  }
  if (processor) {
    add(processor->dma());
  }
  if (config.uses_ats(device)) {
    ats_cache_ = std::make_unique<iommu::NicTlb>("ats", scope_.child("ats"), config.ats, clock);
    add_to_bar("ATS", reg::kAtsRange, ats_cache_->registers());
    add(*ats_cache_);
  }
}

void NicCore::describe(const NodeConfig& config, software::NicInfo& info) {
  info.has_firmware = processor != nullptr;
  info.host_serves_misses = config.tlb.miss_handler == iommu::MissHandler::host;
  info.registers = &registers_;
  info.expected_psn = [this](proto::QpNumber number) {
    const roce::QueuePair* qp = engine.transport().contexts.find(number);
    return qp != nullptr ? std::optional(qp->connection.responder.expected_psn()) : std::nullopt;
  };
  if (card_memory_) {
    info.ernic = {config.ernic.qps, config.ernic.has_queues_on_card};
    info.card_memory = &card_memory_->memory.storage;
  }
  offloads_.describe(info);
}

}  // namespace nicsim::platforms
