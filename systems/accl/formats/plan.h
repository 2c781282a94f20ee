#pragma once

#include <boost/container/small_vector.hpp>
#include <cstdint>
#include <deque>
#include <optional>
#include <string_view>

// The algorithms of the collectives: what one rank does, step by step, in one call.

namespace nicsim::proto::accl {

using Rank = std::uint32_t;
using Ranks = boost::container::small_vector<Rank, 2>;

enum class Collective : std::uint8_t {
  sendrecv,
  broadcast,
  scatter,
  gather,
  reduce,
  allgather,
  reduce_scatter,
  allreduce,
  alltoall,
  barrier
};

enum class Algorithm : std::uint8_t { automatic, ring, tree, flat };
inline constexpr std::string_view kAlgorithmNames = "auto|ring|tree|flat";

bool offers(Collective collective, Algorithm algorithm);

inline constexpr std::uint32_t kLargestVector_B = 1U << 30U;

/// Every rank makes the same call.
struct Call {
  Collective collective{};
  Algorithm algorithm{};
  Rank root = 0;
  /// The size of the whole vector. Collectives that cut it up give each rank one block.
  std::uint32_t size_B = 0;
};

/// The settings of the protocol, which all ranks must share.
struct Tuning {
  std::uint32_t eager_limit_B = 0;
  /// The eager buffers for each peer, at least 4.
  std::uint32_t rx_buffers = 0;
  std::uint32_t rx_buffer_B = 0;
  /// The bytes that one rendezvous moves.
  std::uint32_t segment_B = 0;
  /// Steps that may be open at once, and at least 4.
  std::uint32_t window = 0;

  friend bool operator==(const Tuning&, const Tuning&) = default;

  /// A receiver tells of the eager buffers that it has freed when there are this many.
  [[nodiscard]] std::uint32_t credit_batch() const { return rx_buffers / 2; }
};

struct Part {
  std::uint32_t offset_B = 0;
  std::uint32_t length_B = 0;
};

/// Blocks are whole int32, and the first ones have one more if the vector does not divide evenly.
Part block_of(std::uint32_t size_B, Rank ranks, Rank rank);

/// Sums one segment from each of its inputs, and gives that to each of its outputs. The n-th step that sends from one
/// rank to another meets the n-th that receives there. No step reads what another has written.
struct Step {
  std::uint32_t length_B = 0;
  /// Offsets into the call's two buffers.
  std::optional<std::uint32_t> source_B{}, result_B{};
  Ranks from{}, to{};
  /// It waits for the end of all earlier steps.
  bool is_fence = false;

  /// A move has two operands, and a result for memory and for one peer.
  [[nodiscard]] std::uint32_t moves() const;
  /// What comes is the result as it is, so a rendezvous needs no scratch memory for it.
  [[nodiscard]] bool lands_in_place() const { return from.size() == 1 && !source_B && result_B; }
};

class Plan {
 public:
  /// The collective must offer the call's algorithm.
  Plan(const Call& call, const Tuning& tuning, Rank ranks, Rank rank);

  /// The algorithm that was chosen, which is never `automatic`.
  [[nodiscard]] Algorithm algorithm() const { return algorithm_; }
  [[nodiscard]] bool is_eager() const { return is_eager_; }
  /// A message has more segments than can be under way at once.
  [[nodiscard]] bool fills_window() const { return segments_ > (goes_round() ? lead_ : 4 * lead_); }

  /// How much of each buffer this rank uses.
  [[nodiscard]] std::uint32_t source_B() const;
  [[nodiscard]] std::uint32_t result_B() const;
  [[nodiscard]] std::uint64_t scratch_B() const;
  /// Where an input of a step lands if not in place. `step` counts those of the call.
  [[nodiscard]] std::uint64_t scratch_offset_B(std::uint64_t step, std::size_t input) const;

  /// Adds the next few steps, which may be none. False once all have been given.
  bool extend(std::deque<Step>& steps);

 private:
  using Steps = std::deque<Step>;

  [[nodiscard]] Part block(Rank rank) const { return block_of(call_.size_B, ranks_, rank); }
  [[nodiscard]] Part segment(Part whole, std::uint32_t index) const;
  [[nodiscard]] Rank after(Rank rank, Rank distance) const { return (rank + distance) % ranks_; }
  [[nodiscard]] Rank before(Rank rank, Rank distance) const { return after(rank, ranks_ - (distance % ranks_)); }
  [[nodiscard]] bool is_root() const { return rank_ == call_.root; }
  [[nodiscard]] bool goes_round() const;
  [[nodiscard]] std::uint32_t pieces() const;
  [[nodiscard]] std::uint32_t lag() const;
  [[nodiscard]] std::uint32_t rounds() const;
  void find_relatives();

  void add_shift(Steps& steps, Rank distance, Part sent, Part received) const;
  void add_exchange(Steps& steps) const;
  void add_ring(Steps& steps) const;
  [[nodiscard]] Step ring_step(Rank turn, std::uint32_t index) const;
  void add_scatter(Steps& steps) const;
  void add_gather(Steps& steps) const;
  void add_relay(Steps& steps) const;
  void add_way_up(Steps& steps, std::uint32_t piece) const;
  void add_way_down(Steps& steps, std::uint32_t piece) const;
  void add(Steps& steps, Step step) const;

  Call call_;
  Rank ranks_;
  Rank rank_;
  std::uint32_t window_;
  /// What one rank has for another: the vector, or its largest block.
  std::uint32_t message_B_;
  bool is_eager_;
  Algorithm algorithm_;
  std::uint32_t segment_B_;
  std::uint32_t segments_;
  /// Segments that go round a ring together: a quarter of what the window and the credits allow.
  std::uint32_t lead_;
  Rank gather_fan_in_;
  Rank parent_ = 0;
  Ranks children_;
  std::uint32_t round_ = 0;
};

}  // namespace nicsim::proto::accl
