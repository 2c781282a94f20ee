#include "systems/tcp/formats/connection.h"

namespace nicsim::proto::tcp {
namespace {

constexpr std::int64_t kLargestWindowField = 0xFFFF;
constexpr std::uint8_t kLargestShift = 14;  // RFC 7323, 2.3
constexpr std::uint16_t kUsualMss_B = 536;

/// The position that is nearest to `near`, of those with this sequence number.
Position unwrap(std::uint32_t sequence, std::uint32_t first, Position near) {
  return near + static_cast<std::int32_t>(sequence - first - static_cast<std::uint32_t>(near));
}

}  // namespace

Connection::Connection(const Settings& settings, Endpoint local, Endpoint peer, std::uint32_t first_sequence)
    : sender(settings), settings_(settings), local_(local), peer_(peer), first_sequence_(first_sequence) {
  while (scales_ && settings.buffer_B >> shift_ > kLargestWindowField) {
    ++shift_;
  }
}

Connection::Connection(const Settings& settings, const Header& syn, std::uint32_t first_sequence)
    : Connection(settings, syn.destination, syn.source, first_sequence) {
  take_syn(syn);
}

// Windows are scaled only if both SYNs offer it (RFC 7323, 2.2).
void Connection::take_syn(const Header& syn) {
  peers_first_sequence_ = syn.sequence;
  scales_ = scales_ && syn.window_shift;
  shift_ = scales_ ? shift_ : 0;
  peers_shift_ = scales_ ? std::min(syn.window_shift.value_or(0), kLargestShift) : 0;
  sender.on_syn(syn.mss_B.value_or(kUsualMss_B));
}

std::optional<Ending> Connection::ending() const {
  return (sender.is_done() || is_peer_gone_) && fin_at_ == released_ ? Ending::closed : failure_;
}

void Connection::on_timeout(sim::Time now) {
  if (!sender.on_timeout(now)) {
    failure_ = Ending::timed_out;
  }
}

void Connection::take_reset(Position at) {
  if (at < expected_ || at > released_ + settings_.buffer_B + 1) {
    return;
  }
  if (has_fin() && (sender.lacks_only_ack_of_fin() || sender.is_done())) {
    is_peer_gone_ = true;
    sender.stop_timer();
  } else {
    failure_ = Ending::reset;
  }
}

// These are the rules for an arriving segment of RFC 9293, 3.10.7. A stray SYN draws an ACK, and resets nothing.
Connection::Receipt Connection::on_segment(const Segment& segment, sim::Time now) {
  const Header& header = segment.header;
  const Position ack = unwrap(header.acknowledgement, first_sequence_, sender.acknowledged());
  if (!is_open() && header.has(kAck) && (ack != 1 || sender.highest() == 0)) {
    return {.needs_reset = !header.has(kRst)};
  }
  if (!peers_first_sequence_) {
    if (header.has(kAck) && header.has(kRst)) {
      failure_ = Ending::refused;
    } else if (header.has(kAck) && header.has(kSyn)) {
      take_syn(header);
      sender.on_ack(ack, header.window, false, now);
      owes_ack_ = true;
    }
    return {};
  }
  const Position at = unwrap(header.sequence, *peers_first_sequence_, expected_);
  if (header.has(kRst)) {
    take_reset(at);
    return {};
  }
  if (header.has(kSyn) || !header.has(kAck) || ack > sender.highest()) {
    owes_ack_ = is_open();
    return {};
  }
  const bool is_bare = segment.payload.empty() && !header.has(kFin);
  sender.on_ack(ack, std::int64_t{header.window} << peers_shift_, is_bare, now);
  owes_ack_ = owes_ack_ || !is_bare || at < to_acknowledge();
  return is_bare ? Receipt{} : take_data(at, segment);
}

Connection::Receipt Connection::take_data(Position at, const Segment& segment) {
  const Position whole_end = at + std::ssize(segment.payload);
  const Position begin = std::max(at, expected_);
  const Position end = std::min(whole_end, fin_at_.value_or(released_ + settings_.buffer_B));
  if (segment.header.has(kFin) && end == whole_end && end >= expected_) {
    fin_at_ = end;
  }
  duplicates_owed_ += at > expected_ ? 1 : 0;
  if (end <= begin) {
    return {};
  }
  const Receipt receipt{begin, static_cast<std::uint32_t>(end - begin), begin == expected_};
  received_.write(begin, segment.payload.subspan(static_cast<std::size_t>(begin - at), receipt.length_B));
  if (!receipt.is_in_order) {
    ahead_[begin] = std::max(ahead_[begin], end);
    return receipt;
  }
  expected_ = end;
  duplicates_owed_ = 0;
  for (auto run = ahead_.begin(); run != ahead_.end() && run->first <= expected_; run = ahead_.erase(run)) {
    expected_ = std::max(expected_, run->second);
  }
  return receipt;
}

Position Connection::read(Bytes into) {
  received_.read(read_, into);
  read_ += std::ssize(into);
  return read_ - std::ssize(into);
}

std::int64_t Connection::window_B() const {
  return std::min((released_ + settings_.buffer_B - expected_) >> shift_, kLargestWindowField) << shift_;
}

void Connection::release(std::uint32_t length_B) {
  released_ += length_B;
  // A window update is worth a frame of its own if it doubles the window, and adds at least a segment.
  const std::int64_t gain_B = expected_ + window_B() - announced_edge_;
  owes_update_ =
      owes_update_ || (!fin_at_ && gain_B >= std::max<std::int64_t>(settings_.mss_B, announced_edge_ - expected_));
}

bool Connection::has_segment() const {
  return !failure_ && !is_peer_gone_ && (owes_ack_ || owes_update_ || duplicates_owed_ > 0 || sender.has_piece());
}

Connection::Outgoing Connection::take_segment(sim::Time now) {
  Outgoing out{{local_, peer_}, std::nullopt};
  Header& header = out.header;
  // The peer counts a duplicate ACK only if it is bare, and has the same window.
  const bool is_duplicate = duplicates_owed_ > 0 && announced_at_ == expected_;
  if (duplicates_owed_ > 0) {
    --duplicates_owed_;
  } else if (sender.has_piece()) {
    out.piece = sender.take_piece(now);
  }
  const Sender::Piece piece = out.piece.value_or(Sender::Piece{sender.highest()});
  header.sequence = first_sequence_ + static_cast<std::uint32_t>(piece.at);
  header.flags = static_cast<std::uint8_t>((piece.is_syn ? kSyn : 0) | (piece.is_fin ? kFin : 0) |
                                           (piece.is_last ? kPsh : 0) | (peers_first_sequence_ ? kAck : 0));
  header.acknowledgement =
      peers_first_sequence_ ? *peers_first_sequence_ + static_cast<std::uint32_t>(to_acknowledge()) : 0;
  const unsigned shift = piece.is_syn ? 0 : shift_;  // a SYN's window is never scaled (RFC 7323, 2.2)
  header.window = static_cast<std::uint16_t>(
      std::min((is_duplicate ? announced_edge_ - expected_ : window_B()) >> shift, kLargestWindowField));
  announced_at_ = expected_;
  announced_edge_ = expected_ + (std::int64_t{header.window} << shift);
  if (piece.is_syn) {
    header.mss_B = static_cast<std::uint16_t>(settings_.mss_B);
    header.window_shift = scales_ ? std::optional(static_cast<std::uint8_t>(shift_)) : std::nullopt;
  }
  owes_ack_ = false;
  owes_update_ = owes_update_ && is_duplicate;
  return out;
}

}  // namespace nicsim::proto::tcp
