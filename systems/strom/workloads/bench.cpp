#include "systems/strom/workloads/bench.h"

#include <fmt/format.h>

namespace nicsim::strom {

Bench::End& Bench::open(software::Host& host, std::uint64_t region_B, std::uint32_t receives) {
  End& end = ends.at(host.node);
  end.buffer = &host.memory.allocate(region_B + sim::kPage_B);
  host.memory.warm(*end.buffer);
  end.region = host.device.register_part(*end.buffer, {0, region_B});
  end.cq = &host.device.create_cq(std::max(receives, 2 * RpcClient::kMostCalls));
  verbs::QpInit init = RpcClient::qp_init(end.cq);
  init.receive_depth = receives;
  end.qp = &host.device.create_qp(init);
  if (host.node == 0) {
    client.emplace(host, *end.qp);
    line_time = sim::Clock(host.machine.port.rate.byte_rate()).time_of({plan.size_B});
  }
  return end;
}

void Bench::connect(software::Host& host) {
  verbs::QueuePair& qp = *ends.at(host.node).qp;
  verbs::QpAttributes attributes = qp.attributes();
  attributes.mtu_B = plan.mtu_B;
  attributes.timeout = plan.timeout;
  // The shortest wait, 10 us, for a slot that has no room for a call.
  attributes.min_rnr_timer = 1;
  qp.connect(ends.at(1 - host.node).qp->endpoint(), attributes);
}

// A call returns when its writes have left the NIC. The completion of a register read cannot pass them.
void Bench::flush(software::Host& host) {
  static_cast<void>(host.device.driver().engine.read(proto::nic_registers::kIdentity));
}

void Bench::require_success(std::uint64_t call, const RpcClient::Return& found) const {
  if (found.status != 0) {
    throw sim::RunError(fmt::format("call {} failed: {}", call, plan.describe_status(found.status)));
  }
}

sim::Time Bench::host_time(std::uint64_t length_B) const {
  return sim::Clock(plan.host_rate.byte_rate()).time_of({static_cast<std::int64_t>(length_B)});
}

void Bench::read_remote(sim::VirtualAddress address, std::uint32_t length_B) const {
  ends[0].qp->post_send({.operation = verbs::Operation::read,
                         .segments = {ends[0].region.segment(0, length_B)},
                         .remote_address = address,
                         .remote_key = ends[1].region.key});
  ends[0].cq->wait_for_success();
}

void Bench::measure_latency(software::Host& host, const std::function<void(std::uint64_t)>& fetch,
                            const std::function<void(std::uint64_t)>& check) {
  limit.start(host.machine.scope);
  std::vector<sim::Time> samples;
  while (samples.size() < plan.iterations) {
    ends[0].buffer->clear(0, plan.size_B);
    const sim::Time start = host.cpu.now();
    fetch(samples.size());
    check(samples.size());
    samples.push_back(host.cpu.now() - start);
  }
  std::ranges::sort(samples);
  row = {.size_B = plan.size_B, .iterations = plan.iterations, .times = report::Times::of(samples, 1)};
  limit.end(host.machine.scope, host.cpu.now());
  // Nobody waits for a writer on node1, however busy it is.
  if (!find_bottleneck() || (row.bottleneck.role == sim::Role::core && row.bottleneck.owner.index == 1)) {
    row.bottleneck =
        report::Bottleneck::round_trip({sim::Lever::host_link_latency, sim::lower("host.memory.latency", "link.delay"),
                                        plan.slot ? sim::raise("nic.slot.clock") : sim::Remedies()});
  }
}

bool Bench::is_made(std::uint64_t call, sim::Time now) {
  // A call that is posted cannot be taken back, so none is posted that the calls before it would hold past the term.
  if (term.is_set() &&
      term.is_over(std::max(now, limit.started_at() + least_call_time * static_cast<std::int64_t>(call)))) {
    calls_made = std::min(calls_made, call + 1);
  } else if (term.is_set() && call + 1 == plan.iterations) {
    throw sim::RunError(fmt::format("a run has data for {} calls, which lasted for {:.0f} us; lower --duration to less",
                                    plan.iterations, sim::to_ns(now - limit.started_at()) / 1000));
  }
  return call < calls_made;
}

bool Bench::find_bottleneck() {
  row.bottleneck = limit.result();
  // A core's own remedies are options of perftest.
  if (row.bottleneck.role == sim::Role::core) {
    row.bottleneck.remedies = {sim::raise(plan.host_rate.bps == 0 ? "--size" : "--host-rate"),
                               sim::lower("host.post_time")};
  }
  return !row.bottleneck.resource.empty();
}

}  // namespace nicsim::strom
