#include "models/link/link_layer.h"

#include <utility>

namespace nicsim::link {

LinkLayer::LinkLayer(const sim::Scope& scope, const Config& config, const LineEnd& line) {
  if (config.retry.is_enabled) {
    retry.emplace(scope.child("llr"), config, line);
  }
  if (config.has_credits()) {
    credits.emplace(scope.child("cbfc"), config, line);
  }
}

bool LinkLayer::has_own_frame() {
  return (retry && retry->has_replay()) ||
         (credits && credits->has_update() && (!retry || retry->has_room(proto::kShortestFrame_B)));
}

ports::Frame LinkLayer::take_own_frame() {
  if (retry && retry->has_replay()) {
    return retry->take_replay();
  }
  ports::Frame update = credits->take_update();
  if (retry) {
    retry->protect(update);
  }
  return update;
}

void LinkLayer::send(unsigned priority, ports::Frame& frame) {
  if (credits) {
    credits->consume(priority, frame.buffer->size());
  }
  if (retry) {
    retry->protect(frame);
  }
}

void LinkLayer::receive(proto::OrderedSet set) {
  if (set.kind == proto::OrderedSet::Kind::credits_freed) {
    credits.value().receive(set);
  } else {
    retry.value().receive(set);
  }
}

LinkLayer::Verdict LinkLayer::receive(unsigned priority, ports::Frame& frame, sim::Time checked_at) {
  if (frame.sequence && !retry.value().receive(frame, checked_at)) {
    return Verdict::out_of_sequence;
  }
  frame.sequence.reset();
  const bool is_sound = frame.damage == ports::Damage::none;
  if (const std::optional consumed = proto::parse_credit_frame(frame.buffer->bytes()); consumed && is_sound) {
    credits.value().receive(*consumed);
    return Verdict::absorbed;
  }
  // The header of a poisoned frame has crossed this link whole, so its credits need not leak.
  if (credits && (is_sound || frame.damage == ports::Damage::poisoned)) {
    credits->count_in(priority, frame.buffer->size());
  }
  if (frame.damage == ports::Damage::poisoned) {
    free(priority, frame.buffer->size());
  }
  return is_sound ? Verdict::taken : Verdict::damaged;
}

}  // namespace nicsim::link
