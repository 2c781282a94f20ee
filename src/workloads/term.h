#pragma once

#include <optional>

#include "config/remedy.h"
#include "sim/calendar.h"
#include "sim/error.h"
#include "software/cpu.h"

namespace nicsim::workloads {

/// The count of messages of a workload that a Term ends. It fits the 32 bits of a generator's register.
inline constexpr std::uint64_t kEndless = 4'000'000'000;

/// The time in which a workload begins messages, if no count ends it: that of --duration, or until the other workloads
/// of a scenario end. A Term that is neither is never over.
class Term {
 public:
  Term() = default;
  explicit Term(std::optional<sim::Time> duration, bool awaits_others = false)
      : duration_(duration), awaits_others_(awaits_others) {}

  [[nodiscard]] bool is_set() const { return duration_ || awaits_others_; }
  [[nodiscard]] bool awaits_others() const { return awaits_others_; }
  /// The end of the term, which is kNever until it is known.
  [[nodiscard]] sim::Time end() const { return end_; }
  /// Throws a RunError if the others have taken so long that they may never end.
  [[nodiscard]] bool is_over(sim::Time now) const {
    // Its traffic keeps the simulation going, so nothing else would notice that another workload is stuck.
    if (awaits_others_ && end_ == sim::kNever && now - start_ > std::chrono::seconds(1)) {
      throw sim::RunError(
          "a workload with until_others_end waits for one simulated second, and the others took longer; shorten them, "
          "or give it --duration in place of that key");
    }
    return now >= end_;
  }
  [[nodiscard]] bool waits_for_others(sim::Time now) const { return awaits_others_ && !is_over(now); }
  void sleep_to_end(software::Cpu& cpu) const {
    while (!is_over(cpu.now())) {
      cpu.sleep(end_ != sim::kNever ? end_ - cpu.now() : sim::Time(std::chrono::microseconds(1)));
    }
  }
  /// Replaces the advice to raise the count of messages, which would be refused.
  void bind_to(sim::Levers& levers) const {
    if (is_set()) {
      levers.bind(sim::Lever::messages, duration_ ? sim::raise("--duration") : sim::Remedies());
    }
  }

  /// Before each round. Until `start`, it is not over.
  void reset() { start_ = end_ = sim::kNever; }
  void start(sim::Time now) {
    start_ = now;
    if (duration_) {
      end_at(now + *duration_);
    }
  }
  void end_at(sim::Time at) {
    end_ = at;
    if (alarm != nullptr) {
      alarm->wake_at(at);
    }
  }

  /// If this is set, it is woken at the end.
  sim::Process* alarm = nullptr;

 private:
  std::optional<sim::Time> duration_;
  bool awaits_others_ = false;
  sim::Time start_ = sim::kNever, end_ = sim::kNever;
};

}  // namespace nicsim::workloads
