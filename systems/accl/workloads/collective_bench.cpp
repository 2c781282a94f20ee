#include "systems/accl/workloads/collective_bench.h"

#include <set>

namespace nicsim::accl {
namespace {

/// What nccl-tests multiplies the algorithm bandwidth by.
double bus_factor(proto::accl::Collective collective, double ranks) {
  switch (collective) {
    using enum proto::accl::Collective;
    case sendrecv:
    case broadcast:
    case reduce:
      return 1;
    case allreduce:
      return 2 * (ranks - 1) / ranks;
    default:
      return (ranks - 1) / ranks;
  }
}

}  // namespace

void CollectiveBench::set_up(software::Host& host) {
  communicators_[host.node] = std::make_unique<software::Communicator>(host, setup_.ranks, setup_.calls);
  std::uint32_t source_B = 0;
  std::uint32_t result_B = 0;
  for (const proto::accl::Call& call : setup_.calls) {
    const proto::accl::Plan plan = communicators_[host.node]->plan(call);
    source_B = std::max(source_B, plan.source_B());
    result_B = std::max(result_B, plan.result_B());
  }
  const software::Buffer& source = host.memory.allocate(source_B, setup_.memory);
  const software::Buffer& result = host.memory.allocate(result_B, setup_.memory);
  host.memory.warm(result);
  host.memory.warm(source);
  buffers_[host.node] = {&source, &result, host.device.register_memory(source, verbs::Access::kLocalRead),
                         host.device.register_memory(result)};
}

void CollectiveBench::begin(software::Host& host, const Round& round, Threads& threads) {
  row_ = round.index;
  ++ranks_running_;
  threads.emplace_back([this, &host, iterations = round.is_warm_up ? setup_.warm_up : setup_.iterations[row_]] {
    if (limit_.started_at() == sim::kNever) {
      calls_ = iterations;
      calls_begun_ = 0;
    }
    limit_.start(host.machine.scope);
    run(host);
    if (--ranks_running_ == 0) {
      finish(host.machine.scope, host.cpu.now());
    }
  });
}

void CollectiveBench::run(software::Host& host) {
  const proto::accl::Call& call = setup_.calls[row_];
  software::Communicator& communicator = *communicators_[host.node];
  const proto::accl::Plan plan = communicator.plan(call);
  Buffers& own = buffers_[host.node];
  for (std::uint64_t done = 0; done < calls_; ++done) {
    // All ranks must know the last call before they begin it, so it is one that none has begun.
    if (calls_ == workloads::kEndless && term.is_over(host.cpu.now())) {
      calls_ = calls_begun_ + 1;
    }
    calls_begun_ = std::max(calls_begun_, done + 1);
    // With the same content as before, a call that did nothing would pass.
    const bool is_checked = done + 1 == calls_ || setup_.verify;
    if (done == 0 || is_checked) {
      CollectiveContent::fill(*own.source, plan.source_B(), host.node, ++own.edition);
    }
    communicator.call(call, own.source_region, own.result_region);
    if (plan.result_B() > 0) {
      host.memory.flush(*own.result);
    }
    if (is_checked) {
      content_.check(*own.result, call, host.node, own.edition);
    }
  }
}

void CollectiveBench::finish(const sim::Scope& scope, sim::Time now) {
  std::vector<sim::NodePair> pairs;
  for (unsigned rank = 0; rank < setup_.ranks; ++rank) {
    const std::set receivers = software::partners_in(communicators_[rank]->plan(setup_.calls[row_])).receivers;
    std::ranges::transform(receivers, std::back_inserter(pairs), [&](unsigned to) { return sim::NodePair{rank, to}; });
  }
  elapsed_ = now - limit_.started_at();
  limit_.end(scope, now, {}, pairs);
  bottleneck_ = limit_.result();
  add_own_remedies(
      std::ranges::any_of(scope.statistics().stalls, [](const auto& queue) { return queue.second.timeouts > 0; }));
}

void CollectiveBench::add_own_remedies(bool has_timed_out) {
  sim::Remedies& remedies = bottleneck_.remedies;
  const bool has_waited = bottleneck_.is_round_trip;
  const bool is_buffer =
      bottleneck_.role == sim::Role::payload_buffer && bottleneck_.depth == sim::WindowDepth::protocol;
  const proto::accl::Call& call = setup_.calls[row_];
  const proto::accl::Plan plan = communicators_.front()->plan(call);
  if (has_waited) {
    remedies = sim::lower("link.delay", "nic.collectives.call_cycles");
  }
  // A port that is crowded only now and then is not the whole cause.
  if (call.size_B > 0 && (has_waited || analysis::is_partly_idle(bottleneck_))) {
    remedies = {!plan.fills_window() ? sim::Lever::message_size
                : plan.is_eager()    ? sim::raise("nic.collectives.rx_buffer_size")
                                     : sim::raise("nic.collectives.window", "nic.collectives.segment"),
                remedies};
  }
  // The window bounds what is under way too, and may take over as soon as the buffer grows.
  if (is_buffer && plan.fills_window()) {
    remedies = {remedies, sim::raise("nic.collectives.window")};
  }
  if (has_timed_out && (has_waited || is_buffer)) {
    remedies = {setup_.uses_tcp ? sim::lower("nic.tcp.min_timeout") : sim::Lever::retry_timeout, remedies};
  }
  if (setup_.uses_tcp) {
    levers.bind_all({{sim::Lever::packet_size, sim::raise("nic.tcp.mss")}, {sim::Lever::congestion_control, {}}});
  }
}

void CollectiveBench::report(software::Host& /*host*/, std::vector<report::Row>& rows) {
  const proto::accl::Call& call = setup_.calls[row_];
  const std::uint64_t iterations = calls_;
  report::Rates rates;
  rates.add(iterations, iterations * call.size_B, elapsed_);
  const double algorithm_GBps = rates.bandwidth_Gbps / 8;
  rows.push_back({.size_B = call.size_B,
                  .iterations = iterations,
                  .rates = rates,
                  .bottleneck = bottleneck_,
                  .ratios = {{"time_us", sim::to_ns(elapsed_) / 1000 / static_cast<double>(iterations)},
                             {"algbw_GBps", algorithm_GBps},
                             {"busbw_GBps", algorithm_GBps * bus_factor(call.collective, setup_.ranks)}}});
}

}  // namespace nicsim::accl
