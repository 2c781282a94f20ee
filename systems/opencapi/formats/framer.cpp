#include "systems/opencapi/formats/framer.h"

#include <algorithm>

namespace nicsim::proto::opencapi {
namespace {

constexpr std::uint32_t kLongestRun = 8;
constexpr Room kMostCredits{15, 63};

/// By template, the slots of each place for a packet. Credits take the first place.
constexpr std::array<std::array<std::uint32_t, 8>, kTemplates> kPlaces = {
    {{0, 6}, {4, 4, 4, 4}, {2, 2, 2, 2, 2, 2, 2, 2}, {4, 6, 6}}};

}  // namespace

void Framer::take_credits(const std::array<Room, kChannels>& credits) {
  for (std::size_t channel = 0; channel < kChannels; ++channel) {
    lanes_.at(channel).packets.give(credits.at(channel).packets);
    lanes_.at(channel).data.give(credits.at(channel).data_flits);
  }
}

std::uint32_t Framer::count_fitting(const Lane& lane, std::size_t template_number, bool has_credits) {
  Room taken;
  for (const std::uint32_t slots : std::span(kPlaces.at(template_number)).subspan(has_credits ? 1 : 0)) {
    if (taken.packets == lane.waiting.size()) {
      break;
    }
    const Packet& packet = lane.waiting[taken.packets];
    const Room with{taken.packets + 1, taken.data_flits + packet.data_flits()};
    if (packet.slots() <= slots && with.data_flits <= kLongestRun && lane.packets.covers(with.packets) &&
        lane.data.covers(with.data_flits)) {
      taken = with;
    }
  }
  return taken.packets;
}

/// Takes the template that holds the most packets, and of those the one with the shortest gap.
void Framer::pack(Lane& lane, bool has_credits, ControlFlit& flit) {
  std::uint32_t most = 0;
  for (std::uint8_t number = 0; number < kTemplates; ++number) {
    const std::optional<std::uint32_t> gap = receiver_.gaps.at(number);
    const std::uint32_t count = gap ? count_fitting(lane, number, has_credits) : 0;
    if (count > most || (gap && count == most && gap < receiver_.gaps.at(flit.template_number))) {
      most = count;
      flit.template_number = number;
    }
  }
  for (; most > 0; --most, lane.waiting.drop_front()) {
    const Message& message = lane.waiting.front();
    lane.packets.take(1);
    lane.data.take(message.data_flits());
    flit.packets.push_back(message);
    for (std::size_t i = 0; i < message.data_flits(); ++i) {
      std::ranges::copy(std::span(message.data).subspan(i * kFlit_B, kFlit_B), run_.emplace().begin());
    }
  }
}

std::optional<Flit> Framer::next(std::int64_t slot) {
  if (!run_.empty()) {
    needs_bookend_ = true;
    return Flit{run_.pop()};
  }
  ControlFlit flit;
  bool has_credits = false;
  for (std::size_t channel = 0; channel < kChannels; ++channel) {
    Lane& lane = lanes_.at(channel);
    has_credits = has_credits || lane.owed_packets.has() || lane.owed_data.has();
    flit.credits.at(channel) = {lane.owed_packets.collect(kMostCredits.packets),
                                lane.owed_data.collect(kMostCredits.data_flits)};
  }
  for (std::size_t turn = 1; turn <= kChannels && slot >= packets_from_; ++turn) {
    if (const std::size_t channel = (last_lane_ + turn) % kChannels; lanes_.at(channel).can_send()) {
      pack(lanes_.at(channel), has_credits, flit);
      last_lane_ = channel;
      packets_from_ = slot + 1 + receiver_.gaps.at(flit.template_number).value_or(0);
    }
  }
  flit.is_full = held_until().has_value();
  const bool is_needed = std::exchange(needs_bookend_, false) || has_credits || !flit.packets.empty();
  return is_needed ? std::optional(Flit{std::move(flit)}) : std::nullopt;
}

void Parser::add(const Flit& flit) {
  if (const ControlFlit* control = flit.control()) {
    for (const Packet& packet : control->packets) {
      packets_.push(packet);
    }
  } else {
    data_.push(std::get<DataFlit>(flit.content));
  }
}

std::optional<Message> Parser::take() {
  if (packets_.empty() || data_.size() < packets_.front().data_flits()) {
    return std::nullopt;
  }
  Message message{packets_.pop()};
  for (std::size_t i = 0; i < message.data_flits(); ++i) {
    std::ranges::copy(data_.pop(), std::span(message.data).subspan(i * kFlit_B).begin());
  }
  return message;
}

}  // namespace nicsim::proto::opencapi
