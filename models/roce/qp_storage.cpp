#include "models/roce/qp_storage.h"

#include <utility>

namespace nicsim::roce {
namespace {

/// A block of the send ring, and its first and last PSN. A retry is made from these.
constexpr std::uint32_t kRequest_bits = 512 + (2 * 24);
/// This number is assumed. It covers a round trip of 8 us at 250 million requests a second, so that the designs of a
/// sweep differ in their bits by their parameters, and not by a request more or less in flight.
constexpr std::uint64_t kUsualOpenRequests = 2048;
/// A PSN, and the address, length and key that the response goes to.
constexpr std::uint32_t kReadRequest_bits = 24 + 64 + 32 + 32;
/// The responder's record has those fields for the source of the data, and the result of an atomic.
constexpr std::uint32_t kReadRecord_bits = kReadRequest_bits + 64;
/// A deadline, and the QP's places in the queues of the scheduler.
constexpr std::uint32_t kTimer_bits = 64;

/// The gauge begins with `room` entries, and grows with the tally.
sim::Gauge follow(proto::Tally& tally, std::uint64_t room, sim::Gauge gauge) {
  gauge.grow(room);
  tally.room = room;
  tally.on_growth = [gauge] { gauge.grow(1); };
  return gauge;
}

}  // namespace

QpStorage::QpStorage(const sim::Scope& scope, const Config& config) : scope_(scope) {
  // Each cached context has room for its READs. The records of other QPs stay on chip too, as no DMA moves them.
  const std::uint64_t cached_reads = std::uint64_t{config.contexts.qps} * config.max_reads;
  requests_ = follow(tallies_->requests, kUsualOpenRequests,
                     scope.gauge("unacknowledged_requests", "requests", 0, kRequest_bits));
  fetches_ = follow(tallies_->fetches, cached_reads, scope.gauge("read_requests", "requests", 0, kReadRequest_bits));
  records_ = follow(tallies_->records, cached_reads, scope.gauge("read_records", "records", 0, kReadRecord_bits));
  timers_ = scope.gauge("timers", "QPs", 0, kTimer_bits);
  if (config.recovery == Recovery::selective_repeat) {
    windows_ = scope.gauge("selective_windows", "B", 0, 8);
  }
}

void QpStorage::add_qp(QueuePair& qp) {
  qp.connection.qp.tallies = tallies_;
  shown_held_B_.push_back(0);
  windows_B_.push_back(0);
  timers_.grow(1);
  timers_.add(scope_.now(), 1);
}

void QpStorage::make_room(const QueuePair& qp) {
  const proto::QpContext& context = qp.connection.qp;
  const std::uint64_t needed_B =
      std::uint64_t{context.options.selective_window} * (context.attributes.mtu_B + kMostOverhead_B);
  if (std::uint64_t& window_B = windows_B_[qp.index()];
      context.is_reliable() && qp.state() >= proto::QpState::rtr && needed_B > window_B) {
    windows_.grow(needed_B - std::exchange(window_B, needed_B));
  }
}

void QpStorage::show_levels(const QueuePair& qp) {
  const std::uint64_t held_B = qp.connection.responder.held_B();
  total_held_B_ += held_B - std::exchange(shown_held_B_[qp.index()], held_B);
  const sim::Time now = scope_.now();
  requests_.set(now, tallies_->requests.held);
  fetches_.set(now, tallies_->fetches.held);
  records_.set(now, tallies_->records.held);
  windows_.set(now, total_held_B_);
}

}  // namespace nicsim::roce
