// The commands by which software makes and changes the reference design's queues, QPs and regions.

#include <bit>

#include "models/roce/ring_front_end.h"
#include "models/roce/transport.h"

namespace nicsim::roce {
namespace {

namespace reg = proto::nic_registers;
using proto::QpState;

template <reg::CommandArguments Arguments>
Arguments arguments_in(sim::RegisterFile& registers) {
  std::array<std::uint8_t, sizeof(reg::Arguments)> bytes{};
  for (unsigned word = 0; word < reg::kArgumentWords; ++word) {
    proto::store(registers[reg::argument(word)], std::span(bytes).subspan(word * sizeof(std::uint64_t)));
  }
  return proto::load<Arguments>(bytes);
}

bool are_valid(const proto::QpAttributes& a, std::uint32_t max_reads) {
  return std::has_single_bit(a.mtu_B) && a.mtu_B >= proto::kSmallestPathMtu_B && a.mtu_B <= proto::kLargestPathMtu_B &&
         a.max_reads <= max_reads && a.max_remote_reads <= max_reads && a.timeout < 32 && a.min_rnr_timer < 32 &&
         a.retry_count < 8 && a.rnr_retry < 8;
}

}  // namespace

void RingFrontEnd::attach(Transport& transport) {
  transport_ = &transport;
  for (unsigned word = 0; word < reg::kArgumentWords; ++word) {
    registers_.add(reg::argument(word));
  }
  registers_.add(reg::kCommand, [this](std::uint64_t value) {
    const bool is_enabled = (registers_[reg::kEnable] & 1U) != 0;
    result_ = (is_enabled ? execute(static_cast<reg::Command>(value)) : std::nullopt).value_or(reg::kRefused);
  });
  registers_.add_read_only(reg::kResult, [this] { return result_; });
}

RingFrontEnd::Result RingFrontEnd::create_receive_queue(const reg::CreateReceiveQueue& arguments) {
  if (!std::has_single_bit(arguments.depth) || arguments.stride_B < proto::receive_stride(0) ||
      arguments.stride_B > proto::receive_stride(proto::kMostSegments)) {
    return std::nullopt;
  }
  const auto number = static_cast<std::uint32_t>(receive_queues_.size() - first_receive_queue_);
  const auto ring = fetcher_.add({arguments.ring, arguments.depth, arguments.stride_B, config_.receive_prefetch, 0},
                                 arguments.first_index);
  receive_queues_.push_back(
      {static_cast<ReceiveQueueNumber>(number), ring, arguments.stride_B, arguments.is_shared != 0});
  ring_owners_.emplace_back(&receive_queues_.back());
  return number;
}

RingFrontEnd::Result RingFrontEnd::create_qp(const reg::CreateQp& arguments) {
  ReceiveQueue* receive = find(arguments.receive_queue);
  if (queues_in_use_ >= reg::kMostQps || !std::has_single_bit(arguments.send_blocks) || receive == nullptr ||
      !completions_.exists(arguments.send_cq) || !completions_.exists(arguments.receive_cq)) {
    return std::nullopt;
  }
  const proto::QpNumber qp = transport_->next_qp_number();
  if (!receive->is_shared) {
    receive->owner = qp;
  }
  queues_.resize(std::max(queues_.size(), ++queues_in_use_));
  const auto ring =
      fetcher_.add({arguments.send_ring, arguments.send_blocks, proto::kSendBlock_B, config_.send_prefetch, number(qp)},
                   arguments.first_index);
  ring_owners_.emplace_back(&(queues(qp) = {qp, ring, receive, arguments.send_cq, arguments.receive_cq}));
  transport_->context_cache.add(qp, arguments.context);
  return number(transport_->create_qp(arguments.service, arguments.domain).number());
}

RingFrontEnd::Result RingFrontEnd::modify_qp(const reg::ModifyQp& arguments) {
  QueuePair* qp = transport_->contexts.find(arguments.qp);
  const QpState to = arguments.attributes.state;
  if (qp == nullptr || (qp->state() != arguments.from && to != QpState::reset && to != QpState::error) ||
      !are_valid(arguments.attributes, config_.max_reads)) {
    return std::nullopt;
  }
  transport_->modify(*qp, arguments.attributes);
  if (to == QpState::reset) {
    discard(arguments.qp);
  }
  return 0;
}

RingFrontEnd::Result RingFrontEnd::execute(reg::Command command) {
  Contexts& contexts = transport_->contexts;
  switch (command) {
    case reg::Command::create_cq: {
      const auto cq = arguments_in<reg::CreateCq>(registers_);
      return std::has_single_bit(cq.depth) ? Result(static_cast<std::uint32_t>(completions_.create(cq))) : std::nullopt;
    }
    case reg::Command::create_receive_queue:
      return create_receive_queue(arguments_in<reg::CreateReceiveQueue>(registers_));
    case reg::Command::set_receive_limit: {
      const auto wanted = arguments_in<reg::SetReceiveLimit>(registers_);
      ReceiveQueue* queue = find(wanted.queue);
      if (queue == nullptr) {
        return std::nullopt;
      }
      queue->limit = wanted.limit;
      return 0;
    }
    case reg::Command::create_qp:
      return create_qp(arguments_in<reg::CreateQp>(registers_));
    case reg::Command::modify_qp:
      return modify_qp(arguments_in<reg::ModifyQp>(registers_));
    case reg::Command::query_qp: {
      const QueuePair* qp = contexts.find(arguments_in<reg::QueryQp>(registers_).qp);
      return qp != nullptr ? Result(static_cast<std::uint32_t>(qp->state())) : std::nullopt;
    }
    case reg::Command::add_path:
      contexts.paths.push_back(arguments_in<reg::AddPath>(registers_).route);
      return contexts.paths.size() - 1;
    case reg::Command::add_region: {
      const auto added = arguments_in<reg::AddRegion>(registers_);
      contexts.regions.add(added.key, added.region);
      transport_->context_cache.add(added.key, added.context);
      return 0;
    }
    case reg::Command::remove_region:
      contexts.regions.remove(arguments_in<reg::RemoveRegion>(registers_).key);
      return 0;
    case reg::Command::set_management_qp:
      contexts.management = contexts.find(arguments_in<reg::SetManagementQp>(registers_).qp);
      if (contexts.management == nullptr) {
        return std::nullopt;
      }
      contexts.management->connection.qp.is_management = true;
      return 0;
  }
  return std::nullopt;
}

}  // namespace nicsim::roce
