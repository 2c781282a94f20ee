#pragma once

#include <optional>
#include <utility>

#include "sim/units.h"
#include "systems/tcp/formats/byte_ring.h"

namespace nicsim::proto::tcp {

struct Settings {
  std::uint32_t mss_B = 0;
  /// The size of each direction's buffer.
  std::uint32_t buffer_B = 0;
  bool scales_window = true;
  std::uint32_t initial_segments = 0;
  sim::Time least_timeout{};
  std::uint32_t retries = 0;
};

/// The sending half of a connection: NewReno (RFC 5681, 6582 and 3042), the timer of RFC 6298, and window probes.
class Sender {
 public:
  enum class Kind : std::uint8_t { fresh, fast_resend, resend, probe };

  struct Piece {
    Position at = 0;
    std::uint32_t length_B = 0;
    Kind kind = Kind::fresh;
    bool is_syn = false, is_fin = false;
    /// No pushed byte waits behind this piece.
    bool is_last = false;
  };

  explicit Sender(const Settings& settings) : settings_(settings), bytes_(settings.buffer_B) {}

  [[nodiscard]] std::uint32_t space_B() const;
  /// Returns where the bytes begin. They are not sent before `push`.
  Position write(ConstBytes bytes);
  void push(std::uint32_t length_B, sim::Time now);
  void close() { is_closed_ = true; }

  void on_syn(std::uint32_t peers_mss_B);
  /// `ack` is at most `highest()`. A bare one has no data, SYN or FIN.
  void on_ack(Position ack, std::int64_t window_B, bool is_bare, sim::Time now);
  /// Starts again from the SYN, which never left because ARP had no answer yet.
  void restart();

  [[nodiscard]] bool has_piece() const;
  Piece take_piece(sim::Time now);
  void copy(const Piece& piece, Bytes into) const { bytes_.read(piece.at, into); }

  [[nodiscard]] sim::Time deadline() const { return deadline_; }
  [[nodiscard]] sim::Time timeout() const;
  /// Call it at the deadline. False if it gives up.
  bool on_timeout(sim::Time now);
  void stop_timer() { deadline_ = sim::kNever; }

  /// The end of what has ever been sent.
  [[nodiscard]] Position highest() const { return highest_; }
  [[nodiscard]] Position acknowledged() const { return acknowledged_; }
  [[nodiscard]] bool lacks_only_ack_of_fin() const { return is_closed_ && acknowledged_ == written_; }
  [[nodiscard]] bool is_done() const { return acknowledged_ > written_; }
  /// Whether a loss or the congestion window holds the sender back.
  [[nodiscard]] bool is_congested() const;
  /// Whether its own buffer or the peer's window holds the sender back.
  [[nodiscard]] bool is_full() const;

 private:
  [[nodiscard]] std::int64_t sendable_B() const;
  [[nodiscard]] std::int64_t flight_B() const { return highest_ - acknowledged_; }
  void on_duplicate();
  void on_progress(std::int64_t acked_B);
  void measure(sim::Time round_trip);
  void set_timer(sim::Time now);

  Settings settings_;
  ByteRing bytes_;
  std::int64_t mss_B_ = settings_.mss_B;
  Position acknowledged_ = 0, next_ = 0, highest_ = 0, pushed_ = 1, written_ = 1;
  /// The end of the peer's window, which never moves back.
  Position edge_ = 0;
  bool is_closed_ = false;

  std::int64_t congestion_window_B_ = 0;
  std::int64_t threshold_B_ = settings_.buffer_B;
  std::int64_t acked_in_window_B_ = 0;
  unsigned duplicates_ = 0;
  /// Where fast recovery ends, while it lasts.
  std::optional<Position> recovery_end_;
  /// Duplicate ACKs before this may come of what a timeout has sent again.
  Position trusted_from_ = 0;
  bool owes_resend_ = false, owes_probe_ = false;

  sim::Time deadline_ = sim::kNever;
  /// The timeout doubles for each step of `backoff_` and each of `probes_`.
  unsigned backoff_ = 0, probes_ = 0, unanswered_ = 0;
  /// The end of the one segment that is being timed, and when it left.
  std::optional<std::pair<Position, sim::Time>> timed_;
  std::optional<sim::Time> round_trip_;
  sim::Time variation_{};
};

}  // namespace nicsim::proto::tcp
