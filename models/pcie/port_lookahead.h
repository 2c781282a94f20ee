#pragma once

#include <algorithm>
#include <functional>
#include <span>

#include "models/pcie/config.h"
#include "models/pcie/tlp.h"
#include "sim/serialiser.h"
#include "sim/simulation.h"

namespace nicsim::pcie {

/// A port's shortcut: its process times many TLPs in one run, before or after their own instants. None of this is
/// hardware. With --no-shortcuts both horizons are the present, nothing lags, and each step takes one TLP.
///
/// The times come out the same, for three reasons:
/// 1. Every TLP and DLLP is announced some time before it is ready. So all that become ready up to the horizon are
///    known already, and with them their order on the link.
/// 2. Credits only come back, so a TLP whose credits are known to be there can go. A decision that rests on a lack of
///    credits is made only up to the credit horizon, before which no unknown UpdateFC can arrive.
/// 3. A port that lags does so by less than the link's latency, so the far end still hears of each TLP before it
///    arrives. Both ends take the lag off their horizons.
class LookaheadProcess : public sim::Process {
 public:
  /// What a port and its owner promise each other.
  struct Terms {
    /// The owner calls `Port::send` at least this long before the first TLP is ready.
    sim::Time notice;
    /// The port may time a TLP this long after it is ready, in order to time more at once.
    sim::Time max_lag{};
    /// The owner acts on the last TLP of a train, so the port lags only until that one is within the horizon.
    bool awaits_ends = false;
  };

  LookaheadProcess(const sim::Scope& scope, const Config& config, const Terms& terms, std::function<void()> body)
      : Process(scope.calendar(), std::move(body)),
        spans_(scope.spans()),
        terms_(terms),
        link_latency_(config.link_latency),
        credit_notice_(std::min(config.link_latency, config.credit_latency)) {
    add_input(terms.notice);                                           // TLPs to send
    add_input(link_latency_ + config.credit_latency - terms.max_lag);  // UpdateFCs to send
  }

  /// Only the link and its DLLPs can delay a TLP that has its credits, and no gauge watches each TLP.
  bool is_plain = true;

  void meet(const LookaheadProcess& far) {
    far_lag_ = far.terms_.max_lag;
    add_input(arrival_notice() + link_latency_);  // Acks to send
  }
  /// The owner hears of a TLP at least this long before it arrives. It is known once the port is bound.
  [[nodiscard]] sim::Time arrival_notice() const { return link_latency_ - far_lag_; }
  [[nodiscard]] sim::Time notice() const { return terms_.notice; }
  /// Lowers `Terms::notice`, if this is less. Call it before the simulation begins.
  void shorten_notice(sim::Time notice) {
    terms_.notice = std::min(terms_.notice, notice);
    add_input(notice);
  }

  [[nodiscard]] sim::Time credit_horizon(sim::Time horizon) const {
    return std::min(horizon, now() + credit_notice_ - sim::kInstant);
  }

  /// When the port must run for a train. It does not lag while an observer must hear of each TLP in time.
  [[nodiscard]] sim::Time time_to_run(const TlpTrain& train) const {
    const sim::Time ready = train.times.front();
    if (!is_plain || spans_.is_on() || !takes_shortcuts()) [[unlikely]] {
      return ready;
    }
    const sim::Time latest = ready + terms_.max_lag;
    return terms_.awaits_ends ? std::clamp(train.times.back() - terms_.notice + sim::kInstant, ready, latest) : latest;
  }
  [[nodiscard, gnu::noinline]] sim::Time time_to_run(std::span<const TrainQueue> queues) const {
    sim::Time first = sim::kNever;
    for (const TrainQueue& queue : queues) {
      first = queue.empty() ? first : std::min(first, time_to_run(queue.front()));
    }
    return first;
  }

  /// How many TLPs go in one step: those that are ready within the horizon and before any of another queue, as far as
  /// `have_credits(count)` allows. Zero means that the first lacks its credits.
  template <class HaveCredits>
  [[nodiscard]] std::uint32_t count_tlps(const Turn& turn, sim::Time horizon, const HaveCredits& have_credits) const {
    std::uint32_t count = takes_shortcuts() ? turn.queue->front().times.count_until(std::min(horizon, turn.until)) : 1;
    while (count > 0 && !have_credits(count)) {
      count /= 2;
    }
    return count;
  }

  /// Does what `Port::occupy_link` does for a plain port, in one step for all TLPs up to the next DLLP.
  /// `send_dllps(limit)` sends those that are due, and returns the time of the next.
  template <class SendDllps>
  static void occupy_link(sim::Serialiser& wire, TlpTrain& train, sim::Time start, sim::Time next_dllp,
                          const SendDllps& send_dllps) {
    const sim::Cycles bytes{train.wire_B()};
    auto [times, delay] = train.times.open();
    times.front() = start - delay;
    while (!(times = wire.occupy_until(times, delay, bytes, next_dllp)).empty()) {
      next_dllp = send_dllps(times.front() + delay);
    }
  }

 private:
  sim::SpanWriter spans_;
  Terms terms_;
  sim::Time link_latency_;
  /// The port hears of an UpdateFC at least this long before it arrives.
  sim::Time credit_notice_;
  sim::Time far_lag_{};
};

}  // namespace nicsim::pcie
