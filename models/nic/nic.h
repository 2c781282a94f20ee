#pragma once

#include <memory>

#include "models/cmac/cmac.h"
#include "models/control/control_block.h"
#include "models/firmware/subsystem.h"
#include "models/iommu/nic_tlb.h"
#include "models/link/fault.h"
#include "models/roce/engine.h"
#include "platforms/builder/design.h"
#include "sim/router.h"
#include "systems/ernic/hardware/memory_port.h"

namespace nicsim::platforms {

/// A NIC without its link to the host: the RoCE engine, with the CMAC on one side. On the other are its TLB, and
/// whichever of the card memory, the data cache, the coalescer, the processor and the ATS cache it has.
class NicCore : public sc_core::sc_module {
 public:
  /// It has a processor if `setup` has an image, or the design needs one.
  NicCore(const sc_core::sc_module_name& name, const sim::Scope& node, const NodeConfig& config,
          const pcie::Device& device, const link::Config& link, unsigned station, firmware::Setup setup = {});

 protected:
  sim::Scope scope_;

 private:
  /// The blocks of its BAR.
  sim::RegisterMap registers_;
  sim::Router bar_;
  nic::Offloads offloads_;

 public:
  iommu::NicTlb tlb;
  roce::Engine engine;
  cmac::Cmac mac;
  control::ControlBlock control;
  std::unique_ptr<firmware::Subsystem> processor;

  sim::Initiator<ports::HostPort>& dma() { return *dma_; }
  sim::MemoryTarget& bar() { return bar_.in; }
  /// Tells the link to the host when a reset begins and ends.
  std::function<void(bool is_in_reset)> on_reset;

  /// What the driver is told of it, apart from its place in the PCIe tree.
  void describe(const NodeConfig& config, software::NicInfo& info);
  /// Throws an InputError for a fault that it cannot have.
  virtual void inject(const link::Fault& fault);
  /// The host's programs have ended: its processor stops, and no more faults come.
  void halt();

 private:
  std::unique_ptr<roce::FrontEnd> make_front_end(const NodeConfig& config, roce::DmaPort& port,
                                                 sim::RegisterFile& shell);
  void add_to_bar(const char* name, sim::AddressRange range, sim::RegisterFile& registers);
  void add_processor(const NodeConfig& config, const link::Config& link, unsigned station, firmware::Setup setup);
  void build_host_port(const NodeConfig& config, const pcie::Device& device);
  void begin_reset(control::ResetCause cause);
  [[nodiscard]] bool is_quiet() const;
  void end_reset(control::ResetCause cause);
  void hold_dma(bool is_held);
  void strike();

  sim::Initiator<ports::HostPort>* dma_ = &engine.host();
  std::unique_ptr<ernic::MemoryPort> card_memory_;
  std::unique_ptr<dma::DataCache> data_cache_;
  std::unique_ptr<dma::Coalescer> coalescer_;
  std::unique_ptr<iommu::NicTlb> ats_cache_;
  std::uint64_t jammed_for_resets_ = 0;
  sim::Time halted_at_ = sim::kNever;
  sim::Process striker_{scope_.calendar(), [this] { strike(); }};
  sim::Inbox<std::function<void()>> timed_faults_{striker_};
};

/// How the driver is to set up the port.
software::PortSettings port_settings(const cmac::Config& mac, const link::Config& link);

/// One NIC's share of what a node's NICs are given.
firmware::Setup setup_of_nic(firmware::Setup setup, unsigned station);

/// `nic`, `nic1`, `nic2`: the first of a kind goes without its number in counters.
std::string numbered(std::string_view name, unsigned index);

}  // namespace nicsim::platforms
