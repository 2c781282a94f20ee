#include "models/roce/ring_commands.h"

#include <bit>

#include "models/roce/ring_front_end.h"
#include "models/roce/transport.h"

namespace nicsim::roce {
namespace {

namespace reg = proto::nic_registers;
using proto::QpState;

template <class Number>
std::optional<std::uint32_t> as_result(std::optional<Number> number) {
  return number ? std::optional(static_cast<std::uint32_t>(*number)) : std::nullopt;
}

bool are_valid(const proto::QpAttributes& a, std::uint32_t max_reads) {
  return std::has_single_bit(a.mtu_B) && a.mtu_B >= proto::kSmallestPathMtu_B && a.mtu_B <= proto::kLargestPathMtu_B &&
         a.max_reads <= max_reads && a.max_remote_reads <= max_reads && a.timeout < 32 && a.min_rnr_timer < 32 &&
         a.retry_count < 8 && a.rnr_retry < 8;
}

}  // namespace

RingCommands::RingCommands(RingFrontEnd& front_end, Transport& transport, sim::RegisterFile& registers,
                           std::uint32_t max_reads)
    : front_end_(front_end), transport_(transport), registers_(registers), max_reads_(max_reads) {
  for (unsigned word = 0; word < reg::kArgumentWords; ++word) {
    registers_.add(reg::argument(word));
  }
  registers_.add(reg::kCommand, [this](std::uint64_t value) {
    const bool is_enabled = (registers_[reg::kEnable] & 1U) != 0;
    result_ = (is_enabled ? execute(static_cast<reg::Command>(value)) : std::nullopt).value_or(reg::kRefused);
  });
  registers_.add_read_only(reg::kResult, [this] { return result_; });
}

template <reg::CommandArguments Arguments>
Arguments RingCommands::arguments() {
  std::array<std::uint8_t, sizeof(reg::Arguments)> bytes{};
  for (unsigned word = 0; word < reg::kArgumentWords; ++word) {
    proto::store(registers_[reg::argument(word)], std::span(bytes).subspan(word * sizeof(std::uint64_t)));
  }
  return proto::load<Arguments>(bytes);
}

RingCommands::Result RingCommands::create_qp(const reg::CreateQp& arguments) {
  if (transport_.contexts.qps_in_use >= reg::kMostQps || !front_end_.create(arguments, transport_.next_qp_number())) {
    return std::nullopt;
  }
  transport_.context_cache.add(transport_.next_qp_number(), arguments.context);
  return number(transport_.create_qp(arguments.service, arguments.domain).number());
}

RingCommands::Result RingCommands::modify_qp(const reg::ModifyQp& arguments) {
  QueuePair* qp = transport_.contexts.find(arguments.qp);
  const QpState to = arguments.attributes.state;
  if (qp == nullptr || (qp->state() != arguments.from && to != QpState::reset && to != QpState::error) ||
      !are_valid(arguments.attributes, max_reads_)) {
    return std::nullopt;
  }
  transport_.modify(*qp, arguments.attributes);
  if (to == QpState::reset) {
    front_end_.discard(arguments.qp);
  }
  return 0;
}

RingCommands::Result RingCommands::execute(reg::Command command) {
  Contexts& contexts = transport_.contexts;
  switch (command) {
    case reg::Command::create_cq:
      return as_result(front_end_.create(arguments<reg::CreateCq>()));
    case reg::Command::create_receive_queue:
      return as_result(front_end_.create(arguments<reg::CreateReceiveQueue>()));
    case reg::Command::set_receive_limit:
      return front_end_.set_limit(arguments<reg::SetReceiveLimit>()) ? Result(0) : std::nullopt;
    case reg::Command::create_qp:
      return create_qp(arguments<reg::CreateQp>());
    case reg::Command::modify_qp:
      return modify_qp(arguments<reg::ModifyQp>());
    case reg::Command::query_qp: {
      const QueuePair* qp = contexts.find(arguments<reg::QueryQp>().qp);
      return qp != nullptr ? Result(static_cast<std::uint32_t>(qp->state())) : std::nullopt;
    }
    case reg::Command::add_path:
      contexts.paths.push_back(arguments<reg::AddPath>().route);
      return contexts.paths.size() - 1;
    case reg::Command::add_region: {
      const auto added = arguments<reg::AddRegion>();
      contexts.regions.add(added.key, added.region);
      transport_.context_cache.add(added.key, added.context);
      return 0;
    }
    case reg::Command::remove_region:
      contexts.regions.remove(arguments<reg::RemoveRegion>().key);
      return 0;
    case reg::Command::set_management_qp:
      contexts.management = contexts.find(arguments<reg::SetManagementQp>().qp);
      if (contexts.management == nullptr) {
        return std::nullopt;
      }
      contexts.management->connection.qp.is_management = true;
      return 0;
  }
  return std::nullopt;
}

}  // namespace nicsim::roce
