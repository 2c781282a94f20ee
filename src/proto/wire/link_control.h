#pragma once

#include <array>
#include <optional>

#include "proto/wire/ethernet.h"
#include "proto/wire/ids.h"

namespace nicsim::proto {

/// LLR's number of a frame, which travels in its preamble.
using LinkSequence = Sequence<20, struct LinkFrames>;
/// CBFC's count of the credits that were consumed or freed.
using CreditCount = Sequence<20, struct LinkCredits>;

/// CBFC has a channel for each priority.
inline constexpr unsigned kChannels = 8;
inline constexpr std::uint32_t kOrderedSet_B = 8;

/// A message of LLR or CBFC that the PCS puts into the stream.
struct OrderedSet {
  enum class Kind : std::uint8_t { none, ack, nack, init, init_echo, credits_freed };

  Kind kind = Kind::none;
  std::uint8_t channel = 0;
  /// A CreditCount, or a LinkSequence: the last good frame, or for an INIT the next.
  std::uint32_t value = 0;

  explicit operator bool() const { return kind != Kind::none; }
};

/// The content of a CC_Update (Ultra Ethernet 5.2.6.2): a count for each channel. Its layout here is assumed.
using CreditsConsumed = std::array<CreditCount, kChannels>;

/// Fills a frame of kShortestFrame_B bytes.
void build_credit_frame(const CreditsConsumed& consumed, Bytes frame);
std::optional<CreditsConsumed> parse_credit_frame(ConstBytes frame);

}  // namespace nicsim::proto
