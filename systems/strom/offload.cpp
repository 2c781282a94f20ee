#include "systems/strom/offload.h"

#include <fmt/format.h>

#include "models/slot/offload.h"
#include "systems/strom/hardware/callee.h"

namespace nicsim::strom {
namespace {

/// Joins each slot of `nic.kernels` to the transport.
class Strom final : public nic::Offload {
 public:
  Strom(const Config& config, slot::Slots& slots, nic::Parts& parts) : qps_(parts.scope, parts.engine.add_qp_query()) {
    parts.engine.add_rpcs().bind(rpcs_);
    for (slot::Slots::Place& place : slots.places) {
      Callee& callee = callees_.emplace_back(parts.scope.child(fmt::format("slot{}", callees_.size())).part("rpc"),
                                             Wiring{config, place.slot, qps_, parts.sync_cycles}, rpcs_);
      callee.sender.work.bind(parts.engine.add_work());
      place.host.send_output = std::bind_front(&Sender::send_output, &callee.sender);
    }
  }

  void reset() override { std::ranges::for_each(callees_, &Callee::reset); }

 private:
  void on_request(sim::Time at, const ports::Rpcs::Request& request) {
    using enum ports::Rpcs::Request::Kind;
    if (request.kind == packet) {
      rpcs_.reply(at, request.slot < callees_.size() ? callees_[request.slot].take(at, request)
                                                     : proto::RpcVerdict::no_such_kernel);
      return;
    }
    for (Callee& callee : callees_) {
      request.kind == qp_reset ? callee.forget(request.qp) : callee.abandon_call(request.qp);
    }
  }

  sim::Target<ports::Rpcs> rpcs_{"kernel_rpcs", std::bind_front(&Strom::on_request, this)};
  ports::Inquirer<ports::QpQuery> qps_;
  std::deque<Callee> callees_;
};

}  // namespace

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

std::unique_ptr<nic::Offload> OffloadConfig::build(nic::Parts& parts) const {
  return std::make_unique<Strom>(config_, *parts.find<slot::Slots>(), parts);
}

}  // namespace nicsim::strom
