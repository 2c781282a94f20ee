#include "workloads/flows.h"

#include "sim/clock.h"

namespace nicsim::workloads {

using sim::Time;

Flows::Flows(FlowList list, Options options, NetworkFacts network)
    : list_(std::move(list)),
      options_(std::move(options)),
      network_(std::move(network)),
      progress_(list_.flows.size()),
      ends_(network_.nodes) {
  std::map<std::size_t, std::size_t> indices;
  for (std::size_t place = 0; place < list_.flows.size(); ++place) {
    Flow& flow = list_.flows[place];
    const auto [found, is_new] = indices.emplace(list_.connection_of(place), connections_.size());
    if (is_new) {
      connections_.push_back({flow.from, flow.to, nic_of_connection(options_, found->first), flow.priority});
      ends_[flow.from].connections.push_back(found->second);
      ends_[flow.to].connections.push_back(found->second);
    }
    Connection& connection = connections_[progress_[place].connection = found->second];
    ends_[flow.from].flows.push_back(place);
    ++ends_[flow.from].unfinished;
    ++ends_[flow.from].nics[connection.nic].unfinished;
    flow.message_B = flow.message_B.value_or(options_.sizes_B.front());
    if (flow.stop != sim::kNever) {
      fit_to_end(flow, connection.nic);
    }
    connection.depth = static_cast<std::uint32_t>(
        std::min<std::uint64_t>(options_.tx_depth, connection.depth + sim::divide_up(flow.size_B, *flow.message_B)));
  }
}

// A flow that its end may cut short has little in flight, so that little follows that end.
void Flows::fit_to_end(Flow& flow, unsigned nic) const {
  constexpr std::uint64_t kAmpleRoom = 100;
  constexpr std::uint64_t kShortMessage_B = 32 * sim::kKiB;
  const sim::Clock line(network_.way({flow.from, flow.to}, nic).lowest_rate.byte_rate());
  const auto most_B = static_cast<std::uint64_t>(line.cycle_at(flow.stop - flow.start).count);
  flow.size_B = std::min(flow.size_B, most_B);
  if (kAmpleRoom * flow.size_B > most_B) {
    flow.message_B = std::min(*flow.message_B, kShortMessage_B);
  }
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
  end.machine = &host.machine;
  std::uint32_t entries = 1;
  for (const std::size_t index : end.connections) {
    entries += connections_[index].from == host.node ? connections_[index].depth : 0;
  }
  for (const std::size_t index : end.connections) {
    Connection& connection = connections_[index];
    verbs::Device& device = host.devices.at(connection.nic);
    AtNic& nic = end.nics[connection.nic];
    if (nic.cq == nullptr) {
      nic.cq = &device.create_cq(std::min(entries, verbs::kMostCqEntries));
      nic.source = device.register_memory(source);
      nic.destination = device.register_memory(end.memory->destination);
      nic.posted = std::make_unique<sc_core::sc_event>();
    }
    const bool sends = connection.from == host.node;
    (sends ? connection.sender : connection.receiver) =
        &device.create_qp({.send_cq = nic.cq, .send_depth = sends ? connection.depth : 1, .receive_depth = 1});
  }
}

void Flows::connect(software::Host& host) {
  for (const std::size_t index : ends_[host.node].connections) {
    Connection& connection = connections_[index];
    const auto [own, peer] = connection.from == host.node ? std::pair(connection.sender, connection.receiver)
                                                          : std::pair(connection.receiver, connection.sender);
    own->connect(peer->endpoint(), options_.applied_to(own->attributes()), connection.priority);
    connection.first_psn = connection.sender->endpoint().first_psn;
  }
}

void Flows::begin(software::Host& host, const Round& /*round*/, Threads& threads) {
  End& end = ends_[host.node];
  if (!end.flows.empty()) {
    threads.emplace_back([this, &host] { post_all(host); });
  }
  for (auto& [number, nic] : end.nics) {
    threads.emplace_back([this, &host, own = &nic] { poll_all(host, *own); });
  }
  if (host.node == list_.flows.front().from) {
    ended_ = std::make_unique<sc_core::sc_event>();
    if (options_.duration) {
      threads.emplace_back([this, &host] { await_duration(host); });
    }
  }
}

// An instant later, so that the order of two threads at one time does not matter.
void Flows::make_due(std::size_t place, Time at) {
  End& end = ends_[list_.flows[place].from];
  end.due.emplace(at + sim::kInstant, place);
  end.news->notify();
}

void Flows::post(std::size_t index) {
  Connection& connection = connections_[index];
  End& end = ends_[connection.from];
  AtNic& nic = end.nics.at(connection.nic);
  while (!connection.waiting.empty() && connection.in_flight.size() < connection.depth && !has_ended()) {
    const std::size_t place = connection.waiting.front();
    const Flow& flow = list_.flows[place];
    Progress& progress = progress_[place];
    const auto size_B = static_cast<std::uint32_t>(std::min(*flow.message_B, flow.size_B - progress.posted_B));
    const std::uint64_t offset_B =
        options_.pattern == Pattern::random
            ? end.random.below(((options_.window_B - size_B) / sim::kPage_B) + 1) * sim::kPage_B
            : 0;
    if (progress.posted_B += size_B; progress.posted_B == flow.size_B) {
      connection.waiting.pop();
    }
    connection.in_flight.push({place, offset_B, size_B});
    ++nic.in_flight;
    nic.posted->notify();
    end.memory->announce(*ends_[flow.to].memory, offset_B, size_B);
    const verbs::MemoryRegion& remote = ends_[flow.to].nics.at(connection.nic).destination;
    connection.sender->post_send({.id = index,
                                  .operation = proto::Operation::write,
                                  .segments = {nic.source.segment(offset_B, size_B)},
                                  .remote_address = remote.address + offset_B,
                                  .remote_key = remote.key});
  }
}

void Flows::post_all(software::Host& host) {
  End& end = ends_[host.node];
  began_ = std::min(began_, host.cpu.now());
  for (const std::size_t place : end.flows) {
    if (const Flow& flow = list_.flows[place]; flow.start != sim::kNever) {
      end.due.emplace(began_ + flow.start, place);
    }
  }
  while (end.unfinished > 0 && !has_ended()) {
    if (end.due.empty()) {
      host.cpu.wait_for(*end.news, "a completion or a trigger");
    } else if (const auto [at, place] = end.due.top(); at > host.cpu.now()) {
      host.cpu.sleep_unless(*end.news, at);
    } else {
      end.due.pop();
      limit_.start(host.machine.scope);
      if (!std::exchange(progress_[place].has_started, true)) {
        connections_[progress_[place].connection].waiting.push(place);
      }
      post(progress_[place].connection);
    }
  }
  // The error state stops what the duration has cut short, as a program's end would.
  for (const std::size_t index : end.connections) {
    if (const Connection& connection = connections_[index];
        connection.from == host.node && !connection.in_flight.empty()) {
      connection.sender->flush();
    }
  }
}

void Flows::poll_all(software::Host& host, AtNic& nic) {
  while (nic.unfinished > 0 && !has_ended()) {
    if (nic.in_flight == 0) {
      host.cpu.wait_for(*nic.posted, "");
      continue;
    }
    try {
      const std::uint64_t index = nic.cq->wait_for_success().id;
      if (!has_ended()) {
        --nic.in_flight;
        on_completion(host, connections_[index]);
      }
    } catch (const sim::RunError&) {
      // Requests that the duration has cut short complete as flushed.
      if (!has_ended()) {
        throw;
      }
    }
  }
}

void Flows::on_completion(software::Host& host, Connection& connection) {
  const Message message = connection.in_flight.pop();
  Flow& flow = list_.flows[message.place];
  Progress& progress = progress_[message.place];
  connection.first_psn = connection.first_psn + sim::divide_up(message.size_B, options_.mtu_B);
  connection.completed_B += message.size_B;
  progress.completed_B += message.size_B;
  ends_[flow.to].memory->expect(message.offset_B, message.size_B);
  if (progress.posted_B < flow.size_B && host.cpu.now() - began_ >= flow.stop) {
    flow.size_B = progress.posted_B;
    connection.waiting.pop();
  }
  if (!connection.waiting.empty()) {
    make_due(connection.waiting.front(), host.cpu.now());
  }
  if (progress.completed_B == flow.size_B) {
    on_finished(host, message.place);
  }
}

void Flows::on_finished(software::Host& host, std::size_t place) {
  const Time now = host.cpu.now();
  End& end = ends_[host.node];
  progress_[place].ended = now;
  --end.nics.at(connections_[progress_[place].connection].nic).unfinished;
  if (--end.unfinished == 0) {
    end.news->notify();
  }
  for (const std::size_t index : list_.flows[place].fires) {
    Trigger& trigger = list_.triggers[index];
    for (const std::size_t next : trigger.fire()) {
      list_.flows[next].start = now + trigger.delay - began_;
      make_due(next, now + trigger.delay);
    }
  }
  if (++finished_ == list_.flows.size()) {
    end_run(host);
  }
}

void Flows::await_duration(software::Host& host) {
  began_ = std::min(began_, host.cpu.now());
  host.cpu.sleep_unless(*ended_, began_ + *options_.duration);
  if (!has_ended()) {
    end_run(host);
  }
}

void Flows::end_run(software::Host& host) {
  const Time now = host.cpu.now();
  result_ = row_at(now);
  std::vector<sim::NodePair> pairs;
  for (const Connection& connection : connections_) {
    pairs.push_back({connection.from, connection.to});
    for_each_arrived(connection,
                     [&](const Message& part) { ends_[connection.to].memory->expect(part.offset_B, part.size_B); });
  }
  limit_.end(host.machine.scope, limit_.started_at() + active_time(now), {}, pairs);
  ended_->notify();
  for (End& end : ends_) {
    for (auto& [number, nic] : end.nics) {
      end.news->notify();
      nic.posted->notify();
    }
  }
}

// The last ACK can come before the last bytes land.
void Flows::flush(software::Host& host) {
  const End& end = ends_[host.node];
  const auto has_all_landed = [&] {
    std::uint64_t arrived_B = 0;
    for (const std::size_t index : end.connections) {
      if (const Connection& connection = connections_[index]; connection.to == host.node) {
        arrived_B += connection.completed_B;
        for_each_arrived(connection, [&](const Message& part) { arrived_B += part.size_B; });
      }
    }
    return end.memory->landed_B() >= arrived_B;
  };
  for (Time pause = std::chrono::microseconds(1); !has_all_landed() && pause < std::chrono::seconds(10); pause *= 2) {
    host.cpu.sleep(pause);
  }
}

}  // namespace nicsim::workloads
