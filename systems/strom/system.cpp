#include "systems/system.h"

#include <fmt/format.h>

#include "models/nic/offload_of.h"
#include "models/slot/offload.h"
#include "systems/strom/hardware/callee.h"
#include "systems/strom/hardware/kernels.h"
#include "systems/strom/workloads/kinds.h"

namespace nicsim::strom {
namespace {

/// Joins each slot of `nic.kernels` to the transport.
class Strom final : public nic::Offload {
 public:
  Strom(const Config& config, nic::Parts& parts) : qps_(parts.scope, parts.engine.add_qp_query()) {
    parts.engine.add_rpcs().bind(rpcs_);
    for (slot::Slots::Place& place : parts.find<slot::Slots>()->places) {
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

const nic::OffloadConfig* read_config(const sim::Params& node) {
  const bool is_on = node.flag({"nic.strom.enabled", "false", "false|true", sim::Origin::assumed,
                                "The slots of nic.kernels take RPCs, and send RDMA WRITEs"});
  const bool has_slots = !node.files_or_names(slot::kKernelsOfSlots).empty();
  if (!is_on) {
    return nullptr;
  }
  // With nic.kernels=none, the keys of StRoM and of the slots stay known, and those of StRoM are reported as idle.
  const Config config{node.child("nic.strom")};
  static_cast<void>(slot::Config{node.child("nic.slot")});
  node.only_if(has_slots, "nic.strom.*", "a kernel in nic.kernels");
  return has_slots ? nic::keep_offload<Strom>(node, config) : nullptr;
}

const systems::System kSystem({"strom", "StRoM: kernels that are called over RDMA", 60}, nic::OffloadKind{read_config},
                              slot::NetworkGiver{"strom"}, read_kernels(), stream_kernels(), read_kinds(),
                              stream_kinds(), remote_kernel_kind());

}  // namespace
}  // namespace nicsim::strom
