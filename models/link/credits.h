#pragma once

#include "models/link/config.h"
#include "models/link/line_end.h"
#include "sim/simulation.h"

namespace nicsim::link {

/// Credit-based flow control at one end of a link (Ultra Ethernet 5.2, by way of SAI's doc/CBFC). Both ends keep
/// wrapping counts of the credits consumed and freed, so any update makes up for those that were lost.
class Credits {
 public:
  Credits(const sim::Scope& scope, const Config& config, LineEnd& line);

  /// Whether the free credits pay for this frame. If not, the transmitter is woken when more come.
  [[nodiscard]] bool cover(unsigned priority, std::uint32_t frame_B) const {
    return channels_.at(priority).in_use() + cost(priority, frame_B) <= limit_;
  }
  void consume(unsigned priority, std::uint32_t frame_B);
  void receive(proto::OrderedSet freed);
  [[nodiscard]] bool has_update() const { return has_update_; }
  ports::Frame take_update();

  /// Call these when a frame enters the receiver's buffer, and when it leaves it.
  void count_in(unsigned priority, std::uint32_t frame_B);
  void free(unsigned priority, std::uint32_t frame_B);
  void receive(const proto::CreditsConsumed& consumed);
  /// Credits that are freed in these priorities are not reported until a later call leaves the priorities out.
  void withhold(std::uint16_t priorities) { note_news(std::exchange(withheld_, priorities) & ~unsigned{priorities}); }

 private:
  struct Channel {
    // The first line counts the frames that this end sends, and the second those that it receives.
    proto::CreditCount consumed, freed_afar;
    proto::CreditCount received, freed, reported;

    /// A cable that duplicates a frame has it freed twice.
    [[nodiscard]] std::uint32_t in_use() const { return consumed < freed_afar ? 0 : consumed.since(freed_afar); }
  };

  [[nodiscard]] std::uint32_t cost(unsigned priority, std::uint32_t frame_B) const;
  void note_news(unsigned channels);
  void report(unsigned channels);
  void run();

  sim::Scope scope_;
  LineEnd& line_;
  unsigned lossless_;
  CreditConfig config_;
  std::uint64_t limit_;
  sim::Time min_spacing_, max_spacing_;
  sim::Process process_{scope_.calendar(), [this] { run(); }};

  std::array<Channel, proto::kChannels> channels_{};
  sim::Time update_at_ = sim::kNever;
  bool has_update_ = false;
  /// A bit for each channel that has freed credits to report, and for each whose reports are withheld.
  unsigned news_ = 0, withheld_ = 0;
  sim::Time next_report_at_{}, repeat_at_ = sim::kNever;
  unsigned repeats_left_ = 0;

  sim::Counter peak_B_ = scope_.peak("peak_bytes", "B", "The most credit that one priority had in use");
  sim::Counter updates_ = scope_.counter("tx_updates", "frames", "CC_Updates sent");
  sim::Counter recovered_ = scope_.counter("recovered", "credits", "Credits of lost frames that a CC_Update freed");
};

}  // namespace nicsim::link
