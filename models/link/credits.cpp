#include "models/link/credits.h"

#include <algorithm>

namespace nicsim::link {

Credits::Credits(const sim::Scope& scope, const Config& config, LineEnd& line)
    : scope_(scope),
      line_(line),
      lossless_(config.pause_classes()),
      config_(config.credits),
      limit_(config.credit_buffer_B() / config_.credit_B),
      min_spacing_(config.time_of(config.credits.min_spacing_B)),
      max_spacing_(config.time_of(config.credits.max_spacing_B)) {}

std::uint32_t Credits::cost(unsigned priority, std::uint32_t frame_B) const {
  return (lossless_ >> priority & 1U) != 0 ? sim::divide_up(counted_B(frame_B) + config_.overhead_B, config_.credit_B)
                                           : 0;
}

void Credits::consume(unsigned priority, std::uint32_t frame_B) {
  Channel& channel = channels_.at(priority);
  channel.consumed = channel.consumed + cost(priority, frame_B);
  peak_B_.raise_to(std::uint64_t{channel.in_use()} * config_.credit_B);
  update_at_ = std::min(update_at_, scope_.now() + config_.update_interval);
  process_.wake_at(update_at_);
}

void Credits::receive(proto::OrderedSet freed) {
  channels_.at(freed.channel).freed_afar = proto::CreditCount(freed.value);
  line_.transmitter.wake();
}

ports::Frame Credits::take_update() {
  has_update_ = false;
  ++updates_;
  proto::CreditsConsumed consumed;
  std::ranges::transform(channels_, consumed.begin(), &Channel::consumed);
  sim::BufferRef buffer = scope_.buffers().take(proto::kShortestFrame_B);
  proto::build_credit_frame(consumed, buffer->bytes());
  return {std::move(buffer)};
}

void Credits::count_in(unsigned priority, std::uint32_t frame_B) {
  Channel& channel = channels_.at(priority);
  channel.received = channel.received + cost(priority, frame_B);
}

void Credits::free(unsigned priority, std::uint32_t frame_B) {
  Channel& channel = channels_.at(priority);
  channel.freed = channel.freed + cost(priority, frame_B);
  note_news(1U << priority);
}

void Credits::receive(const proto::CreditsConsumed& consumed) {
  for (unsigned i = 0; i < proto::kChannels; ++i) {
    Channel& channel = channels_.at(i);
    const std::uint32_t lost = consumed.at(i).since(channel.received);
    recovered_ += consumed.at(i) > channel.received ? lost : 0;
    channel.freed = channel.freed + lost;
    channel.received = consumed.at(i);
  }
  note_news(lossless_);
}

void Credits::note_news(unsigned channels) {
  news_ |= channels & lossless_;
  if ((news_ & ~withheld_) != 0) {
    process_.wake_at(std::max(scope_.now(), next_report_at_));
  }
}

void Credits::report(unsigned channels) {
  for (std::uint8_t i = 0; i < proto::kChannels; ++i) {
    if (Channel& channel = channels_.at(i); (channels >> i & 1U) != 0) {
      channel.reported = (withheld_ >> i & 1U) != 0 ? channel.reported : channel.freed;
      line_.send({proto::OrderedSet::Kind::credits_freed, i, channel.reported.value()});
    }
  }
  news_ &= withheld_;
  next_report_at_ = scope_.now() + min_spacing_;
}

void Credits::run() {
  if (process_.reached(update_at_)) {
    has_update_ = std::ranges::any_of(channels_, [](const Channel& own) { return own.consumed != own.freed_afar; });
    update_at_ = has_update_ ? scope_.now() + config_.update_interval : sim::kNever;
    process_.wake_at(update_at_);
    line_.transmitter.wake();
  }
  if (const unsigned news = news_ & ~withheld_; news != 0 && process_.reached(next_report_at_)) {
    report(news);
    // Hardware repeats a CF_Update for ever. After this many an idle link falls silent, until a CC_Update asks again.
    constexpr unsigned kRepeats = 8;
    repeats_left_ = kRepeats;
    repeat_at_ = std::min(repeat_at_, scope_.now() + max_spacing_);
  }
  if (process_.reached(repeat_at_)) {
    report(lossless_);
    repeat_at_ = --repeats_left_ > 0 ? scope_.now() + max_spacing_ : sim::kNever;
    process_.wake_at(repeat_at_);
  }
}

}  // namespace nicsim::link
