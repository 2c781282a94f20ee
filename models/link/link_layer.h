#pragma once

#include <memory>
#include <optional>

#include "models/link/credits.h"
#include "models/link/retry.h"

namespace nicsim::link {

/// LLR and CBFC, whichever are on, as a MAC or a switch port uses them. Pause frames go past it.
///
/// A frame's credits count once: it is charged when it first leaves and counted in when LLR takes it, and the
/// CC_Update that settles the difference goes through LLR too.
class LinkLayer {
 public:
  /// Nothing, if the link has neither.
  static std::unique_ptr<LinkLayer> make(const sim::Scope& scope, const Config& config, const LineEnd& line) {
    return config.has_link_layer() ? std::make_unique<LinkLayer>(scope, config, line) : nullptr;
  }
  LinkLayer(const sim::Scope& scope, const Config& config, const LineEnd& line);

  std::optional<Retry> retry;
  std::optional<Credits> credits;

  /// A replay or a CC_Update. They go before new frames.
  bool has_own_frame();
  ports::Frame take_own_frame();

  [[nodiscard]] bool has_credits(unsigned priority, const ports::Frame& frame) const {
    return !credits || credits->cover(priority, frame.buffer->size());
  }
  bool has_room(const ports::Frame& frame) { return !retry || retry->has_room(frame.buffer->size()); }
  /// A new frame, which has both, leaves now.
  void send(unsigned priority, ports::Frame& frame);

  void receive(proto::OrderedSet set);

  enum class Verdict : std::uint8_t {
    /// Its credits are in use until `free`.
    taken,
    /// It was the next frame, or had no number.
    damaged,
    out_of_sequence,
    /// It was a CC_Update.
    absorbed
  };
  /// Its FCS is known at `checked_at`.
  Verdict receive(unsigned priority, ports::Frame& frame, sim::Time checked_at);
  void free(unsigned priority, std::uint32_t frame_B) {
    if (credits) {
      credits->free(priority, frame_B);
    }
  }
};

}  // namespace nicsim::link
