#include "systems/tcp/formats/sender.h"

namespace nicsim::proto::tcp {
namespace {

constexpr unsigned kDuplicatesForResend = 3;
constexpr sim::Time kLongestTimeout = std::chrono::seconds(60);

}  // namespace

std::uint32_t Sender::space_B() const {
  return is_closed_ || acknowledged_ == 0 ? 0
                                          : settings_.buffer_B - static_cast<std::uint32_t>(written_ - acknowledged_);
}

Position Sender::write(ConstBytes bytes) {
  bytes_.write(written_, bytes);
  written_ += std::ssize(bytes);
  return written_ - std::ssize(bytes);
}

void Sender::push(std::uint32_t length_B, sim::Time now) {
  pushed_ += length_B;
  if (deadline_ == sim::kNever) {
    set_timer(now);
  }
}

void Sender::on_syn(std::uint32_t peers_mss_B) {
  mss_B_ = std::clamp(peers_mss_B, 1U, settings_.mss_B);
  // RFC 5681 allows one segment after a SYN has timed out.
  congestion_window_B_ = mss_B_ * (unanswered_ > 0 ? 1 : settings_.initial_segments);
}

void Sender::restart() {
  next_ = highest_ = 0;
  backoff_ = unanswered_ = 0;
}

sim::Time Sender::timeout() const {
  sim::Time time = std::max(settings_.least_timeout, round_trip_.value_or(sim::Time{}) + (4 * variation_));
  for (unsigned i = 0; i < backoff_ + probes_ && time < kLongestTimeout; ++i) {
    time *= 2;
  }
  return std::min(time, kLongestTimeout);
}

/// With nothing in flight, the timer paces the probes of a closed window.
void Sender::set_timer(sim::Time now) {
  deadline_ = flight_B() > 0 || (pushed_ > next_ && edge_ <= next_) ? now + timeout() : sim::kNever;
}

// The first sample follows RFC 6298 (2.2), and the later ones (2.3).
void Sender::measure(sim::Time round_trip) {
  variation_ = round_trip_ ? ((3 * variation_) + std::chrono::abs(*round_trip_ - round_trip)) / 4 : round_trip / 2;
  round_trip_ = round_trip_ ? ((7 * *round_trip_) + round_trip) / 8 : round_trip;
}

// The third duplicate ACK starts fast retransmit and recovery, and later ones inflate the window (RFC 5681, 3.2).
void Sender::on_duplicate() {
  if (recovery_end_) {
    congestion_window_B_ += mss_B_;
  } else if (++duplicates_ == kDuplicatesForResend && acknowledged_ >= trusted_from_) {
    threshold_B_ = std::max(std::min(flight_B(), congestion_window_B_) / 2, 2 * mss_B_);
    congestion_window_B_ = threshold_B_ + (mss_B_ * kDuplicatesForResend);
    recovery_end_ = highest_;
    owes_resend_ = true;
  }
}

// The cases are a partial and a full ACK (RFC 6582, 3.2), then slow start and congestion avoidance (RFC 5681, 3.1).
void Sender::on_progress(std::int64_t acked_B) {
  owes_resend_ = recovery_end_ && acknowledged_ < *recovery_end_;
  if (owes_resend_) {
    congestion_window_B_ = std::max<std::int64_t>(congestion_window_B_ - acked_B, 0) + mss_B_;
  } else if (recovery_end_) {
    congestion_window_B_ = std::min(threshold_B_, std::max(flight_B(), mss_B_) + mss_B_);
    acked_in_window_B_ = 0;
    recovery_end_.reset();
  } else if (congestion_window_B_ < threshold_B_) {
    congestion_window_B_ += std::min(acked_B, mss_B_);
  } else if (congestion_window_B_ < settings_.buffer_B) {
    acked_in_window_B_ += acked_B;
    if (acked_in_window_B_ >= congestion_window_B_) {
      acked_in_window_B_ -= congestion_window_B_;
      congestion_window_B_ += mss_B_;
    }
  }
}

void Sender::on_ack(Position ack, std::int64_t window_B, bool is_bare, sim::Time now) {
  if (ack < acknowledged_) {
    return;
  }
  const bool opens_window = ack + window_B > edge_;
  edge_ = std::max(edge_, ack + window_B);
  if (ack == acknowledged_) {
    if (flight_B() == 0) {
      unanswered_ = 0;
    } else if (is_bare && !opens_window) {
      on_duplicate();
    }
    return;
  }
  const Position before = std::exchange(acknowledged_, ack);
  next_ = std::max(next_, ack);
  duplicates_ = unanswered_ = 0;
  if (timed_ && ack >= timed_->first) {
    measure(now - timed_->second);
    timed_.reset();
    // Karn's rule: until a new sample, the doubled timeout may be the only one that is long enough.
    backoff_ = 0;
  }
  if (before > 0) {
    on_progress(ack - before);
  }
  set_timer(now);
}

std::int64_t Sender::sendable_B() const {
  // Each of the first two duplicate ACKs lets one new segment go (limited transmit, RFC 3042).
  const std::int64_t limited_B = recovery_end_ ? 0 : mss_B_ * std::min(duplicates_, kDuplicatesForResend - 1);
  const std::int64_t room_B = std::min(edge_, acknowledged_ + congestion_window_B_ + limited_B) - next_;
  const std::int64_t wanted_B = std::min(mss_B_, pushed_ - next_);
  // A segment is cut to the window only if no ACK can come to widen it.
  return std::max<std::int64_t>(0, room_B >= wanted_B ? wanted_B : next_ == acknowledged_ ? room_B : 0);
}

bool Sender::has_piece() const {
  return next_ == 0 ||
         (acknowledged_ > 0 && (owes_resend_ || owes_probe_ || sendable_B() > 0 || (is_closed_ && next_ == written_)));
}

Sender::Piece Sender::take_piece(sim::Time now) {
  if (std::exchange(owes_probe_, false)) {
    // An old sequence number draws an ACK, as in Linux.
    return {acknowledged_ - 1, 0, Kind::probe};
  }
  Piece piece{next_, 0, next_ < highest_ ? Kind::resend : Kind::fresh, next_ == 0};
  if (std::exchange(owes_resend_, false)) {
    piece = {acknowledged_, static_cast<std::uint32_t>(std::min(mss_B_, std::min(highest_, pushed_) - acknowledged_)),
             Kind::fast_resend};
  } else if (!piece.is_syn) {
    piece.length_B = static_cast<std::uint32_t>(sendable_B());
  }
  piece.is_fin = !piece.is_syn && piece.length_B == 0;
  const Position end = piece.at + std::max(piece.length_B, 1U);
  piece.is_last = piece.length_B > 0 && end == pushed_;
  const bool was_idle = flight_B() == 0;
  next_ = std::max(next_, end);
  highest_ = std::max(highest_, end);
  if (piece.kind != Kind::fresh) {
    timed_.reset();
  } else if (!timed_ || piece.is_syn) {
    timed_ = {end, now};
  }
  if (was_idle) {
    probes_ = 0;
    set_timer(now);
  }
  return piece;
}

bool Sender::on_timeout(sim::Time now) {
  if (++unanswered_ > settings_.retries) {
    return false;
  }
  owes_probe_ = flight_B() == 0;
  ++(owes_probe_ ? probes_ : backoff_);
  if (!owes_probe_) {
    // A timeout halves the threshold, and leaves a window of one segment (RFC 5681, 3.1).
    if (unanswered_ == 1 && acknowledged_ > 0) {
      threshold_B_ = std::max(flight_B() / 2, 2 * mss_B_);
    }
    congestion_window_B_ = mss_B_;
    acked_in_window_B_ = 0;
    next_ = acknowledged_;
    trusted_from_ = acknowledged_ > 0 ? highest_ + 1 : 0;
    duplicates_ = 0;
    recovery_end_.reset();
    owes_resend_ = false;
  }
  set_timer(now);
  return true;
}

bool Sender::is_congested() const {
  return recovery_end_ || duplicates_ > 0 || next_ < highest_ ||
         (pushed_ > next_ && sendable_B() == 0 && acknowledged_ + congestion_window_B_ < edge_);
}

bool Sender::is_full() const {
  return acknowledged_ > 0 && !is_closed_ && (space_B() < mss_B_ || (pushed_ > next_ && edge_ - next_ < mss_B_));
}

}  // namespace nicsim::proto::tcp
