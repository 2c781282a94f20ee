#pragma once

#include <array>
#include <memory>
#include <vector>

#include "analysis/limit_finder.h"
#include "report/results.h"
#include "workloads/latency_samples.h"
#include "workloads/side.h"
#include "workloads/workload.h"

namespace nicsim::workloads {

/// The workloads that are named after perftest, between one pair of nodes or many. Each thread of a client has its own
/// queues, and its own thread at the server.
class Perftest final : public Workload {
 public:
  /// Its sides take the identities from `first_identity` on, which is even.
  explicit Perftest(Options options, unsigned first_identity = 0)
      : options_(std::move(options)), first_identity_(first_identity) {
    for (auto& sides : sides_) {
      sides.resize(options_.pairs.size() * options_.threads);
    }
    ended_.resize(options_.pairs.size());
  }

  [[nodiscard]] std::size_t sizes() const override { return options_.sizes_B.size(); }
  [[nodiscard]] bool warms_up() const override { return options_.warm_up > 0; }
  [[nodiscard]] bool is_on(unsigned /*node*/) const override { return true; }
  [[nodiscard]] std::vector<sim::Subject> queues() const override;
  [[nodiscard]] sim::Remedies remedies_of_rnr_waits() const override { return sim::Lever::receive_depth; }
  void set_up(software::Host& host) override;
  void connect(software::Host& host) override;
  void begin(software::Host& host, const Round& round, Threads& threads) override;
  void wind_down(software::Host& host) override;
  void flush(software::Host& host) override;
  void check(software::Host& host) override;
  void report(software::Host& host, std::vector<report::Row>& rows) override;
  [[nodiscard]] std::optional<Unfinished> unfinished() const override;

 private:
  static constexpr unsigned kClient = 0;
  static constexpr unsigned kServer = 1;

  /// Calls `visit(side, role)` for each side that is on the host's node.
  void for_each_side(const software::Host& host, const std::function<void(Side&, unsigned)>& visit);
  [[nodiscard]] std::size_t place_of(const Side& side) const { return (side.identity - first_identity_) / 2; }
  [[nodiscard]] unsigned node_of(std::size_t place, unsigned role) const {
    const sim::NodePair& pair = options_.pairs[place / options_.threads];
    return role == kClient ? pair.from : pair.to;
  }
  [[nodiscard]] sim::Time last_end(unsigned role) const;
  [[nodiscard]] bool is_two_way() const {
    return options_.bidirectional || (options_.workload.measures_latency && !proto::fetches(options_.operation));
  }
  [[nodiscard]] bool initiates(unsigned role) const { return role == kClient || is_two_way(); }
  [[nodiscard]] bool receives(unsigned role) const {
    return proto::uses_receive(options_.operation) && initiates(1 - role);
  }
  [[nodiscard]] bool is_timed_bandwidth(const Round& round) const {
    return term.is_set() && !options_.workload.measures_latency && !round.is_warm_up;
  }
  /// Flushed QPs are of no use to another round, so before one the queues drain.
  [[nodiscard]] bool is_cut_short(const Round& round) const {
    return is_timed_bandwidth(round) && !has_next_round(round);
  }
  /// A next round would use up the receive requests that this one leaves.
  [[nodiscard]] bool has_next_round(const Round& round) const { return round.index + 1 < sizes(); }
  [[nodiscard]] report::Row row_of_count(sim::Time start) const;
  [[nodiscard]] report::Row row_of_term(sim::Time start) const;
  void add_fairness(std::span<const double> rates, report::Row& row) const;
  void count_landed();
  void run_side(Side& side, unsigned role);
  void time_round_trips(Side& side);
  void find_limit(const software::Host& host);
  void find_limit(const software::Host& host, sim::Time end);

  Options options_;
  unsigned first_identity_;
  /// By role, and then by pair and thread.
  std::array<std::vector<std::unique_ptr<Side>>, 2> sides_;
  Round round_;
  /// For each pair and role, when its last send completed.
  std::vector<std::array<sim::Time, 2>> ended_;
  analysis::LimitFinder limit_;
  std::optional<LatencySamples> samples_;
  report::Row latencies_;
  /// At the end of the term, it takes the row: what has landed for each pair, the limit and the stalls.
  std::optional<sim::Process> counter_;
  std::vector<DataCheck::Landed> landed_;
};

}  // namespace nicsim::workloads
