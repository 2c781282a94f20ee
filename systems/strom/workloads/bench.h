#pragma once

#include <string>

#include "analysis/limit_finder.h"
#include "systems/strom/software/rpc_client.h"
#include "workloads/workload.h"

namespace nicsim::strom {

struct Plan {
  std::uint32_t size_B = 0;
  /// With --duration, the calls that there is data for.
  std::uint64_t iterations = 0;
  std::uint32_t mtu_B = 0;
  std::uint8_t timeout = 0;
  /// The kernel's slot. There is none if the host does the work.
  std::optional<unsigned> slot{};
  /// The rate of a core that does the work in its place.
  sim::BitRate host_rate{};
  /// What the status of a return means.
  std::function<std::string(std::uint16_t)> describe_status{};
};

/// What StRoM's workloads share: node0 and node1 each have one region, and a QP to the other.
class Bench : public workloads::Workload {
 public:
  explicit Bench(Plan its_plan) : plan(std::move(its_plan)) {}

  void connect(software::Host& host) override;
  void flush(software::Host& host) override;
  void report(software::Host& /*host*/, std::vector<report::Row>& rows) override { rows.push_back(row); }

 protected:
  struct End {
    const software::Buffer* buffer = nullptr;
    verbs::MemoryRegion region;
    verbs::CompletionQueue* cq = nullptr;
    verbs::QueuePair* qp = nullptr;
  };

  /// The buffer goes on for a page after the region.
  End& open(software::Host& host, std::uint64_t region_B, std::uint32_t receives = 1);
  /// Throws a RunError unless the kernel succeeded.
  void require_success(std::uint64_t call, const RpcClient::Return& found) const;
  /// The time of a core for that many bytes.
  [[nodiscard]] sim::Time host_time(std::uint64_t length_B) const;
  /// One READ from node1's region to the start of node0's.
  void read_remote(sim::VirtualAddress address, std::uint32_t length_B) const;
  /// Fills in `row` from the times that `fetch` takes. `check` follows each, untimed.
  void measure_latency(software::Host& host, const std::function<void(std::uint64_t)>& fetch,
                       const std::function<void(std::uint64_t)>& check);
  /// Asked just before each call. Once the term is over, the next call is the last, which a kernel may need to know.
  bool is_made(std::uint64_t call, sim::Time now);
  /// Puts what `limit` has found in `row`. False if that is no resource.
  bool find_bottleneck();

  Plan plan;
  /// The number of calls in the run. It falls to its final value before the last call is made.
  std::uint64_t calls_made = plan.iterations;
  /// What a message takes on the line, and what no call can beat. A kernel may send less than its message.
  sim::Time line_time{}, least_call_time{};
  analysis::LimitFinder limit;
  std::array<End, 2> ends;
  std::optional<RpcClient> client;
  report::Row row;
};

}  // namespace nicsim::strom
