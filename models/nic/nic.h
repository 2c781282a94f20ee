#pragma once

#include <functional>
#include <memory>

#include "models/cmac/cmac.h"
#include "models/control/control_block.h"
#include "models/firmware/subsystem.h"
#include "models/iommu/nic_tlb.h"
#include "models/nic/config.h"
#include "models/roce/engine.h"

namespace nicsim::nic {

/// A reset that no software has asked for.
inline const sim::FaultKind kSuddenReset{
    .action = "reset", .keys = "node device time kind", .check = [](const sim::Fault& fault) {
      static_cast<void>(fault.choice("kind", proto::control_registers::kResetCauses));
      fault.require(fault.time("time").has_value(), "say where and when, as in node=1,time=200us");
    }};

/// A NIC without its link to the host. The RoCE engine has the CMAC on one side. On the other, its DMA passes the TLB,
/// and then whichever of the data cache, the coalescer, the processor's DMA engine and the ATS cache the NIC has.
class Nic : public sc_core::sc_module {
 public:
  /// Where the NIC is in its node.
  struct Place {
    unsigned index = 0;
    /// 16 times the number of the node, plus `index`.
    unsigned station = 0;
    /// An IOMMU translates its addresses, so an ATS cache is of use.
    bool is_translated = false;
  };

  /// The NIC has a processor if `setup` has an image. It must have one if the configuration `needs_firmware`.
  Nic(const sc_core::sc_module_name& name, const sim::Scope& node, const Config& config, const link::Config& link,
      const Place& place, firmware::Setup setup);

 protected:
  sim::Scope scope_;

 private:
  const Config& config_;
  Bar bar_;
  std::unique_ptr<FrontEnd> front_end_ = config_.front_end.build();

 public:
  iommu::NicTlb tlb;
  roce::Engine engine;
  cmac::Cmac mac;
  control::ControlBlock control;
  std::unique_ptr<firmware::Subsystem> processor;

  sim::Initiator<ports::HostPort>& dma() { return *dma_; }
  sim::MemoryTarget& bar() { return bar_.router.in; }
  /// Tells the link to the host when a reset begins and ends.
  std::function<void(bool is_in_reset)> on_reset;

  /// Fills in what the driver is told of the NIC, apart from its place in the PCIe tree.
  void describe(software::NicInfo& info);
  /// The host's programs have ended: its processor stops, and no more faults come.
  void halt() {
    halted_at_ = scope_.now();
    if (processor) {
      processor->halt();
    }
  }

 private:
  void add_processor(const link::Config& link, unsigned station, firmware::Setup setup);
  void build_paths(const link::Config& link, bool uses_ats);
  void build_dma_path(const Parts& parts, bool uses_ats);
  void begin_reset(control::ResetCause cause);
  [[nodiscard]] bool is_quiet() const;
  void end_reset(control::ResetCause cause);
  void add_fault_points();
  void strike() {
    while (scope_.now() <= halted_at_ && timed_faults_.ready()) {
      timed_faults_.pop()();
    }
  }

  roce::OffloadSockets offload_sockets_{engine};
  std::vector<std::unique_ptr<Offload>> offloads_;
  /// The far end of the path of DMA, which moves on with each block that is added.
  sim::Initiator<ports::HostPort>* dma_ = &engine.host();
  std::unique_ptr<dma::DataCache> data_cache_;
  std::unique_ptr<dma::Coalescer> coalescer_;
  std::unique_ptr<iommu::NicTlb> ats_cache_;
  sim::Time halted_at_ = sim::kNever;
  sim::Process striker_{scope_.calendar(), [this] { strike(); }};
  sim::Inbox<std::function<void()>> timed_faults_{striker_};
};

}  // namespace nicsim::nic
