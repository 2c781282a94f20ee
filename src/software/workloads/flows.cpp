#include "software/workloads/flows.h"

#include <fmt/format.h>

#include <numeric>

#include "proto/wire/packet.h"
#include "sim/clock.h"

namespace nicsim::workloads {

using sim::Time;

Flows::Flows(FlowList list, Options options, NetworkFacts network)
    : list_(std::move(list)),
      options_(std::move(options)),
      network_(std::move(network)),
      progress_(list_.flows.size()),
      ends_(network_.nodes) {
  for (std::size_t place = 0; place < list_.flows.size(); ++place) {
    ends_[list_.flows[place].from].flows.push_back(place);
    ends_[list_.flows[place].to].flows.push_back(place);
    progress_[place].message_B = options_.sizes_B.front();
    if (list_.flows[place].stop != sim::kNever) {
      fit_to_end(place);
    }
  }
}

// A flow that its end may cut short has little in flight, so that little follows that end.
void Flows::fit_to_end(std::size_t place) {
  constexpr std::uint64_t kAmpleRoom = 100;
  constexpr std::uint64_t kShortMessage_B = 32 * sim::kKiB;
  Flow& flow = list_.flows[place];
  const sim::Clock line(network_.way({flow.from, flow.to}, nic_of(place)).lowest_rate.byte_rate());
  const auto most_B = static_cast<std::uint64_t>(line.cycle_at(flow.stop - flow.start).count);
  flow.size_B = std::min(flow.size_B, most_B);
  if (kAmpleRoom * flow.size_B > most_B) {
    progress_[place].message_B = std::min(progress_[place].message_B, kShortMessage_B);
  }
}

std::uint32_t Flows::depth_of(std::size_t place) const {
  return static_cast<std::uint32_t>(std::min<std::uint64_t>(
      options_.tx_depth, sim::divide_up(list_.flows[place].size_B, progress_[place].message_B)));
}

void Flows::set_up(software::Host& host) {
  std::ranges::move(std::exchange(list_.warnings, {}), std::back_inserter(host.machine.scope.simulation().warnings));
  End& end = ends_[host.node];
  const auto allocate = [&]() -> const software::Buffer& {
    const software::Buffer& buffer = host.memory.allocate(sim::round_up<std::uint64_t>(options_.window_B, sim::kPage_B),
                                                          options_.memory, {options_.gpu});
    if (!options_.cold) {
      host.memory.warm(buffer);
    }
    return buffer;
  };
  const software::Buffer& source = allocate();
  end.memory = std::make_unique<FlowMemory>(source, allocate(), options_.verify);
  end.news = std::make_unique<sc_core::sc_event>();
  end.random = sim::Random(host.machine.seed, host.node);
  std::uint32_t entries = 1;
  for (const std::size_t place : end.flows) {
    entries += list_.flows[place].from == host.node ? depth_of(place) : 0;
  }
  for (const std::size_t place : end.flows) {
    verbs::Device& device = host.devices.at(nic_of(place));
    AtNic& nic = end.nics[nic_of(place)];
    if (nic.cq == nullptr) {
      nic = {&device.create_cq(std::min(entries, verbs::kMostCqEntries)), device.register_memory(source),
             device.register_memory(end.memory->destination)};
    }
    const bool sends = list_.flows[place].from == host.node;
    (sends ? progress_[place].sender : progress_[place].receiver) =
        &device.create_qp({.send_cq = nic.cq, .send_depth = sends ? depth_of(place) : 1, .receive_depth = 1});
    nic.unfinished += sends ? 1 : 0;
    end.unposted += sends ? 1 : 0;
  }
}

void Flows::connect(software::Host& host) {
  for (const std::size_t place : ends_[host.node].flows) {
    const Progress& qps = progress_[place];
    const auto [own, peer] = list_.flows[place].from == host.node ? std::pair(qps.sender, qps.receiver)
                                                                  : std::pair(qps.receiver, qps.sender);
    own->connect(peer->endpoint(), options_.applied_to(own->attributes()), list_.flows[place].priority);
  }
}

void Flows::begin(software::Host& host, const Round& /*round*/, Threads& threads) {
  End& end = ends_[host.node];
  if (end.unposted > 0) {
    threads.emplace_back([this, &host] { post_all(host); });
  }
  for (auto& [number, nic] : end.nics) {
    threads.emplace_back([this, &host, own = &nic] {
      while (own->unfinished > 0) {
        on_completion(host, own->cq->wait_for_success().id);
      }
    });
  }
}

// An instant later, so that the order of two threads at one time does not matter.
void Flows::make_due(std::size_t place, Time now) {
  End& end = ends_[list_.flows[place].from];
  end.due.emplace(now + sim::kInstant, place);
  end.news->notify();
}

void Flows::post(std::size_t place) {
  const Flow& flow = list_.flows[place];
  Progress& progress = progress_[place];
  End& end = ends_[flow.from];
  while (progress.posted_B < flow.size_B && progress.in_flight < depth_of(place)) {
    const auto size_B = static_cast<std::uint32_t>(std::min(progress.message_B, flow.size_B - progress.posted_B));
    const std::uint64_t offset_B =
        options_.pattern == Pattern::random
            ? end.random.below(((options_.window_B - size_B) / sim::kPage_B) + 1) * sim::kPage_B
            : 0;
    ++progress.in_flight;
    progress.posted_B += size_B;
    end.unposted -= progress.posted_B == flow.size_B ? 1 : 0;
    end.memory->announce(*ends_[flow.to].memory, offset_B, size_B);
    const verbs::MemoryRegion& remote = ends_[flow.to].nics.at(nic_of(place)).destination;
    progress.sender->post_send({.id = place,
                                .operation = proto::Operation::write,
                                .segments = {end.nics.at(nic_of(place)).source.segment(offset_B, size_B)},
                                .remote_address = remote.address + offset_B,
                                .remote_key = remote.key});
  }
}

void Flows::post_all(software::Host& host) {
  End& end = ends_[host.node];
  began_ = std::min(began_, host.cpu.now());
  for (const std::size_t place : end.flows) {
    if (const Flow& flow = list_.flows[place]; flow.from == host.node && flow.start != sim::kNever) {
      end.due.emplace(began_ + flow.start, place);
    }
  }
  while (end.unposted > 0) {
    if (end.due.empty()) {
      host.cpu.wait_for(*end.news, "a completion or a trigger");
    } else if (const auto [at, place] = end.due.top(); at > host.cpu.now()) {
      host.cpu.sleep_unless(*end.news, at);
    } else {
      end.due.pop();
      limit_.start(host.machine.scope);
      post(place);
    }
  }
}

void Flows::on_completion(software::Host& host, std::size_t place) {
  const Time now = host.cpu.now();
  Flow& flow = list_.flows[place];
  Progress& progress = progress_[place];
  --progress.in_flight;
  if (progress.posted_B < flow.size_B) {
    if (now - began_ >= flow.stop) {
      flow.size_B = progress.posted_B;
      --ends_[host.node].unposted;
    }
    make_due(place, now);
  }
  if (progress.posted_B < flow.size_B || progress.in_flight > 0) {
    return;
  }
  progress.ended = now;
  --ends_[host.node].nics.at(nic_of(place)).unfinished;
  for (const std::size_t trigger : flow.fires) {
    for (const std::size_t next : list_.triggers[trigger].fire()) {
      list_.flows[next].start = now - began_;
      make_due(next, now);
    }
  }
  if (++finished_ == list_.flows.size()) {
    std::vector<sim::NodePair> pairs;
    std::ranges::transform(list_.flows, std::back_inserter(pairs),
                           [](const Flow& one) { return sim::NodePair{one.from, one.to}; });
    limit_.end(host.machine.scope, limit_.started_at() + active_time(), {}, pairs);
  }
}

/// The time in which any flow was under way.
Time Flows::active_time() const {
  std::vector<std::pair<Time, Time>> spans;
  spans.reserve(progress_.size());
  for (std::size_t place = 0; place < progress_.size(); ++place) {
    spans.emplace_back(began_ + list_.flows[place].start, progress_[place].ended);
  }
  std::ranges::sort(spans);
  Time active{};
  Time covered{};
  for (const auto& [start, end] : spans) {
    active += std::max(end, covered) - std::max(start, covered);
    covered = std::max(end, covered);
  }
  return active;
}

// The last ACK can come before the last bytes land.
void Flows::flush(software::Host& host) {
  const FlowMemory& memory = *ends_[host.node].memory;
  for (Time pause = std::chrono::microseconds(1); !memory.has_all_landed() && pause < std::chrono::seconds(10);
       pause *= 2) {
    host.cpu.sleep(pause);
  }
}

// As in HPCC: the round trip of the empty network, and the packets' time on the slowest link.
Time Flows::ideal_time(std::size_t place) const {
  const Flow& flow = list_.flows[place];
  const NetworkFacts::Way way = network_.way({flow.from, flow.to}, nic_of(place));
  const std::uint64_t overhead_B = proto::Route().length_B() + proto::kBth_B + proto::kIcrc_B + proto::kFraming_B;
  const std::uint64_t wire_B = flow.size_B + (sim::divide_up<std::uint64_t>(flow.size_B, options_.mtu_B) * overhead_B);
  return 2 * way.delay + sim::Clock(way.lowest_rate.byte_rate()).time_of({static_cast<std::int64_t>(wire_B)});
}

void Flows::report(software::Host& /*host*/, std::vector<report::Row>& rows) {
  const Time elapsed = std::ranges::max(progress_, {}, &Progress::ended).ended - limit_.started_at();
  const Time last_start = began_ + std::ranges::max(list_.flows, {}, &Flow::start).start - limit_.started_at();
  sim::Bottleneck limit = limit_.result();
  if (limit.resource.empty() && list_.triggers.empty() && last_start > elapsed / 2) {
    limit.name = "offered_load";
    limit.relief.clear();
  }
  const auto id_of = [this](unsigned node) {
    return network_.file_ids.empty() || list_.dialect >= Dialect::htsim
               ? node
               : static_cast<unsigned>(network_.file_ids[node]);
  };
  std::vector<report::FlowTime> all;
  for (std::size_t place = 0; place < list_.flows.size(); ++place) {
    const Flow& flow = list_.flows[place];
    all.push_back({id_of(flow.from), id_of(flow.to), flow.size_B, flow.start,
                   progress_[place].ended - began_ - flow.start, ideal_time(place)});
  }
  const auto add_row = [&](const std::string& name, std::uint64_t above_B, std::uint64_t most_B) {
    std::vector<Time> times;
    std::vector<double> slowdowns;
    std::uint64_t total_B = 0;
    for (const report::FlowTime& flow : all) {
      if (flow.size_B > above_B && flow.size_B <= most_B) {
        times.push_back(flow.completion);
        slowdowns.push_back(flow.slowdown());
        total_B += flow.size_B;
      }
    }
    const std::size_t count = times.size();
    if (count == 0 || (count == all.size() && name != "all")) {
      return;
    }
    std::ranges::sort(times);
    std::ranges::sort(slowdowns);
    report::Row& row = rows.emplace_back(
        report::Row{name, total_B / count, count, report::Rates{}, report::Times::of(times, 1), {}, limit});
    row.rates->add(count, total_B, elapsed);
    row.ratios = {
        {"slowdown_typical", (slowdowns[(count - 1) / 2] + slowdowns[count / 2]) / 2},
        {"slowdown_avg", std::accumulate(slowdowns.begin(), slowdowns.end(), 0.0) / static_cast<double>(count)},
        {"slowdown_p99", slowdowns[sim::divide_up<std::size_t>(99 * count, 100) - 1]}};
  };
  add_row("all", 0, kLargestFlow_B);
  const std::size_t first = rows.size() - 1;
  limit = {limit.name, limit.resource, limit.relief};
  add_row("up to 10kB", 0, 10'000);
  add_row("up to 100kB", 10'000, 100'000);
  add_row("up to 1MB", 100'000, 1'000'000);
  add_row("above 1MB", 1'000'000, kLargestFlow_B);
  rows[first].flows = std::move(all);
}

}  // namespace nicsim::workloads
