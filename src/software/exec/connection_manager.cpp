#include "software/exec/connection_manager.h"

#include "proto/wire/mtu.h"
#include "software/exec/sockets.h"

namespace nicsim::exec {

ConnectionManager::ConnectionManager(Kernel& kernel, std::uint32_t& handles)
    : kernel_(kernel), handles_(handles), random_(kernel.host.machine.seed, 0xC0'0000 + kernel.host.node) {
  for (unsigned nic = 0; nic < kernel.host.devices.size() && !kernel.host.machine.nics[nic].limits.is_rc_only; ++nic) {
    ports_.emplace_back(kernel, nic, [this] { wake(); });
  }
  kernel.host.cpu.start_daemon([this] { run(); });
}

ConnectionManager::Id& ConnectionManager::create(const void* owner, std::shared_ptr<Channel> channel) {
  const guest::Handle handle{++handles_};
  return ids_[handle] = {handle, owner, std::move(channel), proto::Psn(static_cast<std::uint32_t>(random_.next()))};
}

void ConnectionManager::destroy(guest::Handle handle) {
  // A listener takes along the requests that the program has not yet seen.
  std::vector gone = {handle};
  for (const guest::Event& event : find(handle).channel->events) {
    if (event.listener == handle) {
      gone.push_back(event.source);
    }
  }
  for (const guest::Handle one : gone) {
    Id& id = find(one);
    if (id.state >= request_sent && id.state <= reply_received) {
      reject(id, cm::Reason::consumer);
    } else if (id.state >= established) {
      disconnect(id);
    }
    if (id.owns_port) {
      bound_.erase(id.local.port);
    }
    id.channel->forget(one);
    // It stays until its request to disconnect has been answered, with nobody to tell.
    id.owner = nullptr;
    id.owns_port = false;
    id.channel = std::make_shared<Channel>(guest::DescriptorKind::connection_events, [] {});
    if (id.state != disconnect_sent) {
      ids_.erase(one);
    }
  }
}

void ConnectionManager::destroy_all_of(const void* owner) {
  const auto is_its = [&](const auto& entry) { return entry.second.owner == owner; };
  for (auto id = std::ranges::find_if(ids_, is_its); id != ids_.end(); id = std::ranges::find_if(ids_, is_its)) {
    destroy(id->first);
  }
}

void ConnectionManager::bind(Id& id, guest::SocketAddress address) {
  require(id.local.port == 0, EINVAL);
  require(kernel_.node_of(address.gid) == kernel_.host.node, EADDRNOTAVAIL);
  if (!is_here(address.gid)) {
    id.nic = kernel_.directory.at(address.gid).nic;
    address.gid = kernel_.facts(*id.nic).gid;
  }
  id.local = {address.gid, claim_port(bound_, address.port, id.handle)};
  id.owns_port = true;
}

void ConnectionManager::resolve_address(Id& id, guest::SocketAddress destination) {
  require(id.state == idle, EINVAL);
  if (id.local.port == 0) {
    bind(id, {});
  }
  if (is_here(destination.gid)) {
    destination.gid = kernel_.facts(id.nic.value_or(0)).gid;
  }
  const auto station = kernel_.directory.find(destination.gid);
  if (station == kernel_.directory.end() || id.nic.value_or(station->second.nic) != station->second.nic) {
    report(id, RDMA_CM_EVENT_ADDR_ERROR, -ENETUNREACH);
    return;
  }
  id.nic = station->second.nic;
  id.local.gid = kernel_.facts(*id.nic).gid;
  id.remote = {station->second.gid, destination.port};
  id.state = address_resolved;
  report(id, RDMA_CM_EVENT_ADDR_RESOLVED);
}

const ConnectionManager::Id* ConnectionManager::listener_at(const guest::SocketAddress& address) const {
  const auto found = bound_.find(address.port);
  const Id* id = found != bound_.end() ? &ids_.at(found->second) : nullptr;
  return id != nullptr && id->state == listening && (!id->nic || id->local.gid == address.gid) ? id : nullptr;
}

// What the peer can take as responder is what this side may have in flight, and the other way round.
void ConnectionManager::report(const Id& id, rdma_cm_event_type kind, int status, const cm::Message* message) {
  guest::Event event{
      id.handle,          kind,     status,   kind == RDMA_CM_EVENT_CONNECT_REQUEST ? id.listener : guest::Handle{},
      id.nic.value_or(0), id.local, id.remote};
  if (message != nullptr) {
    event.parameters = {nullptr,
                        static_cast<std::uint8_t>(message->private_data.size()),
                        message->initiator_depth,
                        message->responder_resources,
                        message->has_flow_control,
                        message->retry_count,
                        message->rnr_retry,
                        message->has_srq,
                        number(message->qp)};
    std::ranges::copy(message->private_data, event.private_data.begin());
  }
  id.channel->push(event);
}

cm::Message ConnectionManager::offer(const Id& id, Kind kind, const rdma_conn_param& parameters) const {
  const guest::NicFacts nic = kernel_.facts(id.nic.value());
  return {.kind = kind,
          .qp = proto::QpNumber{parameters.qp_num},
          .guid = nic.guid,
          .first_psn = id.first_psn,
          .responder_resources = parameters.responder_resources,
          .initiator_depth = parameters.initiator_depth,
          .rnr_retry = std::min<std::uint8_t>(parameters.rnr_retry_count, 7),
          .has_flow_control = parameters.flow_control != 0,
          .has_srq = parameters.srq != 0,
          .port_space = RDMA_PS_TCP,
          .source_port = id.local.port,
          .destination_port = id.remote.port,
          .source = cm::address_of(id.local.gid),
          .destination = cm::address_of(id.remote.gid),
          .mtu_B = nic.mtu_B,
          .retry_count = std::min<std::uint8_t>(parameters.retry_count, 7),
          .ack_timeout = id.ack_timeout.value_or(kAckTimeout),
          .response_timeout = kResponseTimeout,
          .most_retries = kMostRetries};
}

void ConnectionManager::advance(Id& id, guest::CmStep step, const rdma_conn_param& parameters,
                                proto::ConstBytes private_data) {
  const auto with_data = [&](cm::Message message) {
    require(private_data.size() <= cm::private_data_B(message.kind), EINVAL, "the private data is too long");
    message.private_data.assign(private_data.begin(), private_data.end());
    return message;
  };
  switch (step) {
    case guest::CmStep::resolve_route:
      require(id.state == address_resolved, EINVAL);
      id.state = route_resolved;
      return report(id, RDMA_CM_EVENT_ROUTE_RESOLVED);
    case guest::CmStep::connect:
      require(id.state == route_resolved, EINVAL);
      id.is_active = true;
      id.transaction = random_.next();
      id.request = with_data(offer(id, Kind::request, parameters));
      return send(id, id.request, request_sent);
    case guest::CmStep::prepare:
      require(id.state == request_received, EINVAL);
      id.reply = with_data(offer(id, Kind::reply, parameters));
      return;
    case guest::CmStep::accept:
      require(id.state == request_received, EINVAL);
      return send(id, id.reply, reply_sent);
    case guest::CmStep::reject:
      require(id.state == request_received || id.state == reply_received, EINVAL);
      return reject(id, cm::Reason::consumer, with_data({Kind::reject}).private_data);
    case guest::CmStep::establish:
      require(id.state == reply_received, EINVAL);
      return send(id, {Kind::ready_to_use}, established);
    case guest::CmStep::disconnect:
      require(id.state >= request_sent, EINVAL);
      return disconnect(id);
  }
}

// Each side names the PSN that it expects first.
guest::MaskedAttributes ConnectionManager::qp_attributes(const Id& id, ibv_qp_state state) {
  guest::MaskedAttributes result{{}, IBV_QP_STATE};
  ibv_qp_attr& qp = result.attributes;
  qp.qp_state = state;

  const cm::Message& peer = id.is_active ? id.reply : id.request;
  // The reply has the last word on READs. Before there is one, the request's figures stand in.
  const bool has_reply = id.reply.kind == Kind::reply;
  const std::uint8_t active_reads = has_reply ? id.reply.responder_resources : id.request.initiator_depth;
  const std::uint8_t passive_reads = has_reply ? id.reply.initiator_depth : id.request.responder_resources;
  require((state != IBV_QPS_RTR && state != IBV_QPS_RTS) || peer.kind != Kind{}, EINVAL);
  if (state == IBV_QPS_INIT) {
    result.mask |= IBV_QP_ACCESS_FLAGS | IBV_QP_PKEY_INDEX | IBV_QP_PORT;
    qp.qp_access_flags = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC;
    qp.port_num = 1;
  } else if (state == IBV_QPS_RTR) {
    result.mask |= IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
                   IBV_QP_MIN_RNR_TIMER;
    std::ranges::copy(id.remote.gid, qp.ah_attr.grh.dgid.raw);
    qp.ah_attr.is_global = qp.ah_attr.port_num = 1;
    qp.path_mtu = static_cast<ibv_mtu>(proto::mtu_code(id.request.mtu_B));
    qp.dest_qp_num = number(peer.qp);
    qp.rq_psn = id.first_psn.value();
    qp.max_dest_rd_atomic = id.is_active ? passive_reads : active_reads;
  } else if (state == IBV_QPS_RTS) {
    result.mask |= IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC;
    qp.sq_psn = peer.first_psn.value();
    qp.timeout = id.ack_timeout.value_or(id.request.ack_timeout);
    qp.retry_cnt = id.request.retry_count;
    qp.rnr_retry = peer.rnr_retry;
    qp.max_rd_atomic = id.is_active ? active_reads : passive_reads;
  }
  return result;
}

}  // namespace nicsim::exec
