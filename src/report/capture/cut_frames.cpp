#include "report/capture/cut_frames.h"

#include <fmt/format.h>

#include <algorithm>

#include "proto/wire/ethernet.h"

namespace nicsim::capture {

void CutFrames::add(const CapturedFrame& frame, std::uint64_t number, bool is_short) {
  longest_B_ = std::max(longest_B_, frame.bytes.size());
  if (is_short) {
    Group& group = groups_[frame.bytes.size()];
    group = {group.frames + 1, number, group.is_marked || frame.is_snapshot};
  }
}

// A mirror may add or remove a VLAN tag after it has cut the frame.
bool CutFrames::is_cut(std::size_t length_B, const Group& group) const {
  return group.is_marked || group.frames > 1 || length_B == longest_B_ ||
         (length_B + proto::kVlanTag_B == longest_B_ && groups_.contains(longest_B_));
}

CutFrames::Verdict CutFrames::verdict() const {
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

std::string CutFrames::note(std::uint64_t frames) const {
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

}  // namespace nicsim::capture
