#include "systems/system.h"

#include "models/roce/engine.h"
#include "models/slot/offload.h"
#include "systems/strom/hardware/callee.h"
#include "systems/strom/hardware/kernels.h"
#include "systems/strom/offload.h"
#include "systems/strom/workloads/kinds.h"

namespace nicsim::strom {
namespace {

/// Joins each slot of `nic.kernels` to the transport.
class Strom final : public nic::Offload, public roce::RpcTarget {
 public:
  Strom(const Config& config, nic::Parts& parts) {
    auto* slots = parts.find<slot::Slots>();
    if (slots == nullptr) {
      return;
    }
    roce::Transport& transport = parts.engine.transport();
    transport.contexts.rpc_target = this;
    for (slot::Slots::Place& place : slots->places) {
      Callee& callee =
          callees_.emplace_back(parts.scope.child(fmt::format("slot{}", callees_.size())).part("rpc"),
                                Wiring{config, place.slot, transport, parts.queues, parts.config.sync_cycles});
      place.host.send_output = std::bind_front(&Sender::send_output, &callee.sender);
    }
  }

  proto::RpcVerdict take(std::uint64_t slot, const Request& request) override {
    return slot < callees_.size() ? callees_[slot].take(request) : proto::RpcVerdict::no_such_kernel;
  }
  void abandon_call(proto::QpNumber qp) override {
    std::ranges::for_each(callees_, [qp](Callee& callee) { callee.abandon_call(qp); });
  }
  void forget(proto::QpNumber qp) override {
    std::ranges::for_each(callees_, [qp](Callee& callee) { callee.forget(qp); });
  }
  void reset() override { std::ranges::for_each(callees_, &Callee::reset); }

 private:
  std::deque<Callee> callees_;
};

std::vector<slot::ShippedKernel> kernels() {
  return {{"traverse", make_traverse},   {"consistent_read", make_consistent_read},
          {"shuffle", make_shuffle},     {"filter", make_filter},
          {"aggregate", make_aggregate}, {"hyperloglog", make_hyperloglog}};
}

const nic::OffloadConfig* read_config(const sim::Params& node) {
  const bool is_on = node.flag({"nic.strom.enabled", "false", "false|true", sim::Origin::assumed,
                                "The slots of nic.kernels take RPCs, and send RDMA WRITEs"});
  const bool has_slots = !node.files_or_names(slot::kKernelsOfSlots).empty();
  if (is_on && !has_slots) {
    // Its keys stay known, and are reported as idle.
    static_cast<void>(OffloadConfig(node));
  }
  node.only_if(has_slots || !is_on, "nic.strom.*", "a kernel in nic.kernels");
  return is_on && has_slots ? &node.keep<OffloadConfig>(node) : nullptr;
}

const systems::System kSystem({"strom", "StRoM: kernels that are called over RDMA", 60}, nic::OffloadKind{read_config},
                              kernels(), workload_kinds());

}  // namespace

std::unique_ptr<nic::Offload> OffloadConfig::build(nic::Parts& parts) const {
  return std::make_unique<Strom>(config_, parts);
}

}  // namespace nicsim::strom
