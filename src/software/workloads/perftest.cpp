#include "software/workloads/perftest.h"

#include <algorithm>

#include "software/workloads/latency_samples.h"

namespace nicsim::workloads {
namespace {

using sim::Time;

/// Keeps every send queue full. Returns the time from the first post to the last send completion.
Time run_bandwidth(Side& side, const Options& options, bool initiates, bool receives) {
  const auto refill = [&](std::uint32_t qp) {
    for (const Side::Progress& progress = side.progress(qp); progress.posted < options.iterations;) {
      const std::uint64_t count = std::min<std::uint64_t>(options.post_list, options.iterations - progress.posted);
      if (progress.posted + count - progress.completed > options.tx_depth) {
        return;
      }
      side.post(qp, static_cast<std::uint32_t>(count));
    }
  };
  const Time start = side.host.cpu.now();
  Time end = start;
  for (std::uint32_t qp = 0; initiates && qp < options.qps; ++qp) {
    refill(qp);
  }
  for (std::uint32_t unfinished = options.qps * ((initiates ? 1U : 0U) + (receives ? 1U : 0U)); unfinished > 0;) {
    const proto::Completion completion = side.send_cq.wait_for_success();
    const Time seen = side.host.cpu.now();
    const std::uint32_t qp = side.handle(completion);
    unfinished -= completion.id + 1 == options.iterations ? 1 : 0;
    if (!proto::is_receive(completion.operation)) {
      end = seen;
      refill(qp);
    }
  }
  return end - start;
}

void send_one(Side& side) {
  side.post(0, 1);
  side.handle(side.send_cq.wait_for_success());
}

void receive_one(Side& side, Verb verb) {
  if (verb == Verb::write) {
    side.wait_for_write();
  } else if (verb == Verb::send) {
    side.handle(side.receive_cq.wait_for_success());
  }
}

report::BandwidthRow bandwidth_row(const Options& options, std::uint32_t size_B, std::span<const Time> elapsed) {
  report::BandwidthRow row;
  row.size_B = size_B;
  row.iterations = options.iterations * options.qps;
  for (const Time time : elapsed) {
    const double messages_per_ns = static_cast<double>(row.iterations) / sim::to_ns(time);
    row.bandwidth_Gbps += messages_per_ns * size_B * 8;
    row.message_rate_Mpps += messages_per_ns * 1000;
  }
  return row;
}

}  // namespace

void Perftest::run_size(Side& side, std::uint32_t size_B) {
  const software::Host& host = side.host;
  const Verb verb = options_.workload.verb;
  const bool is_client = host.node == 0;
  const bool is_latency = options_.workload.measures_latency;
  const bool is_two_way = options_.bidirectional || (is_latency && !proto::fetches(options_.operation));
  const bool initiates = is_client || is_two_way;
  const bool receives = verb == Verb::send && (!is_client || is_two_way);
  side.begin(size_B, initiates, receives);
  host.synchronise();

  const sim::Statistics& statistics = host.machine.scope.statistics();
  const sim::Statistics::Snapshot before = statistics.snapshot();
  const Time start = host.cpu.now();
  std::optional<LatencySamples> samples;
  if (!is_latency) {
    elapsed_.at(host.node) = run_bandwidth(side, options_, initiates, receives);
  } else if (is_client) {
    samples.emplace(host.machine.scope.spans(), host.cpu.now());
    for (std::uint64_t i = 0; i < options_.iterations; ++i) {
      send_one(side);
      receive_one(side, verb);
      samples->end_sample(host.cpu.now());
    }
  } else {
    for (std::uint64_t i = 0; initiates && i < options_.iterations; ++i) {
      receive_one(side, verb);
      send_one(side);
    }
  }
  host.synchronise();
  const Time last_landing = side.finish();
  if (options_.service != proto::Service::rc) {
    // Without ACKs, a completion says only that the message has left.
    elapsed_.at(host.node) = std::max(elapsed_.at(host.node), last_landing - start);
  }
  host.synchronise();

  if (samples) {
    rows_.emplace_back(samples->summarise(size_B, is_two_way ? 2 : 1));
  } else if (is_client) {
    report::BandwidthRow row = bandwidth_row(options_, size_B, std::span(elapsed_).first(is_two_way ? 2 : 1));
    row.bottleneck = statistics.bottleneck(before, std::ranges::max(elapsed_));
    rows_.emplace_back(std::move(row));
  }
}

void Perftest::run(software::Host& host) {
  Side& side = *(sides_.at(host.node) = std::make_unique<Side>(host, options_));
  host.synchronise();
  side.connect(*sides_.at(1 - host.node));
  for (const std::uint32_t size_B : options_.sizes_B) {
    run_size(side, size_B);
  }
}

}  // namespace nicsim::workloads
