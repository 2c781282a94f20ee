#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <string>

#include "proto/wire/bytes.h"

namespace nicsim::capture {

/// Counts by kind the frames of a capture that cannot be checked as RoCEv2, so that a message can say what they are.
class OtherFrames {
 public:
  enum class Kind : std::uint8_t { roce_v1, cut_short, stacked_tags, tunnelled, pause, unrelated };

  /// Counts a frame that does not parse as RoCEv2.
  void add(proto::ConstBytes frame);

  /// Calls `visit(what they are, how many)` for each kind.
  void for_each_kind(const std::function<void(std::string_view, std::uint64_t)>& visit) const;
  /// For a capture that has only these frames: why it has nothing to check, and what to do about it.
  [[nodiscard]] std::string explanation() const;

 private:
  [[nodiscard]] std::uint64_t count(Kind kind) const { return counts_.at(static_cast<std::size_t>(kind)); }

  std::array<std::uint64_t, static_cast<std::size_t>(Kind::unrelated) + 1> counts_{};
  std::size_t longest_cut_B_ = 0;
};

/// The cause and the remedy for frames that end before they show their QP. The longest has `length_B`.
std::string explain_early_cut(std::size_t length_B);

}  // namespace nicsim::capture
