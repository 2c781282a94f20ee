#include "models/link/mac.h"

namespace nicsim::link {
namespace {

/// The longest pause (IEEE 802.3 31B.2), renewed halfway through.
constexpr PauseSender::Timing kLongestPause{.quanta = 0xFFFF, .refresh_B = 0xFFFF * proto::kPauseQuantum_B / 2};

}  // namespace

Mac::Mac(const sim::Scope& scope, const Config& config, const Setup& line, PauseSender::Setup pausing)
    : LineEnd(scope, config.rate, line),
      pauses(scope.buffers(), *this, std::move(pausing)),
      retry(config.retry.is_enabled ? std::make_unique<Retry>(scope.child("llr"), config, *this) : nullptr),
      credits(config.has_credits() ? std::make_unique<Credits>(scope.child("cbfc"), config, *this) : nullptr) {}

// IEEE 802.3 3.2.8 pads a short frame, and leaves the value of the padding open.
void Mac::pad(sim::Buffer& frame) {
  const std::uint32_t length_B = frame.size();
  frame.resize(proto::kShortestFrame_B);
  std::ranges::fill(frame.bytes().subspan(length_B), 0);
}

[[gnu::noinline]] bool Mac::has_link_frame() {
  return (retry && retry->has_replay()) ||
         (credits && credits->has_update() && (!retry || retry->has_room(proto::kShortestFrame_B)));
}

[[gnu::noinline]] ports::Frame Mac::take_own_frame() {
  if (pauses.has_frame()) {
    return pauses.take_frame();
  }
  if (retry && retry->has_replay()) {
    return retry->take_replay();
  }
  ports::Frame update = credits->take_update();
  if (retry) {
    retry->protect(update);
  }
  return update;
}

void Mac::charge(unsigned priority, ports::Frame& frame) {
  if (credits) {
    credits->consume(priority, frame.buffer->size());
  }
  if (retry) {
    retry->protect(frame);
  }
}

void Mac::receive(proto::OrderedSet set) {
  const bool is_of_credits = set.kind == proto::OrderedSet::Kind::credits_freed;
  sim::ensure(is_of_credits ? credits != nullptr : retry != nullptr, "the far end uses a link layer that is off here");
  is_of_credits ? credits->receive(set) : retry->receive(set);
}

Mac::Verdict Mac::receive(unsigned priority, ports::Frame& frame, sim::Time checked_at) {
  if (retry && frame.sequence && !retry->receive(frame, checked_at)) {
    return Verdict::out_of_sequence;
  }
  frame.sequence.reset();
  const bool is_sound = frame.damage == ports::Damage::none;
  // The header of a poisoned frame has crossed this link whole, so its credits need not leak.
  if (credits && (is_sound || frame.damage == ports::Damage::poisoned)) {
    if (const std::optional consumed = proto::parse_credit_frame(frame.buffer->bytes()); consumed && is_sound) {
      credits->receive(*consumed);
      return Verdict::absorbed;
    }
    credits->count_in(priority, frame.buffer->size());
    if (!is_sound) {
      credits->free(priority, frame.buffer->size());
    }
  }
  return is_sound ? Verdict::taken : Verdict::damaged;
}

PlainMac::PlainMac(const sim::Scope& scope, const Config& config, const Setup& line, const proto::MacAddress& address)
    : Mac(scope, config, line,
          {address, [](unsigned /*pause_class*/) { return kLongestPause; }, [this](bool /*is_global*/) { ++sent_; }}),
      timers(transmitter, config.rate),
      obeyed_(config.pause_classes()),
      sent_(scope.counter("tx_pauses", "frames", "Pause frames sent, with those that end a pause")),
      received_(scope.counter("rx_pauses", "frames", "Pause frames received")) {}

}  // namespace nicsim::link
