#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "proto/wire/packet.h"

namespace nicsim::capture {

/// Follows the requests, or the READ responses, that go to one QP. A capture may miss frames and start
/// anywhere, so a rule counts as broken only between packets with consecutive PSNs.
class SequenceCheck {
 public:
  /// Returns the rule that the packet breaks, if any. `mtu_B` is the QP's path MTU, or 0 until it is known.
  /// Until then `likely_mtu_B`, if not 0, says how many PSNs a READ takes.
  std::optional<std::string> add(const proto::Packet& packet, std::uint32_t& mtu_B, std::uint32_t likely_mtu_B);

  std::uint64_t messages = 0;
  std::uint64_t gaps = 0;
  /// Packets with a PSN that had been passed: sent again, or late.
  std::uint64_t resends = 0;
  bool starts_in_mid_message = false;

 private:
  struct Previous {
    proto::Psn psn;
    proto::PacketKind kind{};
    bool is_last = false;
    /// What a WRITE has still to bring, if its first packet was seen.
    std::optional<std::uint32_t> left_B;
  };

  struct Gap {
    proto::Psn first;
    proto::Psn end;
  };

  [[nodiscard]] std::optional<proto::Psn> next_after_read(proto::Psn psn, std::uint32_t mtu_B) const;
  bool fills_gap(proto::Psn psn);
  void count(const proto::Packet& packet, std::uint32_t mtu_B);
  std::optional<std::string> check_order(const proto::Packet& packet);

  std::optional<Previous> previous_;
  std::optional<proto::Psn> newest_;
  /// Set if the newest packet was a READ request, which takes a PSN for each of its responses.
  std::optional<std::uint32_t> newest_read_B_;
  bool is_newest_read_cut_ = false;
  std::vector<Gap> open_gaps_;
};

}  // namespace nicsim::capture
