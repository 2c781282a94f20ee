#pragma once

#include <array>

#include "analysis/limit_finder.h"
#include "workloads/options.h"
#include "workloads/workload.h"

namespace nicsim::workloads {

/// Each node posts its requests of a trace at their times, or as soon after as its queues have room. A
/// request's latency runs from its time in the trace to its completion.
///
/// Each region is a source and a destination on each node, and data goes from one node's source to the same
/// offset in the other's destination. Sources never change, so requests may overlap. An atomic adds 0.
class Replay final : public Workload {
 public:
  Replay(RequestTrace trace, Options options)
      : trace_(std::move(trace)), options_(std::move(options)), by_qp_(trace_.qps) {}

  [[nodiscard]] std::vector<sim::Subject> queues() const override;
  void set_up(software::Host& host) override;
  void connect(software::Host& host) override;
  void begin(software::Host& host, const Round& round, Threads& threads) override;
  void flush(software::Host& host) override;
  void check(software::Host& host) override;
  void report(software::Host& host, std::vector<report::Row>& rows) override;

 private:
  using Request = RequestTrace::Request;

  struct Area {
    const software::Buffer* buffer = nullptr;
    std::vector<verbs::MemoryRegion> regions;
  };

  struct End {
    verbs::CompletionQueue* cq = nullptr;
    std::vector<verbs::QueuePair*> qps;
    Area source, destination;
    std::unique_ptr<sc_core::sc_event> reaped;
  };

  struct Lane {
    std::uint32_t in_flight = 0;
    /// Its SENDs, by their place in the trace, and how many have a receive request.
    std::vector<std::size_t> sends;
    std::size_t receives_posted = 0;
  };

  /// The node whose source a request reads.
  static unsigned source_node(const Request& request) {
    return request.verb == Verb::write || request.verb == Verb::send ? request.node : 1U - request.node;
  }
  template <class Visitor>
  void for_each_range(unsigned from_node, const Visitor& visit) const;
  void post_receive(unsigned node, std::uint32_t qp);
  void post_all(software::Host& host);
  void reap_all(software::Host& host);
  void on_receive(unsigned node, const proto::Completion& completion);

  RequestTrace trace_;
  Options options_;
  /// Where each region lies in the buffers.
  std::vector<std::uint64_t> bases_B_;
  std::array<End, 2> ends_;
  std::vector<Lane> by_qp_;
  std::size_t completed_ = 0;
  sim::Resource* full_queue_ = nullptr;
  analysis::LimitFinder limit_;
  sim::Time ended_{};
  std::vector<sim::Time> latencies_;  // by place in the trace
};

}  // namespace nicsim::workloads
