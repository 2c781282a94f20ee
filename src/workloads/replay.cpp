#include "workloads/replay.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/unordered/unordered_flat_set.hpp>

#include "sim/pattern.h"

namespace nicsim::workloads {
namespace {

using sim::Time;

constexpr std::array<const char*, 4> kVerbNames = {"write", "read", "send", "atomic"};

std::uint64_t salt_of(unsigned node) { return std::uint64_t{node + 1} << 48U; }

}  // namespace

/// Calls `visit(offset, expected bytes)` for each piece of a node's source that the trace moves.
template <class Visitor>
void Replay::for_each_range(unsigned from_node, const Visitor& visit) const {
  boost::unordered_flat_set<std::pair<std::uint64_t, std::uint32_t>> seen;
  std::array<std::uint8_t, sim::kPage_B> pattern{};
  for (const Request& request : trace_.requests) {
    const std::uint64_t first_B = bases_B_[request.region] + request.offset_B;
    if (source_node(request) != from_node || !seen.emplace(first_B, request.size_B).second) {
      continue;
    }
    sim::for_each_piece(first_B, request.size_B, pattern.size(), [&](std::uint32_t done_B, std::uint32_t piece_B) {
      sim::fill_pattern(salt_of(from_node), first_B + done_B, std::span(pattern).first(piece_B));
      visit(first_B + done_B, std::span(pattern).first(piece_B));
    });
  }
}

std::vector<sim::Subject> Replay::queues() const {
  std::vector<sim::Subject> subjects;
  for (const End& end : ends_) {
    std::ranges::transform(end.qps, std::back_inserter(subjects), [](const verbs::QueuePair* qp) { return qp->subject(); });
  }
  return subjects;
}

void Replay::set_up(software::Host& host) {
  if (bases_B_.empty()) {
    bases_B_.push_back(0);
    for (const std::uint64_t size_B : trace_.regions_B) {
      bases_B_.push_back(bases_B_.back() + sim::round_up<std::uint64_t>(size_B + 1, sim::kPage_B));
    }
    for (std::size_t place = 0; place < trace_.requests.size(); ++place) {
      if (const Request& request = trace_.requests[place]; request.verb == Verb::send) {
        by_qp_[request.qp].sends.push_back(place);
      }
    }
  }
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
  for_each_range(host.node,
                 [&](std::uint64_t offset_B, proto::ConstBytes bytes) { end.source.buffer->write(offset_B, bytes); });
  end.cq = &device.create_cq(trace_.qps * options_.tx_depth);
  while (end.qps.size() < trace_.qps) {
    end.qps.push_back(
        &device.create_qp({.send_cq = end.cq, .send_depth = options_.tx_depth, .receive_depth = options_.tx_depth}));
  }
}

void Replay::connect(software::Host& host) {
  for (std::uint32_t qp = 0; qp < trace_.qps; ++qp) {
    verbs::QueuePair& own = *ends_.at(host.node).qps[qp];
    own.connect(ends_.at(1 - host.node).qps[qp]->endpoint(), options_.applied_to(own.attributes()));
  }
}

void Replay::post_receive(unsigned node, std::uint32_t qp) {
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

void Replay::begin(software::Host& host, const Round& /*round*/, Threads& threads) {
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

void Replay::post_all(software::Host& host) {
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

void Replay::reap_all(software::Host& host) {
  const End& own = ends_.at(host.node);
  const auto completes_here = [&](const Request& request) {
    return request.node == host.node || request.verb == Verb::send;
  };
  for (auto left = std::ranges::count_if(trace_.requests, completes_here); left > 0; --left) {
    const proto::Completion completion = own.cq->wait_for_success();
    if (proto::is_receive(completion.operation)) {
      on_receive(host.node, completion);
      continue;
    }
    const Request& request = trace_.requests[completion.id];
    ended_ = host.cpu.now();
    latencies_[completion.id] = ended_ - (limit_.started_at() + request.at);
    --by_qp_[request.qp].in_flight;
    own.reaped->notify();
    if (++completed_ == trace_.requests.size()) {
      limit_.end(host.machine.scope, ended_, std::array<const sim::Resource*, 1>{full_queue_});
    }
  }
}

void Replay::on_receive(unsigned node, const proto::Completion& completion) {
  const Request& request = trace_.requests[completion.id];
  if (completion.length_B != request.size_B) {
    throw sim::RunError(
        fmt::format("data is missing: a SEND of {} bytes arrived with {}", request.size_B, completion.length_B));
  }
  post_receive(node, request.qp);
}

// The answer to a register read comes behind the NIC's writes.
void Replay::flush(software::Host& host) {
  ends_.at(host.node).qps.front()->query_state();
  host.memory.flush(*ends_.at(host.node).destination.buffer);
}

void Replay::check(software::Host& host) {
  std::array<std::uint8_t, sim::kPage_B> found{};
  for_each_range(1 - host.node, [&](std::uint64_t offset_B, proto::ConstBytes expected) {
    ends_.at(host.node).destination.buffer->read(offset_B, std::span(found).first(expected.size()));
    if (!std::ranges::equal(std::span(found).first(expected.size()), expected)) {
      throw sim::RunError(fmt::format("wrong data in the final buffer, at offset {}", offset_B));
    }
  });
}

void Replay::report(software::Host& /*host*/, std::vector<report::Row>& rows) {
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

}  // namespace nicsim::workloads
