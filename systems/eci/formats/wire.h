#pragma once

#include <cstdint>

#include "sim/address.h"
#include "sim/units.h"
#include "systems/eci/formats/events.h"

// ECI's lines, blocks and virtual channels, after ETH's RTL in fpgasystems/Coyote, hw/hdl/eci.

namespace nicsim::proto::eci {

inline constexpr std::uint32_t kLine_B = 128;
inline constexpr std::uint32_t kSubLine_B = 32;
inline constexpr std::uint32_t kWord_B = 8;
/// A block has this many words of messages, and one control word.
inline constexpr std::uint32_t kBlockWords = 7;
inline constexpr std::uint32_t kCreditGrain_words = 8;
inline constexpr std::uint32_t kAckGrain_blocks = 8;

/// 64b/67b coding, and four words of framing in every 2048 of a lane.
constexpr sim::Frequency block_rate(std::uint32_t lanes, sim::BitRate lane_rate) {
  return {lanes * lane_rate.bps * 2044 / (std::uint64_t{67} * 2048 * (kBlockWords + 1))};
}

/// An address divided by the size of a line.
enum class Line : std::uint64_t {};

constexpr Line line_of(sim::PhysicalAddress address) { return Line{address.value / kLine_B}; }
constexpr sim::PhysicalAddress address_of(Line line) { return {static_cast<std::uint64_t>(line) * kLine_B}; }

/// The index as the link carries it. Its low bits pick the channel, the set and the directory's unit.
constexpr std::uint64_t scrambled(Line line) {
  const auto index = static_cast<std::uint64_t>(line);
  const auto bits = [index](unsigned high, unsigned low) { return index >> low & ((2U << (high - low)) - 1); };
  return index ^ (bits(17, 13) << 8U) ^ (bits(20, 18) << 5U) ^ ((bits(17, 16) ^ bits(6, 5)) << 3U) ^ bits(15, 13) ^
         bits(7, 5);
}

/// The virtual channels. Each from `request_with_data` to `response` is the first of a pair.
enum class Channel : std::uint8_t {
  io_request = 0,
  io_response = 1,
  request_with_data = 2,
  response_with_data = 4,
  request = 6,
  forward = 8,
  response = 10,
  interrupt = 12,
};
inline constexpr std::size_t kChannels = 13;

constexpr std::size_t number(Channel channel) { return static_cast<std::size_t>(channel); }
/// The channels that carry data have the large buffers.
constexpr bool carries_data(Channel channel) { return channel < Channel::request; }

/// An odd line takes the even channel of a pair.
constexpr Channel channel_for(Channel pair, Line line) {
  return static_cast<Channel>(number(pair) + 1 - (scrambled(line) % 2));
}

/// The pair of channels that carries an event over the link.
constexpr Channel pair_of(Event event) {
  if (is_write_back(event) || grants_data(event)) {
    return Channel::response_with_data;
  }
  return is_request(event) ? Channel::request : is_forward(event) ? Channel::forward : Channel::response;
}

/// How many pieces of `piece_B` a part of a line touches.
constexpr std::uint32_t pieces(std::uint32_t offset_B, std::uint32_t length_B, std::uint32_t piece_B) {
  return sim::divide_up((offset_B % piece_B) + length_B, piece_B);
}

/// A header, and the sub-lines that hold a part of a line.
constexpr std::uint32_t data_words(std::uint32_t offset_B, std::uint32_t length_B) {
  return 1 + (pieces(offset_B, length_B, kSubLine_B) * kSubLine_B / kWord_B);
}

/// A store of less than whole sub-lines adds a word of byte enables for each half of the line that it touches.
constexpr std::uint32_t store_words(std::uint32_t offset_B, std::uint32_t length_B) {
  const bool is_partial = (offset_B | length_B) % kSubLine_B != 0;
  return data_words(offset_B, length_B) + (is_partial ? pieces(offset_B, length_B, kLine_B / 2) : 0);
}

constexpr std::uint32_t words_of(Event event) {
  return pair_of(event) == Channel::response_with_data ? data_words(0, kLine_B) : 1;
}

}  // namespace nicsim::proto::eci
