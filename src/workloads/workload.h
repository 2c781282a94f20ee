#pragma once

#include <functional>
#include <vector>

#include "report/results.h"
#include "sim/serialiser.h"
#include "software/host.h"
#include "workloads/term.h"

namespace nicsim::workloads {

/// Traffic, in the steps that let several workloads run at once. Each step is called on every node, and
/// the nodes meet between two steps.
class Workload {
 public:
  using Threads = std::vector<software::Cpu::Thread>;

  struct Round {
    /// The place of this round among the workload's message sizes.
    std::size_t index = 0;
    bool is_warm_up = false;
    /// Nothing else runs, so the loads of the whole round are its own.
    bool is_alone = true;
  };

  virtual ~Workload() = default;

  /// The Mix runs it in each round but a warm-up. A workload that ignores it must refuse --duration.
  Term term;
  /// Beside other workloads: the middle of each latency sample of the round.
  std::vector<sim::Time> sampled_at;
  /// Set by the Mix. A workload whose row ends before its threads do calls it at that instant.
  std::function<void()> end_row;

  [[nodiscard]] virtual std::size_t sizes() const { return 1; }
  [[nodiscard]] virtual bool warms_up() const { return false; }
  /// Whether it uses this node. No step is called on a node that it does not use.
  [[nodiscard]] virtual bool is_on(unsigned node) const { return node < 2; }

  /// The queues whose timeouts and RNR waits are its own. If it names none, it gets those that no workload names.
  [[nodiscard]] virtual std::vector<sim::Subject> queues() const { return {}; }

  /// The option that gives its receivers more requests, if it has one.
  [[nodiscard]] virtual std::string_view receive_depth_option() const { return {}; }

  virtual void set_up(software::Host& /*host*/) {}
  virtual void connect(software::Host& /*host*/) {}
  /// Adds what this node runs in the round.
  virtual void begin(software::Host& host, const Round& round, Threads& threads) = 0;
  /// Its traffic is over. The last of its threads calls this, on whichever node that is.
  virtual void wind_down(software::Host& /*host*/) {}
  /// Waits for the data that is still on its way, after all threads have ended.
  virtual void flush(software::Host& /*host*/) {}
  virtual void check(software::Host& /*host*/) {}
  /// Adds the rows of the round. It is called on node0 alone, and not after a warm-up.
  virtual void report(software::Host& host, std::vector<report::Row>& rows) = 0;

  /// A round that is being measured.
  struct Unfinished {
    report::Row row;
    /// The share of the round that is done, from 0 to 1.
    double share_done = 0;
    /// Wrong data that has landed, if any.
    std::string problem{};
  };
  /// What has landed so far, if the workload can tell. It may be asked at any instant, and changes nothing.
  [[nodiscard]] virtual std::optional<Unfinished> unfinished() const { return std::nullopt; }

 protected:
  void note_sample(sim::Interval sample, const Round& round) {
    if (!round.is_alone) {
      sampled_at.push_back(sample.begin + ((sample.end - sample.begin) / 2));
    }
  }
};

/// Finds what limited a workload between its first thread's start and its end.
class LimitFinder {
 public:
  /// The first call after `result` counts.
  void start(const sim::Scope& scope) {
    if (start_ == sim::kNever) {
      start_ = scope.now();
      before_ = scope.statistics().snapshot();
      found_.reset();
    }
  }

  [[nodiscard]] sim::Time started_at() const { return start_; }

  void end(const sim::Scope& scope, sim::Time at, std::span<const sim::Load* const> own_queues = {},
           std::span<const sim::NodePair> pairs = kBothWays) {
    const sim::Statistics& statistics = scope.statistics();
    found_ = statistics.bottleneck_between ? statistics.bottleneck_between(before_, at - start_, own_queues, pairs)
                                           : statistics.bottleneck(before_, at - start_, own_queues);
  }

  /// Seeks a limit that `end` has found in a line among the other resources instead.
  void look_past_lines(const sim::Scope& scope, std::span<const sim::Load* const> own_queues) {
    if (found_->resource.ends_with("line")) {
      found_ = scope.statistics().bottleneck(before_, scope.now() - start_, own_queues,
                                             [](const sim::Load& load) { return !load.name.ends_with("line"); });
    }
  }

  /// The same for a limit in a core.
  void look_past_cores(const sim::Scope& scope, std::span<const sim::Load* const> own_queues) {
    if (found_->name.ends_with(".cpu")) {
      found_ = scope.statistics().bottleneck(before_, scope.now() - start_, own_queues,
                                             [](const sim::Load& load) { return !load.is_core; });
    }
  }

  sim::Bottleneck result() {
    start_ = sim::kNever;
    return found_.value_or(sim::Bottleneck{});
  }

  /// The same for traffic that comes at the pace of its source, unless something holds it back.
  sim::Bottleneck paced_result() {
    sim::Bottleneck found = result();
    if (found.resource.empty()) {
      found.name = "source";
      found.relief = {"--rate"};
    }
    return found;
  }

 private:
  static constexpr std::array<sim::NodePair, 2> kBothWays = {{{0, 1}, {1, 0}}};

  sim::Time start_ = sim::kNever;
  sim::Statistics::Snapshot before_;
  std::optional<sim::Bottleneck> found_;
};

}  // namespace nicsim::workloads
