#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "proto/wire/ethernet.h"
#include "report/capture/pcap_reader.h"

namespace nicsim::capture {

/// Tells the RoCEv2 frames that the capture cut from those that were sent too short. A file marks the frames that
/// its snapshot length cut. A mirror port leaves no mark, but it cuts all long frames to one length.
class CutFrames {
 public:
  /// Takes every RoCEv2 frame. `is_short` says that it ends before its UDP length does.
  void add(const CapturedFrame& frame, std::uint64_t number, bool is_short) {
    longest_B_ = std::max(longest_B_, frame.bytes.size());
    if (is_short) {
      Group& group = groups_[frame.bytes.size()];
      group = {group.frames + 1, number, group.is_marked || frame.is_snapshot};
    }
  }

  struct Verdict {
    /// The numbers of the short frames that no cut explains.
    std::vector<std::uint64_t> runts;
    std::uint64_t cut_frames = 0;
    std::vector<std::size_t> cut_lengths_B;
  };

  [[nodiscard]] Verdict verdict() const {
    Verdict found;
    for (const auto& [length_B, group] : groups_) {
      if (is_cut(length_B, group)) {
        found.cut_frames += group.frames;
        found.cut_lengths_B.push_back(length_B);
      } else {
        found.runts.push_back(group.last_number);
      }
    }
    return found;
  }

  [[nodiscard]] std::size_t longest_B() const { return longest_B_; }

  /// Says where the frames were cut, if any was. The capture has `frames` in all.
  [[nodiscard]] std::string note(std::uint64_t frames) const {
    const auto [runts, cut_frames, lengths_B] = verdict();
    if (lengths_B.empty()) {
      return "";
    }
    const bool is_every_long_frame = lengths_B.front() == longest_B_;
    return fmt::format("note: {} at {} B, where a mirror port or the snapshot length cut it\n",
                       cut_frames == frames  ? "every frame ends"
                       : is_every_long_frame ? "every long frame ends"
                                             : "each of those ends",
                       lengths_B.size() <= 2 ? fmt::format("{}", fmt::join(lengths_B, " or "))
                                             : fmt::format("{} to {}", lengths_B.front(), lengths_B.back()));
  }

 private:
  struct Group {
    std::uint64_t frames = 0;
    std::uint64_t last_number = 0;
    bool is_marked = false;
  };

  // A mirror may add or remove a VLAN tag after it has cut the frame.
  [[nodiscard]] bool is_cut(std::size_t length_B, const Group& group) const {
    return group.is_marked || group.frames > 1 || length_B == longest_B_ ||
           (length_B + proto::kVlanTag_B == longest_B_ && groups_.contains(longest_B_));
  }

  /// The short frames by their length, which a UDP length bounds.
  std::map<std::size_t, Group> groups_;
  std::size_t longest_B_ = 0;
};

}  // namespace nicsim::capture
