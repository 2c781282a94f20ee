#include <endian.h>

#include "software/exec/services.h"

namespace nicsim::exec {
namespace {

using proto::Operation;

struct ReadWork {
  guest::Work work;
  proto::ConstBytes following;

  [[nodiscard]] proto::Segments segments() const {
    proto::Segments all;
    for (std::size_t at_B = 0; at_B < following.size(); at_B += sizeof(ibv_sge)) {
      const auto segment = proto::load<ibv_sge>(following.subspan(at_B));
      all.push_back({{segment.addr}, segment.length, proto::Key{segment.lkey}});
    }
    return all;
  }
};

ReadWork take_work(proto::ConstBytes& tail) {
  const auto work = proto::load<guest::Work>(tail);
  const proto::ConstBytes following = tail.subspan(sizeof work, work.following_B);
  tail = tail.subspan(std::min(tail.size(), sim::round_up(sizeof work + work.following_B, alignof(guest::Work))));
  return {work, following};
}

Operation operation_of(std::uint32_t opcode) {
  constexpr std::array kFirst = {
      Operation::write, Operation::write_with_immediate, Operation::send,     Operation::send_with_immediate,
      Operation::read,  Operation::compare_swap,         Operation::fetch_add};
  require(opcode < kFirst.size() || opcode == IBV_WR_SEND_WITH_INV, EOPNOTSUPP,
          "ibv_post_send of IBV_WR_LOCAL_INV, BIND_MW, TSO or ATOMIC_WRITE is not supported");
  return opcode < kFirst.size() ? kFirst.at(opcode) : Operation::send_with_invalidate;
}

proto::SendRequest request_of(const ReadWork& read, const Qp& qp) {
  const guest::Work& work = read.work;
  const verbs::QpInit& init = qp.queue->init();
  const auto has = [&](unsigned flag) { return (work.flags & flag) != 0; };
  const Operation operation = operation_of(work.opcode);
  proto::SendRequest request{
      work.id,
      operation,
      has(IBV_SEND_INLINE) ? proto::Segments{{{}, work.following_B, {}}} : read.segments(),
      {work.remote_address},
      proto::Key{work.remote_key},
      qp.signals_all || has(IBV_SEND_SIGNALED),
      has(IBV_SEND_INLINE),
      has(IBV_SEND_FENCE),
      has(IBV_SEND_SOLICITED),
      operation == Operation::send_with_invalidate ? work.immediate : be32toh(work.immediate),
      work.compare_or_add,
      work.swap,
      {proto::AddressHandle{work.address_handle}, proto::QpNumber{work.remote_qp}, work.queue_key}};
  require(qp.queue->attributes().state >= verbs::QpState::rts, EINVAL, "ibv_post_send: the QP has not reached RTS");
  require(request.segments.size() <= init.max_segments, ENOMEM,
          "ibv_post_send: a request has more than max_send_sge segments");
  require(!request.is_inline || (work.following_B <= init.max_inline_B && !proto::fetches(operation)), ENOMEM,
          "ibv_post_send: only a SEND or WRITE of up to max_inline_data bytes can be inline");
  require((init.service == verbs::Service::ud) == (work.remote_qp != 0), EINVAL,
          "ibv_post_send: a UD request, and no other, needs an address handle and a remote QP");
  return request;
}

/// Runs `body` for each request, up to the first that fails.
template <class Body>
guest::Posted for_each_work(Thread& thread, const Body& body) {
  guest::Posted posted;
  try {
    for (proto::ConstBytes rest = thread.tail; !rest.empty(); ++posted.count) {
      body(take_work(rest));
    }
  } catch (const Failure& failure) {
    posted.error = failure.error;
    thread.process.explain(failure.explanation);
    // A program may try a full queue again and again.
    thread.machine.cpu.sleep(thread.machine.costs.poll);
  }
  return posted;
}

ibv_wc to_verbs(const proto::Completion& completion, bool is_datagram) {
  constexpr std::array kOpcodes = {IBV_WC_RDMA_WRITE, IBV_WC_RDMA_WRITE,        IBV_WC_SEND,      IBV_WC_SEND,
                                   IBV_WC_SEND,       IBV_WC_RDMA_READ,         IBV_WC_COMP_SWAP, IBV_WC_FETCH_ADD,
                                   IBV_WC_RECV,       IBV_WC_RECV_RDMA_WITH_IMM};
  ibv_wc shown{};
  shown.wr_id = completion.id;
  shown.status = static_cast<ibv_wc_status>(completion.status);
  shown.opcode = kOpcodes.at(static_cast<std::size_t>(completion.operation));
  shown.byte_len = completion.length_B;
  shown.imm_data =
      completion.invalidated_key ? number(*completion.invalidated_key) : htobe32(completion.immediate.value_or(0));
  shown.qp_num = number(completion.qp);
  shown.src_qp = number(completion.source_qp);
  shown.wc_flags = (is_datagram && proto::is_receive(completion.operation) ? unsigned{IBV_WC_GRH} : 0) |
                   (completion.immediate ? unsigned{IBV_WC_WITH_IMM} : 0) |
                   (completion.invalidated_key ? unsigned{IBV_WC_WITH_INV} : 0);
  return shown;
}

/// The look at the first entry has been paid for, and each further one costs as much.
void take_completions(Thread& thread, Cq& cq, std::uint32_t most) {
  Process& process = thread.process;
  const std::scoped_lock lock(*cq.polling);
  // A program that gets fewer entries than it asked for may sleep until the next event, so it must get all that were
  // there. What comes while a driver copies is left for the next poll, or it would seem to have come at once.
  const std::size_t backlog = cq.kept.size() + cq.queue->ring().backlog();
  for (std::uint32_t taken = 0; taken < most && (taken == 0 || taken < backlog) && cq.has_entry();) {
    if (taken > 0) {
      thread.machine.cpu.sleep(thread.machine.costs.poll);
    }
    thread.machine.cpu.count_as_work(thread.machine.costs.poll, sim::Activity::completion);
    const proto::Completion completion = cq.take();
    const auto found = process.qps_by_number.find({cq.nic, completion.qp});
    if (found == process.qps_by_number.end()) {
      continue;  // its QP has been destroyed
    }
    Qp& qp = *found->second;
    std::uint64_t requests = 0;
    std::uint64_t total_B = 0;
    for (; qp.sizes_B.size() > qp.queue->init().send_depth - qp.queue->room(); ++requests) {
      total_B += qp.sizes_B.pop();
    }
    if (requests > 0) {
      process.bursts.on_completion(requests, total_B, completion.status == proto::Status::success);
    }
    const ibv_wc shown = to_verbs(completion, qp.queue->init().service == verbs::Service::ud);
    std::copy_n(reinterpret_cast<const std::uint8_t*>(&shown), sizeof shown, std::back_inserter(thread.reply_tail));
    ++taken;
  }
}

}  // namespace

guest::Posted serve(Thread& thread, const guest::PostSend& call) {
  Process& process = thread.process;
  const std::shared_ptr qp = process.queue<Qp>(call.handle);
  const std::scoped_lock lock(*qp->posting_sends);
  std::vector<proto::SendRequest> requests;
  std::vector<std::uint8_t> inline_data;
  const guest::Posted posted = for_each_work(thread, [&](const ReadWork& read) {
    require(requests.size() < qp->queue->room() && call.all_or_none <= qp->queue->room(), ENOMEM);
    if (requests.emplace_back(request_of(read, *qp)).is_inline) {
      inline_data.insert(inline_data.end(), read.following.begin(), read.following.end());
    }
  });
  if (requests.empty() || (posted.error != 0 && call.all_or_none > 0)) {
    return {0, posted.error};
  }
  const unsigned node = thread.machine.node;
  process.bursts.on_post(requests.size(), node, qp->peer_node.value_or(node));
  for (const proto::SendRequest& request : requests) {
    if (thread.session.recorder) {
      thread.session.recorder->add(thread.kernel, qp->peer_node ? &thread.session.kernel_of(*qp->peer_node) : nullptr,
                                   qp->nic, qp->queue->number(), request, thread.now());
    }
  }
  qp->queue->post_send(requests, inline_data);
  for (const proto::SendRequest& request : requests) {
    qp->sizes_B.push(proto::total_length(request.segments));
  }
  process.full_qp = qp->queue->room() < requests.size() ? qp : nullptr;
  return posted;
}

guest::Posted serve(Thread& thread, const guest::PostReceive& call) {
  const std::shared_ptr receiver = thread.process.queue<Receiver>(call.handle);
  const auto* qp = dynamic_cast<const Qp*>(receiver.get());
  const std::scoped_lock lock(*receiver->posting_receives);
  return for_each_work(thread, [&](const ReadWork& read) {
    const proto::ReceiveRequest request{read.work.id, read.segments()};
    verbs::ReceiveQueue& queue = *receiver->receives;
    require(qp == nullptr || (qp->queue->attributes().state != verbs::QpState::reset && !queue.shape().is_shared),
            EINVAL, "ibv_post_recv: the QP is in RESET, or has a shared receive queue");
    require(request.segments.size() <= queue.shape().max_segments, EINVAL,
            "a receive request has more segments than its queue takes");
    require(queue.room() > 0, ENOMEM);
    queue.post(request);
  });
}

bool serve(Thread& thread, const guest::PollCq& call) {
  Process& process = thread.process;
  const std::shared_ptr cq = process.queue<Cq>(call.handle);

  take_completions(thread, *cq, call.most);
  thread.polled.insert(cq);
  const std::optional loop =
      thread.reply_tail.empty() && call.may_wait ? find_idle_polling(call, process.memory) : std::nullopt;
  if (!loop ||
      !std::ranges::all_of(loop->polled, [&](guest::Handle other) { return process.queues.contains(other); })) {
    return false;
  }
  std::vector<std::shared_ptr<Cq>> polled;
  std::ranges::transform(loop->polled, std::back_inserter(polled),
                         [&](guest::Handle other) { return process.queue<Cq>(other); });
  const auto watch = [&](sc_core::sc_event& event) {
    for (const std::shared_ptr<Cq>& one : polled) {
      thread.machine.host_memory.watch(one->queue->ring().next_entry(), event);
    }
  };
  const Time start = thread.now();
  sleep_through(thread, *loop, [&] { return std::ranges::any_of(polled, &Cq::has_entry); },
                {.what = cq->awaited(), .watch_devices = watch});
  if (!process.full_qp.expired()) {
    process.bursts.on_full_queue(thread.now() - start);
  }

  take_completions(thread, *cq, call.most);
  return true;
}

template void Thread::answer_if_in(guest::DataCalls, proto::ConstBytes);

}  // namespace nicsim::exec
