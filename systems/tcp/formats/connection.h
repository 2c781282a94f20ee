#pragma once

#include <map>

#include "systems/tcp/formats/segment.h"
#include "systems/tcp/formats/sender.h"

namespace nicsim::proto::tcp {

/// One end of a connection (RFC 9293, with the window scaling of RFC 7323). It acknowledges every segment.
class Connection {
 public:
  /// An active open, which begins by sending a SYN.
  Connection(const Settings& settings, Endpoint local, Endpoint peer, std::uint32_t first_sequence);
  /// A passive open, which begins by answering `syn`.
  Connection(const Settings& settings, const Header& syn, std::uint32_t first_sequence);

  Sender sender;

  struct Receipt {
    /// The part of the payload that was kept.
    Position at = 0;
    std::uint32_t length_B = 0;
    bool is_in_order = false;
    bool needs_reset = false;
  };
  Receipt on_segment(const Segment& segment, sim::Time now);
  /// Call it at the sender's deadline.
  void on_timeout(sim::Time now);

  struct Outgoing {
    /// The caller fills in the MAC addresses.
    Header header;
    std::optional<Sender::Piece> piece;
  };
  [[nodiscard]] bool has_segment() const;
  Outgoing take_segment(sim::Time now);

  [[nodiscard]] std::uint32_t readable_B() const { return static_cast<std::uint32_t>(expected_ - read_); }
  /// Returns where the bytes began. They keep their room until `release`.
  Position read(Bytes into);
  void release(std::uint32_t length_B);
  [[nodiscard]] bool has_fin() const { return fin_at_ == expected_; }
  [[nodiscard]] bool is_at_end() const { return fin_at_ == read_; }

  [[nodiscard]] Endpoint local() const { return local_; }
  [[nodiscard]] Endpoint peer() const { return peer_; }
  [[nodiscard]] bool is_open() const { return sender.acknowledged() > 0; }
  /// After `closed` it still answers, as in TIME-WAIT.
  [[nodiscard]] std::optional<Ending> ending() const;

 private:
  [[nodiscard]] Position to_acknowledge() const { return expected_ + (has_fin() ? 1 : 0); }
  [[nodiscard]] std::int64_t window_B() const;
  void take_syn(const Header& syn);
  void take_reset(Position at);
  Receipt take_data(Position at, const Segment& segment);

  Settings settings_;
  Endpoint local_, peer_;
  std::uint32_t first_sequence_;
  std::optional<std::uint32_t> peers_first_sequence_;
  bool scales_ = settings_.scales_window;
  unsigned shift_ = 0, peers_shift_ = 0;
  std::optional<Ending> failure_;
  /// The peer has forgotten the connection, and all it had left to do was to acknowledge our FIN.
  bool is_peer_gone_ = false;

  ByteRing received_{settings_.buffer_B};
  Position released_ = 1, read_ = 1, expected_ = 1;
  /// Where the last window that it sent began and ended.
  Position announced_at_ = 1, announced_edge_ = 1;
  std::optional<Position> fin_at_;
  /// What has come beyond a gap: the end of each run by its beginning.
  std::map<Position, Position> ahead_;
  bool owes_ack_ = false, owes_update_ = false;
  unsigned duplicates_owed_ = 0;
};

}  // namespace nicsim::proto::tcp
