#include "proto/transport/qp_attributes.h"

#include <array>

namespace nicsim::proto {
namespace {

using enum QpMask::Flag;
using enum QpState;

constexpr unsigned kReliableOnly = kTimeout | kRetryCount | kRnrRetry | kMaxReads | kMaxRemoteReads | kMinRnrTimer;
constexpr unsigned kConnectedOnly = kAccess | kPath | kPathMtu | kReceivePsn | kDestinationQp;

/// The table of states in Linux's core/verbs.c, for all services. The caller keeps its own service's attributes.
std::optional<Transition> any_transition(QpState from, QpState to) {
  constexpr unsigned kWhileSending = kCurrentState | kAccess | kMinRnrTimer | kQueueKey;
  if (to == reset || (to == error && from != reset)) {
    return Transition{};
  }
  if (to == init && (from == reset || from == init)) {
    constexpr unsigned kBasics = kPartitionKey | kPort | kAccess | kQueueKey;
    return from == reset ? Transition{kBasics, 0} : Transition{0, kBasics};
  }
  if (from == init && to == rtr) {
    return Transition{kPath | kPathMtu | kDestinationQp | kReceivePsn | kMaxRemoteReads | kMinRnrTimer,
                      kAccess | kPartitionKey | kQueueKey};
  }
  if (from == rtr && to == rts) {
    return Transition{kSendPsn | kTimeout | kRetryCount | kRnrRetry | kMaxReads, kWhileSending};
  }
  if (to == rts && (from == rts || from == sqd || from == sqe)) {
    return Transition{0, kWhileSending};
  }
  if (from == rts && to == sqd) {
    return Transition{0, kDrainNotification};
  }
  if (from == sqd && to == sqd) {
    return Transition{0, kPort | kPath | kAccess | kPartitionKey | kQueueKey | kReliableOnly};
  }
  return std::nullopt;
}

}  // namespace

std::string_view name(QpState state) {
  constexpr std::array<std::string_view, 7> kNames = {"RESET", "INIT", "RTR", "RTS", "SQD", "SQE", "ERR"};
  return kNames.at(static_cast<std::size_t>(state));
}

void QpAttributes::update(const QpAttributes& other, unsigned mask) {
  const auto take = [&](QpMask::Flag flag, auto member) {
    if ((mask & flag) != 0) {
      this->*member = other.*member;
    }
  };
  state = other.state;
  notify_drained = (mask & kDrainNotification) != 0 && other.notify_drained;
  take(kAccess, &QpAttributes::access);
  take(kPartitionKey, &QpAttributes::partition_key);
  take(kQueueKey, &QpAttributes::queue_key);
  take(kPath, &QpAttributes::path);
  take(kPathMtu, &QpAttributes::mtu_B);
  take(kDestinationQp, &QpAttributes::destination_qp);
  take(kReceivePsn, &QpAttributes::receive_psn);
  take(kSendPsn, &QpAttributes::send_psn);
  take(kMaxReads, &QpAttributes::max_reads);
  take(kMaxRemoteReads, &QpAttributes::max_remote_reads);
  take(kTimeout, &QpAttributes::timeout);
  take(kRetryCount, &QpAttributes::retry_count);
  take(kRnrRetry, &QpAttributes::rnr_retry);
  take(kMinRnrTimer, &QpAttributes::min_rnr_timer);
}

std::optional<Transition> transition(Service service, QpState from, QpState to) {
  const unsigned lacking = service == Service::rc   ? unsigned{kQueueKey}
                           : service == Service::uc ? kQueueKey | kReliableOnly
                                                    : kConnectedOnly | kReliableOnly;
  std::optional<Transition> result = any_transition(from, to);
  if (result) {
    result->required &= ~lacking;
    result->optional &= ~lacking;
  }
  return result;
}

}  // namespace nicsim::proto
