#include <netdb.h>

#include <cstring>
#include <utility>

#include "software/guest/connections.h"

// librdmacm: the calls that are made of other calls.

using namespace nicsim::guest;

namespace {

ibv_pd* domain_for(rdma_cm_id* id, ibv_pd* given) {
  static std::array<ibv_pd*, kMostNics> usual{};
  ibv_pd*& own = usual.at(nic_of(id->verbs));
  own = own != nullptr ? own : ibv_alloc_pd(id->verbs);
  return id->pd = given != nullptr ? given : own;
}

bool make_cq(rdma_cm_id* id, std::uint32_t entries, ibv_cq*& wanted, ibv_comp_channel*& channel, ibv_cq*& cq) {
  if (wanted == nullptr) {
    channel = ibv_create_comp_channel(id->verbs);
    wanted = cq = channel != nullptr ? ibv_create_cq(id->verbs, static_cast<int>(std::max(entries, 1U)), id, channel, 0)
                                     : nullptr;
  }
  return wanted != nullptr;
}

void destroy_cq(ibv_comp_channel*& channel, ibv_cq*& cq) {
  if (cq != nullptr) {
    ibv_destroy_cq(std::exchange(cq, nullptr));
    ibv_destroy_comp_channel(std::exchange(channel, nullptr));
  }
}

struct AddressInfo {
  rdma_addrinfo visible{};
  sockaddr_storage source{}, destination{};
};

}  // namespace

extern "C" {

ibv_context** rdma_get_devices(int* count) {
  auto* list = new ibv_context* [welcome.nics + 1] {};
  for (unsigned nic = 0; nic < welcome.nics && is_simulated(); ++nic) {
    list[nic] = shared_context(nic);
  }
  if (count != nullptr) {
    *count = is_simulated() ? static_cast<int>(welcome.nics) : 0;
  }
  return list;
}

void rdma_free_devices(ibv_context** list) { delete[] list; }

int rdma_create_qp_ex(rdma_cm_id* id, ibv_qp_init_attr_ex* attributes) {
  if (id->verbs == nullptr || id->qp != nullptr) {
    return status_of(EINVAL);
  }
  attributes->pd = domain_for(id, (attributes->comp_mask & IBV_QP_INIT_ATTR_PD) != 0 ? attributes->pd : nullptr);
  attributes->comp_mask |= IBV_QP_INIT_ATTR_PD;
  attributes->srq = attributes->srq != nullptr ? attributes->srq : id->srq;
  if (!make_cq(id, attributes->cap.max_send_wr, attributes->send_cq, id->send_cq_channel, id->send_cq) ||
      !make_cq(id, attributes->cap.max_recv_wr, attributes->recv_cq, id->recv_cq_channel, id->recv_cq)) {
    return -1;
  }
  id->qp = ibv_create_qp_ex(id->verbs, attributes);
  return id->qp != nullptr ? status_of(move_qp(id, IBV_QPS_INIT)) : -1;
}

int rdma_create_qp(rdma_cm_id* id, ibv_pd* domain, ibv_qp_init_attr* attributes) {
  ibv_qp_init_attr_ex extended{};
  std::memcpy(&extended, attributes, offsetof(ibv_qp_init_attr_ex, comp_mask));
  extended.comp_mask = IBV_QP_INIT_ATTR_PD;
  extended.pd = domain != nullptr ? domain : id->pd;
  const int result = rdma_create_qp_ex(id, &extended);
  attributes->cap = extended.cap;
  return result;
}

void rdma_destroy_qp(rdma_cm_id* id) {
  if (id->qp != nullptr) {
    ibv_destroy_qp(std::exchange(id->qp, nullptr));
  }
  destroy_cq(id->send_cq_channel, id->send_cq);
  destroy_cq(id->recv_cq_channel, id->recv_cq);
}

int rdma_create_srq(rdma_cm_id* id, ibv_pd* domain, ibv_srq_init_attr* attributes) {
  id->srq = id->verbs != nullptr ? ibv_create_srq(domain_for(id, domain), attributes) : fail_with(EINVAL);
  return id->srq != nullptr ? 0 : -1;
}

void rdma_destroy_srq(rdma_cm_id* id) {
  if (id->srq != nullptr) {
    ibv_destroy_srq(std::exchange(id->srq, nullptr));
  }
}

int rdma_getaddrinfo(const char* name, const char* service, const rdma_addrinfo* hints, rdma_addrinfo** into) {
  const rdma_addrinfo given = hints != nullptr ? *hints : rdma_addrinfo{};
  const bool is_passive = (given.ai_flags & RAI_PASSIVE) != 0;
  addrinfo wanted{};
  wanted.ai_flags = is_passive ? AI_PASSIVE : 0;
  wanted.ai_family = given.ai_family;
  addrinfo* found = nullptr;
  if (const int error = name != nullptr || service != nullptr ? getaddrinfo(name, service, &wanted, &found) : 0;
      error != 0) {
    return error;
  }
  auto& info = *new AddressInfo;
  rdma_addrinfo& visible = info.visible;
  const auto keep = [&](const sockaddr* address, socklen_t size_B, bool is_source) {
    if (address != nullptr && size_B > 0) {
      (is_source ? visible.ai_src_addr : visible.ai_dst_addr) = static_cast<sockaddr*>(std::memcpy(
          is_source ? &info.source : &info.destination, address, std::min<std::size_t>(size_B, sizeof info.source)));
      (is_source ? visible.ai_src_len : visible.ai_dst_len) = size_B;
      visible.ai_family = address->sa_family;
    }
  };
  keep(given.ai_src_addr, given.ai_src_len, true);
  keep(given.ai_dst_addr, given.ai_dst_len, false);
  if (found != nullptr) {
    keep(found->ai_addr, found->ai_addrlen, is_passive);
    freeaddrinfo(found);
  }
  visible.ai_flags = given.ai_flags;
  visible.ai_qp_type = given.ai_qp_type != 0 ? given.ai_qp_type : IBV_QPT_RC;
  visible.ai_port_space = given.ai_port_space != 0 ? given.ai_port_space : RDMA_PS_TCP;
  *into = &visible;
  return 0;
}

void rdma_freeaddrinfo(rdma_addrinfo* info) { delete reinterpret_cast<AddressInfo*>(info); }

int rdma_create_ep(rdma_cm_id** into, rdma_addrinfo* info, ibv_pd* domain, ibv_qp_init_attr* attributes) {
  constexpr int kTimeout_ms = 2000;
  rdma_cm_id* id = nullptr;
  if (rdma_create_id(nullptr, &id, nullptr, static_cast<rdma_port_space>(info->ai_port_space)) != 0) {
    return -1;
  }
  if (attributes != nullptr) {
    attributes->qp_type = static_cast<ibv_qp_type>(info->ai_qp_type);
  }
  id->pd = domain;
  bool has_failed = false;
  if ((info->ai_flags & RAI_PASSIVE) != 0) {
    has_failed = rdma_bind_addr(id, info->ai_src_addr) != 0;
    whole<Connection>(id).child_qp = attributes != nullptr ? std::optional(*attributes) : std::nullopt;
  } else {
    has_failed = rdma_resolve_addr(id, info->ai_src_addr, info->ai_dst_addr, kTimeout_ms) != 0 ||
                 rdma_resolve_route(id, kTimeout_ms) != 0 ||
                 (attributes != nullptr && rdma_create_qp(id, domain, attributes) != 0);
  }
  if (has_failed) {
    const int error = errno;
    rdma_destroy_ep(id);
    return status_of(error);
  }
  *into = id;
  return 0;
}

void rdma_destroy_ep(rdma_cm_id* id) {
  rdma_destroy_qp(id);
  rdma_destroy_srq(id);
  rdma_destroy_id(id);
}

int rdma_get_request(rdma_cm_id* listener, rdma_cm_id** into) {
  rdma_cm_event* event = nullptr;
  if (!whole<Connection>(listener).is_synchronous) {
    return status_of(EINVAL);
  }
  if (rdma_get_cm_event(listener->channel, &event) != 0) {
    return -1;
  }
  *into = event->id;
  event->id->event = event;
  std::optional attributes = whole<Connection>(listener).child_qp;
  return attributes ? rdma_create_qp(event->id, listener->pd, &*attributes) : 0;
}
}
