#pragma once

#include <queue>

#include "sim/random.h"
#include "software/workloads/flow_memory.h"
#include "software/workloads/options.h"
#include "software/workloads/workload.h"

namespace nicsim::workloads {

/// Each flow is a QP that WRITEs its bytes, in messages of the options' size. Its completion time runs from its start
/// to the sender's last completion. On each node one thread posts, and one for each NIC polls.
class Flows final : public Workload {
 public:
  Flows(FlowList list, Options options, NetworkFacts network);

  [[nodiscard]] bool is_on(unsigned node) const override { return !ends_[node].flows.empty(); }
  void set_up(software::Host& host) override;
  void connect(software::Host& host) override;
  void begin(software::Host& host, const Round& round, Threads& threads) override;
  void flush(software::Host& host) override;
  void check(software::Host& host) override { ends_[host.node].memory->check(); }
  void report(software::Host& host, std::vector<report::Row>& rows) override;

 private:
  struct Progress {
    verbs::QueuePair* sender = nullptr;
    verbs::QueuePair* receiver = nullptr;
    std::uint64_t message_B = 0;
    std::uint64_t posted_B = 0;
    std::uint32_t in_flight = 0;
    sim::Time ended{};
  };

  struct AtNic {
    verbs::CompletionQueue* cq = nullptr;
    verbs::MemoryRegion source, destination;
    std::size_t unfinished = 0;
  };

  using Due = std::pair<sim::Time, std::size_t>;

  struct End {
    /// Those that begin or end here.
    std::vector<std::size_t> flows;
    std::unique_ptr<FlowMemory> memory;
    std::map<unsigned, AtNic> nics;
    /// The flows that may post, and how many have more to.
    std::priority_queue<Due, std::vector<Due>, std::greater<>> due;
    std::size_t unposted = 0;
    std::unique_ptr<sc_core::sc_event> news;
    sim::Random random{0};
  };

  [[nodiscard]] unsigned nic_of(std::size_t place) const { return options_.nics[place % options_.nics.size()]; }
  void fit_to_end(std::size_t place);
  [[nodiscard]] sim::Time active_time() const;
  [[nodiscard]] std::uint32_t depth_of(std::size_t place) const;
  [[nodiscard]] sim::Time ideal_time(std::size_t place) const;
  void make_due(std::size_t place, sim::Time now);
  void post(std::size_t place);
  void post_all(software::Host& host);
  void on_completion(software::Host& host, std::size_t place);

  FlowList list_;
  Options options_;
  NetworkFacts network_;
  std::vector<Progress> progress_;
  std::vector<End> ends_;
  std::size_t finished_ = 0;
  /// The limit is sought from the first flow's start.
  sim::Time began_ = sim::kNever;
  LimitFinder limit_;
};

}  // namespace nicsim::workloads
