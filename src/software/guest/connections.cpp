#include "software/guest/connections.h"

#include <unistd.h>

#include <cstring>
#include <utility>

#include "proto/wire/mtu.h"
#include "software/guest/addresses.h"
#include "software/guest/descriptors.h"

// librdmacm: ids and their events. As in the real one, the library moves the QP and the kernel sends the messages.

namespace nicsim::guest {
namespace {

struct ConnectionEvent {
  rdma_cm_event visible{};
  Event raw;
};

int advance(rdma_cm_id* id, CmStep step, const rdma_conn_param& parameters = {}) {
  const ConstBytes data(static_cast<const std::byte*>(parameters.private_data),
                        parameters.private_data != nullptr ? parameters.private_data_len : 0U);
  return call(CmAdvance{{handle_of(id)}, step, parameters}, {data}).error;
}

void place(rdma_cm_id* id, unsigned nic) {
  id->verbs = shared_context(nic);
  id->port_num = 1;
}

void take_addresses(rdma_cm_id* id, const Event& event) {
  place(id, event.nic);
  rdma_addr& addresses = id->route.addr;
  write_address(event.local, false, addresses.src_storage);
  write_address(event.remote, false, addresses.dst_storage);
  rdma_ib_addr& gids = addresses.addr.ibaddr;
  std::memcpy(gids.sgid.raw, event.local.gid.data(), sizeof gids.sgid.raw);
  std::memcpy(gids.dgid.raw, event.remote.gid.data(), sizeof gids.dgid.raw);
  gids.pkey = 0xFFFF;
  ibv_sa_path_rec& path = whole<Connection>(id).path;
  path.sgid = gids.sgid;
  path.dgid = gids.dgid;
  path.pkey = gids.pkey;
  path.mtu = static_cast<std::uint8_t>(proto::mtu_code(welcome.nic.at(event.nic).mtu_B));
  id->route.path_rec = &path;
  id->route.num_paths = 1;
}

rdma_cm_id* make_id(Handle handle, rdma_event_channel* channel, void* context, rdma_port_space space) {
  rdma_cm_id* id = &(new Connection{{}, handle})->visible;
  id->channel = channel;
  id->context = context;
  id->ps = space;
  id->qp_type = IBV_QPT_RC;
  objects()[handle] = id;
  return id;
}

int make_ready(rdma_cm_id* id) {
  const int error = move_qp(id, IBV_QPS_RTR);
  return error != 0 ? error : move_qp(id, IBV_QPS_RTS);
}

void interpret(ConnectionEvent& event) {
  rdma_cm_event& visible = event.visible;
  visible.event = static_cast<rdma_cm_event_type>(event.raw.kind);
  visible.status = event.raw.status;
  visible.param.conn = event.raw.parameters;
  visible.param.conn.private_data = event.raw.parameters.private_data_len > 0 ? event.raw.private_data.data() : nullptr;
  if (visible.event == RDMA_CM_EVENT_CONNECT_REQUEST) {
    rdma_cm_id* listener = visible.listen_id = static_cast<rdma_cm_id*>(objects().at(event.raw.listener));
    visible.id = make_id(event.raw.source, listener->channel, listener->context, listener->ps);
    whole<Connection>(visible.id).requested = event.raw.parameters;
    if (whole<Connection>(listener).is_synchronous) {
      rdma_migrate_id(visible.id, nullptr);
    }
  }
  rdma_cm_id* id = visible.id = static_cast<rdma_cm_id*>(objects().at(event.raw.source));
  if (visible.event == RDMA_CM_EVENT_CONNECT_REQUEST || visible.event == RDMA_CM_EVENT_ADDR_RESOLVED) {
    take_addresses(id, event.raw);
  } else if (visible.event == RDMA_CM_EVENT_CONNECT_RESPONSE && id->qp != nullptr) {
    const int error = make_ready(id);
    advance(id, error == 0 ? CmStep::establish : CmStep::reject);
    visible.event = error == 0 ? RDMA_CM_EVENT_ESTABLISHED : RDMA_CM_EVENT_CONNECT_ERROR;
    visible.status = -error;
  } else if (visible.event == RDMA_CM_EVENT_REJECTED) {
    move_qp(id, IBV_QPS_ERR);
  }
}

/// Ends a call that leads to an event.
int conclude(rdma_cm_id* id, int error) {
  if (error != 0 || !whole<Connection>(id).is_synchronous) {
    return status_of(error);
  }
  rdma_ack_cm_event(std::exchange(id->event, nullptr));
  if (rdma_get_cm_event(id->channel, &id->event) != 0) {
    return -1;
  }
  return status_of(id->event->event == RDMA_CM_EVENT_REJECTED ? ECONNREFUSED : -id->event->status);
}

int offer(rdma_cm_id* id, CmStep step, const rdma_conn_param* given, const rdma_conn_param& usual) {
  if (id->verbs == nullptr) {
    return EINVAL;
  }
  rdma_conn_param parameters = given != nullptr ? *given : usual;
  const auto most = static_cast<std::uint8_t>(welcome.nic.at(nic_of(id->verbs)).max_reads);
  for (const auto member : {&rdma_conn_param::responder_resources, &rdma_conn_param::initiator_depth}) {
    if (given == nullptr || parameters.*member == RDMA_MAX_RESP_RES) {
      parameters.*member = std::min(most, usual.*member);
    } else if (parameters.*member > most) {
      return EINVAL;
    }
  }
  if (id->qp != nullptr) {
    parameters.qp_num = id->qp->qp_num;
    parameters.srq = id->qp->srq != nullptr ? 1 : 0;
  }
  int error = step == CmStep::accept ? advance(id, CmStep::prepare, parameters) : 0;
  error = error == 0 && step == CmStep::accept ? make_ready(id) : error;
  return error != 0 ? error : advance(id, step, parameters);
}

}  // namespace

ibv_context* shared_context(unsigned nic) {
  static std::array<ibv_context*, kMostNics> contexts{};
  if (contexts.at(nic) == nullptr) {
    ibv_device** list = ibv_get_device_list(nullptr);
    contexts.at(nic) = ibv_open_device(list[nic]);
    ibv_free_device_list(list);
  }
  return contexts.at(nic);
}

int move_qp(rdma_cm_id* id, ibv_qp_state state) {
  if (id->qp == nullptr) {
    return 0;
  }
  auto answer = call(CmQpAttributes{{handle_of(id)}, state});
  return answer.error != 0 ? answer.error : ibv_modify_qp(id->qp, &answer.reply.attributes, answer.reply.mask);
}

}  // namespace nicsim::guest

using namespace nicsim::guest;

extern "C" {

rdma_event_channel* rdma_create_event_channel() {
  const int fd = open_descriptor(DescriptorKind::connection_events);
  return fd < 0 ? nullptr : new rdma_event_channel{fd};
}

void rdma_destroy_event_channel(rdma_event_channel* channel) {
  close(channel->fd);
  delete channel;
}

int rdma_create_id(rdma_event_channel* channel, rdma_cm_id** id, void* context, rdma_port_space space) {
  if (space != RDMA_PS_TCP) {
    return refuse("rdma_create_id in a port space other than RDMA_PS_TCP"), -1;
  }
  rdma_event_channel* used = channel != nullptr ? channel : rdma_create_event_channel();
  const auto answer = call(CmCreate{{}, used != nullptr ? used->fd : -1});
  if (answer.error == 0) {
    *id = make_id(answer.reply, used, context, space);
    whole<Connection>(*id).is_synchronous = channel == nullptr;
  }
  return answer.status();
}

int rdma_migrate_id(rdma_cm_id* id, rdma_event_channel* channel) {
  rdma_event_channel* used = channel != nullptr ? channel : rdma_create_event_channel();
  const auto answer = call(CmMigrate{{handle_of(id)}, used != nullptr ? used->fd : -1});
  if (answer.error == 0) {
    rdma_event_channel* before = std::exchange(id->channel, used);
    if (std::exchange(whole<Connection>(id).is_synchronous, channel == nullptr)) {
      rdma_destroy_event_channel(before);
    }
  }
  return answer.status();
}

int rdma_destroy_id(rdma_cm_id* id) {
  const auto answer = call(CmDestroy{{handle_of(id)}});
  rdma_ack_cm_event(id->event);
  if (whole<Connection>(id).is_synchronous) {
    rdma_destroy_event_channel(id->channel);
  }
  objects().erase(handle_of(id));
  delete &whole<Connection>(id);
  return answer.status();
}

int rdma_get_cm_event(rdma_event_channel* channel, rdma_cm_event** into) {
  const auto answer = take_event(channel->fd);
  if (answer.error == 0) {
    auto* event = new ConnectionEvent{{}, answer.reply};
    interpret(*event);
    *into = &event->visible;
  }
  return answer.status();
}

int rdma_ack_cm_event(rdma_cm_event* event) { return delete reinterpret_cast<ConnectionEvent*>(event), 0; }

int rdma_bind_addr(rdma_cm_id* id, sockaddr* address) {
  const std::optional parsed = address_from(address);
  const auto answer = parsed ? call(CmBind{{handle_of(id)}, *parsed}) : Answer<Bound>{EAFNOSUPPORT};
  if (answer.error == 0) {
    write_address(answer.reply.address, false, id->route.addr.src_storage);
    if (answer.reply.nic >= 0) {
      place(id, static_cast<unsigned>(answer.reply.nic));
    }
  }
  return answer.status();
}

int rdma_resolve_addr(rdma_cm_id* id, sockaddr* source, sockaddr* destination, int /*timeout_ms*/) {
  if (address_from(source) && rdma_get_src_port(id) == 0 && rdma_bind_addr(id, source) != 0) {
    return -1;
  }
  const std::optional parsed = address_from(destination);
  return conclude(id, parsed ? call(CmResolveAddress{{handle_of(id)}, *parsed}).error : EAFNOSUPPORT);
}

int rdma_resolve_route(rdma_cm_id* id, int /*timeout_ms*/) { return conclude(id, advance(id, CmStep::resolve_route)); }

int rdma_listen(rdma_cm_id* id, int /*backlog*/) {
  sockaddr anywhere{AF_INET, {}};
  return rdma_get_src_port(id) == 0 && rdma_bind_addr(id, &anywhere) != 0 ? -1
                                                                          : call(CmListen{{handle_of(id)}}).status();
}

__be16 rdma_get_src_port(rdma_cm_id* id) { return id->route.addr.src_sin.sin_port; }
__be16 rdma_get_dst_port(rdma_cm_id* id) { return id->route.addr.dst_sin.sin_port; }

int rdma_set_option(rdma_cm_id* id, int level, int option, void* value, std::size_t /*size_B*/) {
  if (level == RDMA_OPTION_ID && option == RDMA_OPTION_ID_ACK_TIMEOUT) {
    return call(CmSetAckTimeout{{handle_of(id)}, *static_cast<std::uint8_t*>(value)}).status();
  }
  const bool changes_nothing =
      level == RDMA_OPTION_ID &&
      (option == RDMA_OPTION_ID_TOS || option == RDMA_OPTION_ID_REUSEADDR || option == RDMA_OPTION_ID_AFONLY);
  return changes_nothing ? 0 : (refuse("rdma_set_option of the path"), -1);
}

int rdma_init_qp_attr(rdma_cm_id* id, ibv_qp_attr* attributes, int* mask) {
  const auto answer = call(CmQpAttributes{{handle_of(id)}, attributes->qp_state});
  *attributes = answer.reply.attributes;
  *mask = answer.reply.mask;
  return answer.status();
}

int rdma_connect(rdma_cm_id* id, rdma_conn_param* parameters) {
  return conclude(
      id, offer(id, CmStep::connect, parameters, {nullptr, 0, RDMA_MAX_RESP_RES, RDMA_MAX_INIT_DEPTH, 0, 7, 7, 0, 0}));
}

int rdma_accept(rdma_cm_id* id, rdma_conn_param* parameters) {
  rdma_conn_param usual = whole<Connection>(id).requested;
  usual.private_data = nullptr;
  return conclude(id, offer(id, CmStep::accept, parameters, usual));
}

int rdma_reject(rdma_cm_id* id, const void* data, std::uint8_t size_B) {
  return status_of(advance(id, CmStep::reject, {data, size_B, 0, 0, 0, 0, 0, 0, 0}));
}

int rdma_establish(rdma_cm_id* id) { return status_of(id->qp != nullptr ? EINVAL : advance(id, CmStep::establish)); }

int rdma_disconnect(rdma_cm_id* id) {
  const int error = move_qp(id, IBV_QPS_ERR);
  return conclude(id, error != 0 ? error : advance(id, CmStep::disconnect));
}
}
