#include "models/roce/offload_sockets.h"

#include "models/roce/engine.h"
#include "models/roce/on_chip_queues.h"

namespace nicsim::roce {

using sc_core::sc_gen_unique_name;

OffloadSockets::DmaInput::DmaInput(ports::DmaPort& port)
    : socket(sc_gen_unique_name("offload_dma"),
             [this](sim::Time at, const ports::HostRequest& request) {
               const std::uint32_t ticket = tags.take();
               tags[ticket] = request.tag;
               channel.submit(at, ticket, request);
             }),
      channel(port, [this, &port](std::uint32_t ticket, ports::HostReply reply) {
        reply.tag = tags[ticket];
        tags.give_back(ticket);
        socket.reply(port.now(), reply);
      }) {}

sim::Target<ports::HostPort>& OffloadSockets::add_dma() { return dma_.emplace_back(engine_.dma_port()).socket; }

sim::Target<ports::QpWork>& OffloadSockets::add_work() {
  auto& queues = dynamic_cast<OnChipQueues&>(engine_.transport().front_end);
  const auto post = [this, &queues, index = work_.size()](sim::Time /*at*/, ports::QpWork::Request& request) {
    queues.post(std::move(request), work_[index]);
  };
  return work_.emplace_back(sc_gen_unique_name("offload_work"), post);
}

sim::Target<ports::RightsCheck>& OffloadSockets::add_rights() {
  const auto check = [this, index = rights_.size()](sim::Time at, const ports::RightsCheck::Request& request) {
    const Contexts& contexts = engine_.transport().contexts;
    const auto& [segment, access, caller] = request;
    const QueuePair* qp = caller ? contexts.find(*caller) : nullptr;
    const bool may_call = !caller || (qp != nullptr && (qp->connection.qp.attributes.access & access) != 0);
    const auto domain = qp != nullptr ? qp->connection.qp.domain : proto::ProtectionDomain{};
    rights_[index].reply(at, {.is_allowed = may_call && contexts.regions.allows(domain, segment, access),
                              .address = contexts.regions.displace(segment.key, segment.address)});
  };
  return rights_.emplace_back(sc_gen_unique_name("offload_rights"), check);
}

sim::Target<ports::QpQuery>& OffloadSockets::add_qp_query() {
  const auto answer = [this, index = queries_.size()](sim::Time at, proto::QpNumber number) {
    const QueuePair* qp = engine_.transport().contexts.find(number);
    queries_[index].reply(
        at, qp == nullptr ? ports::QpQuery::Reply()
                          : ports::QpQuery::Status{qp->state(), qp->connection.qp.is_reliable(), qp->generation});
  };
  return queries_.emplace_back(sc_gen_unique_name("offload_qps"), answer);
}

sim::Initiator<ports::Rpcs>& OffloadSockets::add_rpcs() {
  Transport& transport = engine_.transport();
  sim::ensure(!rpcs_, "two offloads take RPCs");
  transport.contexts.rpcs = &rpcs_.emplace(
      "rpcs", [&transport](sim::Time /*at*/, const auto& reply) { transport.retirement.on_rpc_reply(reply); });
  return *transport.contexts.rpcs;
}

}  // namespace nicsim::roce
