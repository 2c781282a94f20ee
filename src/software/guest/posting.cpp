#include "software/guest/posting.h"

#include <utility>

namespace nicsim::guest {

// More than any QP takes is cut short, and still too much.
void Batch::attach(const void* bytes, std::size_t size_B) {
  constexpr std::size_t kTooMuch_B = 4096;
  size_B = std::min(size_B, kTooMuch_B - last().following_B);
  last().following_B += static_cast<std::uint32_t>(size_B);
  bytes_.insert(bytes_.end(), static_cast<const std::byte*>(bytes), static_cast<const std::byte*>(bytes) + size_B);
}

template <class Request>
Posted Batch::post(Request request) const {
  const auto start_of = [&](std::size_t work) { return work < starts_.size() ? starts_[work] : bytes_.size(); };
  Posted posted;
  while (posted.count < starts_.size() && posted.error == 0) {
    std::size_t end = posted.count + 1;
    while (end < starts_.size() && start_of(end + 1) - starts_[posted.count] <= kLongestTail_B) {
      ++end;
    }
    const auto answer = call(request, {std::span(bytes_).first(start_of(end)).subspan(starts_[posted.count])});
    if constexpr (std::is_same_v<Request, PostSend>) {
      request.all_or_none -= std::min(request.all_or_none, answer.reply.count);
    }
    posted = {posted.count + answer.reply.count, answer.error != 0 ? answer.error : answer.reply.error};
  }
  return posted;
}

namespace {

template <class WorkRequest>
int blame(const Posted& posted, WorkRequest* list, WorkRequest** bad) {
  if (posted.error != 0) {
    for (std::uint32_t i = 0; i < posted.count; ++i) {
      list = list->next;
    }
    *bad = list;
  }
  return posted.error;
}

bool fetches(std::uint32_t opcode) {
  return opcode == IBV_WR_RDMA_READ || opcode == IBV_WR_ATOMIC_CMP_AND_SWP || opcode == IBV_WR_ATOMIC_FETCH_AND_ADD;
}

void set_target(Work& work, const ibv_ah* handle, std::uint32_t qp, std::uint32_t queue_key) {
  work.address_handle = handle != nullptr ? handle->handle : 0;
  work.remote_qp = handle != nullptr ? qp : 0;
  work.queue_key = queue_key;
}

int post_send(ibv_qp* qp, ibv_send_wr* list, ibv_send_wr** bad) {
  Batch batch;
  for (const ibv_send_wr* request = list; request != nullptr; request = request->next) {
    const auto& [address, compare_or_add, swap, key] = request->wr.atomic;
    const unsigned flags = request->send_flags & (fetches(request->opcode) ? ~unsigned{IBV_SEND_INLINE} : ~0U);
    Work& work =
        batch.add({request->wr_id, address, compare_or_add, swap, request->opcode, flags, request->imm_data, key});
    if (qp->qp_type == IBV_QPT_UD) {
      set_target(work, request->wr.ud.ah, request->wr.ud.remote_qpn, request->wr.ud.remote_qkey);
    } else if (request->opcode != IBV_WR_ATOMIC_CMP_AND_SWP && request->opcode != IBV_WR_ATOMIC_FETCH_AND_ADD) {
      work.remote_key = request->wr.rdma.rkey;
    }
    const std::span segments(request->sg_list, static_cast<std::size_t>(request->num_sge));
    if ((flags & IBV_SEND_INLINE) == 0) {
      batch.attach_segments(segments.data(), segments.size());
      continue;
    }
    for (const ibv_sge& segment : segments) {
      batch.attach(reinterpret_cast<const void*>(segment.addr), segment.length);
    }
  }
  return blame(batch.post(PostSend{{handle_of(qp)}}), list, bad);
}

template <class Queue>
int post_receive(Queue* queue, ibv_recv_wr* list, ibv_recv_wr** bad) {
  Batch batch;
  for (const ibv_recv_wr* request = list; request != nullptr; request = request->next) {
    batch.add({request->wr_id});
    batch.attach_segments(request->sg_list, static_cast<std::size_t>(request->num_sge));
  }
  return blame(batch.post(PostReceive{{handle_of(queue)}}), list, bad);
}

Batch& batch_of(ibv_qp_ex* qp) { return whole<QueuePair>(qp).batch; }

Work& begin(ibv_qp_ex* qp, ibv_wr_opcode opcode, std::uint32_t key = 0, std::uint64_t address = 0,
            std::uint32_t immediate = 0) {
  return batch_of(qp).add(
      {qp->wr_id, address, 0, 0, opcode, qp->wr_flags & ~unsigned{IBV_SEND_INLINE}, immediate, key});
}

void add_inline(ibv_qp_ex* qp, std::size_t count, const ibv_data_buf* parts) {
  batch_of(qp).last().flags |= IBV_SEND_INLINE;
  for (const ibv_data_buf& part : std::span(parts, count)) {
    batch_of(qp).attach(part.addr, part.length);
  }
}

}  // namespace

void add_work_builders(ibv_qp_ex& qp) {
  using Key = std::uint32_t;
  using Word = std::uint64_t;
  qp.wr_start = qp.wr_abort = [](ibv_qp_ex* own) { batch_of(own) = {}; };
  qp.wr_complete = [](ibv_qp_ex* own) {
    const Batch batch = std::exchange(batch_of(own), {});
    return batch.post(PostSend{{handle_of(&own->qp_base)}, batch.size()}).error;
  };
  qp.wr_atomic_cmp_swp = [](ibv_qp_ex* own, Key key, Word address, Word compare, Word swap) {
    Work& work = begin(own, IBV_WR_ATOMIC_CMP_AND_SWP, key, address);
    work.compare_or_add = compare;
    work.swap = swap;
  };
  qp.wr_atomic_fetch_add = [](ibv_qp_ex* own, Key key, Word address, Word add) {
    begin(own, IBV_WR_ATOMIC_FETCH_AND_ADD, key, address).compare_or_add = add;
  };
  qp.wr_rdma_read = [](ibv_qp_ex* own, Key key, Word address) { begin(own, IBV_WR_RDMA_READ, key, address); };
  qp.wr_rdma_write = [](ibv_qp_ex* own, Key key, Word address) { begin(own, IBV_WR_RDMA_WRITE, key, address); };
  qp.wr_rdma_write_imm = [](ibv_qp_ex* own, Key key, Word address, __be32 immediate) {
    begin(own, IBV_WR_RDMA_WRITE_WITH_IMM, key, address, immediate);
  };
  qp.wr_send = [](ibv_qp_ex* own) { begin(own, IBV_WR_SEND); };
  qp.wr_send_imm = [](ibv_qp_ex* own, __be32 immediate) { begin(own, IBV_WR_SEND_WITH_IMM, 0, 0, immediate); };
  qp.wr_send_inv = [](ibv_qp_ex* own, Key key) { begin(own, IBV_WR_SEND_WITH_INV, 0, 0, key); };
  qp.wr_set_ud_addr = [](ibv_qp_ex* own, ibv_ah* handle, std::uint32_t remote_qp, Key key) {
    set_target(batch_of(own).last(), handle, remote_qp, key);
  };
  qp.wr_set_inline_data_list = add_inline;
  qp.wr_set_inline_data = [](ibv_qp_ex* own, void* address, std::size_t size_B) {
    const ibv_data_buf part{address, size_B};
    add_inline(own, 1, &part);
  };
  qp.wr_set_sge_list = [](ibv_qp_ex* own, std::size_t count, const ibv_sge* segments) {
    batch_of(own).attach_segments(segments, count);
  };
  qp.wr_set_sge = [](ibv_qp_ex* own, Key key, Word address, std::uint32_t size_B) {
    const ibv_sge segment{address, size_B, key};
    batch_of(own).attach_segments(&segment, 1);
  };
}

void add_post_operations(verbs_context& context) {
  context.context.ops.post_send = post_send;
  context.context.ops.post_recv = post_receive<ibv_qp>;
  context.context.ops.post_srq_recv = post_receive<ibv_srq>;
}

}  // namespace nicsim::guest
