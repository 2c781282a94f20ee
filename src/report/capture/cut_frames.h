#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "report/capture/pcap_reader.h"

namespace nicsim::capture {

/// Tells the RoCEv2 frames that the capture cut from those that were sent too short. A file marks the frames that
/// its snapshot length cut. A mirror port leaves no mark, but it cuts all long frames to one length.
class CutFrames {
 public:
  /// Takes every RoCEv2 frame. `is_short` says that it ends before its UDP length does.
  void add(const CapturedFrame& frame, std::uint64_t number, bool is_short);

  struct Verdict {
    /// The numbers of the short frames that no cut explains.
    std::vector<std::uint64_t> runts;
    std::uint64_t cut_frames = 0;
    std::vector<std::size_t> cut_lengths_B;
  };
  [[nodiscard]] Verdict verdict() const;
  [[nodiscard]] std::size_t longest_B() const { return longest_B_; }
  /// Says where the frames were cut, if any was. The capture has `frames` in all.
  [[nodiscard]] std::string note(std::uint64_t frames) const;

 private:
  struct Group {
    std::uint64_t frames = 0;
    std::uint64_t last_number = 0;
    bool is_marked = false;
  };

  [[nodiscard]] bool is_cut(std::size_t length_B, const Group& group) const;

  /// The short frames by their length, which a UDP length bounds.
  std::map<std::size_t, Group> groups_;
  std::size_t longest_B_ = 0;
};

}  // namespace nicsim::capture
