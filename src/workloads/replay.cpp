
#include <fmt/format.h>

#include <algorithm>
#include <boost/unordered/unordered_flat_set.hpp>

#include "analysis/limit_finder.h"
#include "config/catalogue.h"
#include "software/verbs/device.h"
#include "workloads/data_check.h"
#include "workloads/kinds.h"
#include "workloads/option_checks.h"

namespace nicsim::workloads {
namespace {

using sim::Time;

constexpr std::array<const char*, 4> kVerbNames = {"write", "read", "send", "atomic"};

/// Where each region begins in a buffer, and last the size of the buffer.
std::vector<std::uint64_t> bases_of_regions(const RequestTrace& trace) {
  std::vector<std::uint64_t> bases_B = {0};
  for (const std::uint64_t size_B : trace.regions_B) {
    bases_B.push_back(bases_B.back() + sim::round_up<std::uint64_t>(size_B + 1, sim::kPage_B));
  }
  return bases_B;
}

std::uint64_t salt_of(unsigned node) { return std::uint64_t{node + 1} << 48U; }

/// Each node posts its requests of a trace at their times, or as soon after as its queues have room. A
/// request's latency runs from its time in the trace to its completion.
///
/// Each region is a source and a destination on each node, and data goes from one node's source to the same
/// offset in the other's destination. Sources never change, so requests may overlap. An atomic adds 0.
class Replay final : public Workload {
 public:
  Replay(RequestTrace trace, Options options)
      : trace_(std::move(trace)), options_(std::move(options)), by_qp_(trace_.qps) {
    for (std::size_t place = 0; place < trace_.requests.size(); ++place) {
      if (const Request& request = trace_.requests[place]; request.verb == Verb::send) {
        by_qp_[request.qp].sends.push_back(place);
      }
    }
  }

  [[nodiscard]] std::vector<sim::Subject> queues() const override {
    std::vector<sim::Subject> subjects;
    for (const End& end : ends_) {
      std::ranges::transform(end.qps, std::back_inserter(subjects),
                             [](const verbs::QueuePair* qp) { return qp->subject(); });
    }
    return subjects;
  }

  void set_up(software::Host& host) override {
    End& end = ends_.at(host.node);
    verbs::Device& device = host.devices.at(options_.nics.front());
    for (Area* area : {&end.destination, &end.source}) {
      area->buffer =
          &host.memory.allocate(bases_B_.back(), options_.memory, {options_.gpu, false, options_.nics.front()});
      if (!options_.cold) {
        host.memory.warm(*area->buffer);
      }
      for (std::size_t region = 0; region < trace_.regions_B.size(); ++region) {
        area->regions.push_back(
            device.register_part(*area->buffer, {bases_B_[region], trace_.regions_B[region]},
                                 verbs::Access::kAll | (options_.on_demand ? unsigned{verbs::Access::kOnDemand} : 0U)));
      }
    }
    for_each_range(host.node, [&](std::uint64_t offset_B, std::uint32_t size_B) {
      end.source.buffer->write_pattern(offset_B, size_B, salt_of(host.node));
    });
    end.cq = &device.create_cq(trace_.qps * options_.tx_depth);
    while (end.qps.size() < trace_.qps) {
      end.qps.push_back(
          &device.create_qp({.send_cq = end.cq, .send_depth = options_.tx_depth, .receive_depth = options_.tx_depth}));
    }
  }

  void connect(software::Host& host) override {
    for (std::uint32_t qp = 0; qp < trace_.qps; ++qp) {
      verbs::QueuePair& own = *ends_.at(host.node).qps[qp];
      own.connect(ends_.at(1 - host.node).qps[qp]->endpoint(), options_.applied_to(own.attributes()));
    }
  }

  void begin(software::Host& host, const Round& /*round*/, Threads& threads) override {
    ends_.at(host.node).reaped = std::make_unique<sc_core::sc_event>();
    if (host.node == 0) {
      latencies_.resize(trace_.requests.size());
      full_queue_ = &host.machine.scope.part(fmt::format("qp{}", number(ends_[0].qps.front()->number())))
                         .window("send_queue_depth", sim::WindowDepth::send_queue, sim::Lever::send_depth);
    }
    for (std::uint32_t qp = 0; qp < trace_.qps; ++qp) {
      for (std::uint32_t i = 0; i < options_.tx_depth; ++i) {
        post_receive(host.node, qp);
      }
    }
    if (std::ranges::count(trace_.requests, host.node, &Request::node) > 0) {
      threads.emplace_back([this, &host] { post_all(host); });
    }
    threads.emplace_back([this, &host] { reap_all(host); });
  }

  // The answer to a register read comes behind the NIC's writes.
  void flush(software::Host& host) override {
    ends_.at(host.node).qps.front()->query_state();
    host.memory.flush(*ends_.at(host.node).destination.buffer);
  }

  void check(software::Host& host) override {
    for_each_range(1 - host.node, [&](std::uint64_t offset_B, std::uint32_t size_B) {
      if (!holds_pattern(*ends_.at(host.node).destination.buffer, offset_B, size_B, salt_of(1 - host.node))) {
        throw sim::RunError(fmt::format("wrong data in the final buffer, in the message at offset {}", offset_B));
      }
    });
  }

  void report(software::Host& /*host*/, std::vector<report::Row>& rows) override {
    const Time elapsed = ended_ - limit_.started_at();
    report::Bottleneck limit = limit_.result();
    if (trace_.requests.back().at > elapsed / 10 * 9) {
      analysis::blame_offered_load(limit);
    }
    const auto add_row = [&](const char* name, const auto& belongs) {
      std::vector<Time> times;
      std::uint64_t total_B = 0;
      for (std::size_t place = 0; place < latencies_.size(); ++place) {
        if (belongs(trace_.requests[place])) {
          times.push_back(latencies_[place]);
          total_B += trace_.requests[place].size_B;
        }
      }
      if (times.empty() || (times.size() == latencies_.size() && name != std::string_view("all"))) {
        return;
      }
      std::ranges::sort(times);
      rows.push_back(
          {name, total_B / times.size(), times.size(), report::Rates{}, report::Times::of(times, 1), {}, limit});
      rows.back().rates->add(times.size(), total_B, elapsed);
    };
    add_row("all", [](const Request& /*request*/) { return true; });
    for (std::size_t verb = 0; verb < kVerbNames.size(); ++verb) {
      add_row(kVerbNames.at(verb), [&](const Request& request) { return request.verb == static_cast<Verb>(verb); });
    }
  }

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

  /// Calls `visit(offset, size)` once for each range of a node's source that the trace moves.
  template <class Visitor>
  void for_each_range(unsigned from_node, const Visitor& visit) const {
    boost::unordered_flat_set<std::pair<std::uint64_t, std::uint32_t>> seen;
    for (const Request& request : trace_.requests) {
      const std::uint64_t first_B = bases_B_[request.region] + request.offset_B;
      if (source_node(request) == from_node && seen.emplace(first_B, request.size_B).second) {
        visit(first_B, request.size_B);
      }
    }
  }

  void post_receive(unsigned node, std::uint32_t qp) {
    Lane& lane = by_qp_[qp];
    if (lane.sends.empty() || trace_.requests[lane.sends.front()].node == node ||
        lane.receives_posted == lane.sends.size()) {
      return;
    }
    const std::size_t place = lane.sends[lane.receives_posted++];
    const Request& request = trace_.requests[place];
    const End& end = ends_.at(node);
    end.qps[qp]->post_receive(
        {place, {end.destination.regions[request.region].segment(request.offset_B, request.size_B)}});
  }

  void post_all(software::Host& host) {
    limit_.start(host.machine.scope);
    const End& own = ends_.at(host.node);
    const End& peer = ends_.at(1 - host.node);
    for (std::size_t place = 0; place < trace_.requests.size(); ++place) {
      const Request& request = trace_.requests[place];
      if (request.node != host.node) {
        continue;
      }
      host.cpu.sleep(std::max(Time{}, limit_.started_at() + request.at - host.cpu.now()));
      const Time wanted = host.cpu.now();
      while (by_qp_[request.qp].in_flight == options_.tx_depth) {
        host.cpu.wait_for(*own.reaped, "room in a send queue");
      }
      full_queue_->time += host.cpu.now() - wanted;
      ++by_qp_[request.qp].in_flight;
      const bool fetches = source_node(request) != host.node;
      const verbs::MemoryRegion& remote = (fetches ? peer.source : peer.destination).regions[request.region];
      own.qps[request.qp]->post_send({.id = place,
                                      .operation = kOperations.at(static_cast<std::size_t>(request.verb)),
                                      .segments = {(fetches ? own.destination : own.source)
                                                       .regions[request.region]
                                                       .segment(request.offset_B, request.size_B)},
                                      .remote_address = remote.address + request.offset_B,
                                      .remote_key = remote.key});
    }
  }

  void reap_all(software::Host& host) {
    const End& own = ends_.at(host.node);
    const auto completes_here = [&](const Request& request) {
      return request.node == host.node || request.verb == Verb::send;
    };
    for (auto left = std::ranges::count_if(trace_.requests, completes_here); left > 0; --left) {
      const proto::Completion completion = own.cq->wait_for_success();
      const Request& request = trace_.requests[completion.id];
      if (proto::is_receive(completion.operation)) {
        if (completion.length_B != request.size_B) {
          throw sim::RunError(
              fmt::format("data is missing: a SEND of {} bytes arrived with {}", request.size_B, completion.length_B));
        }
        post_receive(host.node, request.qp);
        continue;
      }
      ended_ = host.cpu.now();
      latencies_[completion.id] = ended_ - (limit_.started_at() + request.at);
      --by_qp_[request.qp].in_flight;
      own.reaped->notify();
      if (++completed_ == trace_.requests.size()) {
        limit_.end(host.machine.scope, ended_, std::array<const sim::Resource*, 1>{full_queue_});
      }
    }
  }

  RequestTrace trace_;
  Options options_;
  std::vector<std::uint64_t> bases_B_ = bases_of_regions(trace_);
  std::array<End, 2> ends_;
  std::vector<Lane> by_qp_;
  std::size_t completed_ = 0;
  sim::Resource* full_queue_ = nullptr;
  analysis::LimitFinder limit_{reach};
  sim::Time ended_{};
  std::vector<sim::Time> latencies_;  // by place in the trace
};

std::unique_ptr<Workload> make_replay(Order& order) {
  const std::string text = order.read_file("a trace", 512);
  RequestTrace trace = parse_trace(text, order.line.folder / *order.line.operand);
  Options options = read_perftest(order, {"replay", Verb::read});
  order.record.erase("size");
  options.tx_depth = order.number<std::uint32_t>(option::kTxDepth);
  options.iterations = order.note(option::kIterations, trace.requests.size());
  options.qps = order.note(option::kQps, trace.qps);
  for (const Restriction& restriction : sim::Catalogue<Restriction>::all()) {
    restriction.check_trace(order.facts, trace);
  }
  Options one = options;
  for (const RequestTrace::Request& traced : trace.requests) {
    one.workload.verb = traced.verb;
    one.sizes_B = {traced.size_B};
    fit_to_nics(order, one);
  }
  refuse_if(std::uint64_t{options.qps} * options.tx_depth > verbs::kMostCqEntries,
            "the queues would hold more than {} requests in all; lower -t", verbs::kMostCqEntries);
  const std::uint64_t buffer_B = bases_of_regions(trace).back();
  check_bar(options, 2 * sim::round_up<std::uint64_t>(buffer_B, order.facts.gpu_page_B), order.facts,
            "use smaller offsets in the trace");
  return std::make_unique<Replay>(std::move(trace), std::move(options));
}

}  // namespace

Kind replay_kind() {
  using namespace option;  // NOLINT(google-build-using-namespace)
  return {.name = "replay",
          .description = "replay FILE: the requests of a trace, each at its time",
          .options = {kMtu, kTxDepth, kOutstanding, kTimeout, kRetries, kNic, kMemory, kGpu, kOnDemand, kCold, kVerify,
                      kConnection.only("rc")},
          .make = make_replay,
          .operand = {"FILE", "write replay trace.csv"},
          .length = Kind::Length::file};
}

}  // namespace nicsim::workloads
