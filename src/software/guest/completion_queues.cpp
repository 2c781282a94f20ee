#include <unistd.h>

#include <utility>

#include "software/guest/descriptors.h"
#include "software/guest/verbs.h"

namespace nicsim::guest {
namespace {

struct Queue {
  /// It begins as an ibv_cq does.
  ibv_cq_ex visible{};
  /// The thread and the streak that have last found it empty.
  std::pair<const Streak*, std::uint64_t> empty_in{};
  ibv_wc current{};
};

/// What an entry point below has pushed.
struct CallerFrame {
  std::uint64_t padding, r15, r14, r13, r12, rbp, rbx, return_address;
};

int poll_from(ibv_cq* cq, std::span<ibv_wc> room, const CallerFrame& frame, std::uint64_t entry, int empty_result) {
  Streak& streak = self.streak;
  auto& empty_in = whole<Queue>(cq).empty_in;
  enter_place(frame.return_address ^ reinterpret_cast<std::uint64_t>(&frame) << 16U);
  const Time before = streak.now;
  // A loop that cannot be shown to be idle is examined less and less often.
  const bool may_wait = (streak.length() & (streak.length() - 1)) == 0;
  streak.look(welcome.poll_time);
  const bool was_empty = empty_in == std::pair<const Streak*, std::uint64_t>(&streak, streak.identity());
  if (room.empty() || (was_empty && may_run_ahead())) {
    return 0;
  }
  if (was_empty && !may_wait && streak.now < self.last_reply.quiet_until) {
    streak.renew();
    return 0;
  }
  room = room.first(std::min(room.size(), kLongestTail_B / sizeof(ibv_wc)));
  PollCq request{{handle_of(cq)}, static_cast<std::uint32_t>(room.size()), may_wait, entry};
  request.caller = {
      {static_cast<std::uint64_t>(empty_result), 0, 0, frame.rbx, reinterpret_cast<std::uint64_t>(&frame + 1),
       frame.rbp, 0, 0, 0, 0, 0, 0, frame.r12, frame.r13, frame.r14, frame.r15},
      frame.return_address,
      0,
      thread_pointer()};
  const auto answer = exchange(request, {{}, std::as_writable_bytes(room)});
  if (answer.tail_B > 0 || answer.reply) {
    streak.end(before, answer.tail_B / sizeof(ibv_wc));
  } else if (answer.is_rewound) {
    // The loop goes round once more, so that it also reads the clock anew.
    streak.now -= welcome.poll_time;
  } else {
    empty_in = {&streak, streak.identity()};
    streak.renew();
  }
  return answer.error != 0 && answer.error != EINTR ? -answer.error : static_cast<int>(answer.tail_B / sizeof(ibv_wc));
}

int take_one(ibv_cq_ex* cq, int count) {
  const ibv_wc& current = whole<Queue>(cq).current;
  cq->status = current.status;
  cq->wr_id = current.wr_id;
  return count > 0 ? 0 : count == 0 ? ENOENT : -count;
}

}  // namespace

// The simulator follows the caller's loop from the return address, and needs the registers that a call preserves.
#define ENTRY_POINT(name, body)                                                                              \
  asm(".text; .globl " #name "; .hidden " #name "; .type " #name ", @function;" #name                        \
      ": .cfi_startproc;"                                                                                    \
      "sub $56, %rsp; .cfi_adjust_cfa_offset 56; mov %r15, 8(%rsp); mov %r14, 16(%rsp); mov %r13, 24(%rsp);" \
      "mov %r12, 32(%rsp); mov %rbp, 40(%rsp); mov %rbx, 48(%rsp); mov %rsp, %rcx; call " #body              \
      ";"                                                                                                    \
      "add $56, %rsp; .cfi_adjust_cfa_offset -56; ret; .cfi_endproc")

ENTRY_POINT(nicsim_poll_cq, nicsim_poll_cq_body);
ENTRY_POINT(nicsim_start_poll, nicsim_start_poll_body);

extern "C" {
#pragma GCC visibility push(hidden)
int nicsim_poll_cq(ibv_cq* cq, int most, ibv_wc* into);
int nicsim_start_poll(ibv_cq_ex* cq, ibv_poll_cq_attr* attributes);

int nicsim_poll_cq_body(ibv_cq* cq, int most, ibv_wc* into, const void* frame) {
  return poll_from(cq, {into, static_cast<std::size_t>(std::max(most, 0))}, *static_cast<const CallerFrame*>(frame),
                   reinterpret_cast<std::uint64_t>(nicsim_poll_cq), 0);
}

int nicsim_start_poll_body(ibv_cq_ex* cq, void* /*attributes*/, void* /*unused*/, const void* frame) {
  return take_one(
      cq, poll_from(ibv_cq_ex_to_cq(cq), {&whole<Queue>(cq).current, 1}, *static_cast<const CallerFrame*>(frame),
                    reinterpret_cast<std::uint64_t>(nicsim_start_poll), ENOENT));
}
#pragma GCC visibility pop
}

namespace {

ibv_cq_ex* create_extended(ibv_context* context, ibv_cq_init_attr_ex* attributes) {
  if ((attributes->wc_flags & ~std::uint64_t{IBV_WC_STANDARD_FLAGS}) != 0) {
    return refuse("ibv_create_cq_ex with time stamps or other extra fields");
  }
  ibv_cq* plain =
      ibv_create_cq(context, static_cast<int>(attributes->cqe), attributes->cq_context, attributes->channel, 0);
  if (plain == nullptr) {
    return nullptr;
  }
  ibv_cq_ex& cq = whole<Queue>(plain).visible;
  cq.start_poll = nicsim_start_poll;
  cq.next_poll = [](ibv_cq_ex* own) { return nicsim_start_poll(own, nullptr); };
  cq.end_poll = [](ibv_cq_ex* /*own*/) {};
  cq.read_opcode = [](ibv_cq_ex* own) { return whole<Queue>(own).current.opcode; };
  cq.read_vendor_err = [](ibv_cq_ex* own) { return whole<Queue>(own).current.vendor_err; };
  cq.read_byte_len = [](ibv_cq_ex* own) { return whole<Queue>(own).current.byte_len; };
  cq.read_imm_data = [](ibv_cq_ex* own) { return whole<Queue>(own).current.imm_data; };
  cq.read_qp_num = [](ibv_cq_ex* own) { return whole<Queue>(own).current.qp_num; };
  cq.read_src_qp = [](ibv_cq_ex* own) { return whole<Queue>(own).current.src_qp; };
  cq.read_wc_flags = [](ibv_cq_ex* own) { return whole<Queue>(own).current.wc_flags; };
  cq.read_slid = [](ibv_cq_ex* /*own*/) { return 0U; };
  cq.read_sl = cq.read_dlid_path_bits = [](ibv_cq_ex* /*own*/) { return std::uint8_t{0}; };
  return &cq;
}

}  // namespace

void add_cq_operations(verbs_context& context) {
  context.context.ops.poll_cq = nicsim_poll_cq;
  context.context.ops.req_notify_cq = [](ibv_cq* cq, int solicited_only) {
    return call(ArmCq{{handle_of(cq)}, solicited_only != 0}).error;
  };
  context.create_cq_ex = create_extended;
}

}  // namespace nicsim::guest

using namespace nicsim::guest;

extern "C" {

ibv_comp_channel* ibv_create_comp_channel(ibv_context* context) {
  const int fd = open_descriptor(DescriptorKind::completions);
  return fd < 0 ? nullptr : new ibv_comp_channel{context, fd, 0};
}

int ibv_destroy_comp_channel(ibv_comp_channel* channel) {
  if (channel->refcnt > 0) {
    return EBUSY;
  }
  close(channel->fd);
  delete channel;
  return 0;
}

ibv_cq* ibv_create_cq(ibv_context* context, int entries, void* cq_context, ibv_comp_channel* channel, int /*vector*/) {
  const auto answer = call(CreateCq{{},
                                    {nic_of(context), context->async_fd},
                                    static_cast<std::uint32_t>(entries),
                                    channel != nullptr ? channel->fd : -1});
  if (answer.error != 0) {
    return fail_with(answer.error);
  }
  ibv_cq* cq = ibv_cq_ex_to_cq(&(new Queue)->visible);
  cq->context = context;
  cq->channel = channel;
  cq->cq_context = cq_context;
  cq->cqe = entries;
  if (channel != nullptr) {
    ++channel->refcnt;
  }
  return remember(cq, answer.reply);
}

int ibv_destroy_cq(ibv_cq* cq) {
  ibv_comp_channel* channel = cq->channel;
  const int error = destroy<Queue>(cq);
  if (error == 0 && channel != nullptr) {
    --channel->refcnt;
  }
  return error;
}

int ibv_get_cq_event(ibv_comp_channel* channel, ibv_cq** cq, void** cq_context) {
  const auto answer = take_event(channel->fd);
  if (answer.error == 0) {
    *cq = static_cast<ibv_cq*>(objects().at(answer.reply.source));
    *cq_context = (*cq)->cq_context;
  }
  return answer.status();
}

void ibv_ack_cq_events(ibv_cq* /*cq*/, unsigned /*count*/) {}
}
