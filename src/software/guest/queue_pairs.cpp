#include "software/guest/posting.h"

namespace nicsim::guest {
namespace {

template <class Object, class Visible>
int destroy_in_domain(Visible* visible) {
  auto& domain = whole<Domain>(visible->pd);
  const int error = destroy<Object>(visible);
  domain.users -= error == 0 ? 1 : 0;
  return error;
}

ibv_qp* create_extended(ibv_context* /*context*/, ibv_qp_init_attr_ex* attributes) {
  constexpr std::uint64_t kOperations = IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM |
                                        IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM | IBV_QP_EX_WITH_RDMA_READ |
                                        IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP | IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD |
                                        IBV_QP_EX_WITH_SEND_WITH_INV;
  constexpr unsigned kParts = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_CREATE_FLAGS | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
  const auto has = [&](unsigned part) { return (attributes->comp_mask & part) != 0; };
  if (has(~kParts) || !has(IBV_QP_INIT_ATTR_PD) ||
      (has(IBV_QP_INIT_ATTR_CREATE_FLAGS) && attributes->create_flags != 0) ||
      (has(IBV_QP_INIT_ATTR_SEND_OPS_FLAGS) && (attributes->send_ops_flags & ~kOperations) != 0)) {
    return refuse("ibv_create_qp_ex with creation flags, XRC, RSS, TSO, memory windows or atomic writes");
  }
  ibv_qp* qp = ibv_create_qp(attributes->pd, reinterpret_cast<ibv_qp_init_attr*>(attributes));
  if (qp != nullptr && has(IBV_QP_INIT_ATTR_SEND_OPS_FLAGS)) {
    whole<QueuePair>(qp).is_extended = true;
    add_work_builders(whole<QueuePair>(qp).visible);
  }
  return qp;
}

}  // namespace

void add_qp_operations(verbs_context& context) { context.create_qp_ex = create_extended; }

}  // namespace nicsim::guest

using namespace nicsim::guest;

extern "C" {

ibv_srq* ibv_create_srq(ibv_pd* domain, ibv_srq_init_attr* attributes) {
  attributes->attr.max_sge = std::max(attributes->attr.max_sge, 1U);
  const auto answer = call(CreateSrq{{}, owner_of(domain), attributes->attr.max_wr, attributes->attr.max_sge});
  if (answer.error != 0) {
    return fail_with(answer.error);
  }
  auto* queue = new SharedQueue{{}, {attributes->attr.max_wr, attributes->attr.max_sge, 0}};
  queue->visible.context = domain->context;
  queue->visible.srq_context = attributes->srq_context;
  queue->visible.pd = domain;
  ++whole<Domain>(domain).users;
  return remember(&queue->visible, answer.reply);
}

int ibv_modify_srq(ibv_srq* queue, ibv_srq_attr* attributes, int mask) {
  if (mask != IBV_SRQ_LIMIT) {
    return refuse("ibv_modify_srq of anything but the limit");
  }
  whole<SharedQueue>(queue).attributes.srq_limit = attributes->srq_limit;
  return call(SetSrqLimit{{handle_of(queue)}, attributes->srq_limit}).error;
}

int ibv_query_srq(ibv_srq* queue, ibv_srq_attr* into) { return *into = whole<SharedQueue>(queue).attributes, 0; }
int ibv_destroy_srq(ibv_srq* queue) { return destroy_in_domain<SharedQueue>(queue); }

ibv_qp* ibv_create_qp(ibv_pd* domain, ibv_qp_init_attr* attributes) {
  const ibv_qp_type type = attributes->qp_type;
  if (type != IBV_QPT_RC && type != IBV_QPT_UC && type != IBV_QPT_UD) {
    return refuse("ibv_create_qp of a type other than RC, UC and UD");
  }
  ibv_qp_cap& limits = attributes->cap;
  for (std::uint32_t* limit : {&limits.max_send_wr, &limits.max_recv_wr, &limits.max_send_sge, &limits.max_recv_sge}) {
    *limit = std::max(*limit, 1U);
  }
  const auto answer = call(CreateQp{{},
                                    owner_of(domain),
                                    type,
                                    handle_of(attributes->send_cq),
                                    handle_of(attributes->recv_cq),
                                    handle_of(attributes->srq),
                                    limits,
                                    attributes->sq_sig_all != 0});
  if (answer.error != 0) {
    return fail_with(answer.error);
  }
  ibv_qp* qp = &(new QueuePair{{}, *attributes})->visible.qp_base;
  qp->context = domain->context;
  qp->qp_context = attributes->qp_context;
  qp->pd = domain;
  ++whole<Domain>(domain).users;
  qp->send_cq = attributes->send_cq;
  qp->recv_cq = attributes->recv_cq;
  qp->srq = attributes->srq;
  qp->qp_num = answer.reply.number;
  qp->qp_type = type;
  return remember(qp, answer.reply.handle);
}

ibv_qp_ex* ibv_qp_to_qp_ex(ibv_qp* qp) {
  return whole<QueuePair>(qp).is_extended ? &whole<QueuePair>(qp).visible : nullptr;
}

int ibv_modify_qp(ibv_qp* qp, ibv_qp_attr* attributes, int mask) {
  if ((mask & (IBV_QP_ALT_PATH | IBV_QP_PATH_MIG_STATE | IBV_QP_CAP | IBV_QP_RATE_LIMIT)) != 0) {
    return refuse("ibv_modify_qp of the alternate path, the queue sizes or the rate limit");
  }
  const int error = call(ModifyQp{{handle_of(qp)}, *attributes, static_cast<unsigned>(mask)}).error;
  qp->state = error == 0 && (mask & IBV_QP_STATE) != 0 ? attributes->qp_state : qp->state;
  return error != 0 ? errno = error : 0;
}

int ibv_query_qp(ibv_qp* qp, ibv_qp_attr* attributes, int /*mask*/, ibv_qp_init_attr* made_with) {
  const auto answer = call(QueryQp{{handle_of(qp)}});
  *attributes = answer.reply;
  *made_with = whole<QueuePair>(qp).made_with;
  attributes->cap = made_with->cap;
  qp->state = attributes->qp_state;
  return answer.error;
}

// The answer for any card that may use relaxed ordering.
int ibv_query_qp_data_in_order(ibv_qp* /*qp*/, ibv_wr_opcode /*opcode*/, std::uint32_t /*flags*/) { return 0; }

int ibv_destroy_qp(ibv_qp* qp) { return destroy_in_domain<QueuePair>(qp); }
}
