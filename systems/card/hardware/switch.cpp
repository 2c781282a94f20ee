#include "systems/card/hardware/switch.h"

#include <fmt/format.h>

#include <algorithm>

namespace nicsim::card {
namespace {

using sim::Cycles;

constexpr unsigned kPortsOfSwitch = 4;
constexpr unsigned kSwitchesOfStack = 4;
constexpr unsigned kLanes = 2;

unsigned switch_of(unsigned port_or_channel) { return port_or_channel / kPortsOfSwitch; }

}  // namespace

Switch::Switch(const sim::Scope& memory, const Config& config, std::function<Controller&(unsigned)> controller)
    : config_(config), controller_(std::move(controller)), to_channels_(config.dram.channels) {
  for (unsigned queue = 0; queue < 2 * config.dram.channels; ++queue) {
    add_queue(switch_of(queue / 2), config.outstanding);
  }
  for (unsigned lower = 0; config.crossbar && lower < switch_of(config.dram.channels - 1); ++lower) {
    for (unsigned lane = 0; lane < kLanes; ++lane) {
      for (const bool is_write : {false, true}) {
        add_link(memory.child("switch"), lower + 1, lower, lane, is_write);
        add_link(memory.child("switch"), lower, lower + 1, lane, is_write);
      }
    }
  }
}

void Switch::add_link(const sim::Scope& scope, unsigned from, unsigned to, unsigned lane, bool is_write) {
  const std::int64_t between_stacks =
      from / kSwitchesOfStack != to / kSwitchesOfStack ? config_.crossbar->stack_cycles.count : 0;
  const std::string name = fmt::format("{}_{}to{}_lane{}", is_write ? "writes" : "reads", from, to, lane);
  links_.push_back(
      {.end = &add_queue(to, std::numeric_limits<std::int64_t>::max()),
       .there = config_.crossbar->link_cycles + Cycles{between_stacks / 2},
       .back = {between_stacks - (between_stacks / 2)},
       .data_resource = &scope.rate(name, {sim::change("--ports", "--reach"), config_.dram.params.raise("clock")})});
}

Switch::Link& Switch::link_of(const Burst& burst, unsigned lower_switch) {
  const unsigned lane = burst.port % kPortsOfSwitch / (kPortsOfSwitch / kLanes);
  const unsigned pair = (2 * ((lower_switch * kLanes) + lane)) + (burst.is_write ? 1 : 0);
  return links_[(2 * pair) + (burst.channel > burst.port ? 1 : 0)];
}

Switch::Link* Switch::next_link(const Burst& burst, unsigned at_switch) {
  const unsigned goal = switch_of(burst.channel);
  return goal == at_switch ? nullptr : &link_of(burst, goal > at_switch ? at_switch : at_switch - 1);
}

void Switch::enqueue(Queue& queue, Burst& burst) {
  if (queue.bursts.empty()) {
    occupied_.push_back(&queue);
  }
  queue.bursts.push(&burst);
}

/// Asks for the output that its first burst needs. Returns when it is worth asking again.
Cycles Switch::ask(Queue& queue, Cycles now) {
  const Burst& burst = *queue.bursts.front();
  Link* link = next_link(burst, queue.at_switch);
  // A link holds a request in each of its registers too.
  const bool has_room = link != nullptr
                            ? std::ssize(link->end->bursts) < config_.crossbar->link_bursts + link->there.count
                            : controller_(burst.channel).can_accept();
  if (queue.credits == 0 || !has_room) {
    return kNoCycle;
  }
  Cycles ready = std::max(burst.arrives_at, queue.free_at);
  ready = link != nullptr ? std::max(ready, link->free_at) : ready;
  if (ready > now) {
    return ready;
  }
  Output& output = link != nullptr ? link->output : to_channels_[burst.channel];
  // The differences wrap, so the queue just after the last winner has the least.
  const auto turn = [&](const Queue& other) { return other.number - output.last_granted - 1; };
  if (output.winner == nullptr) {
    asked_.push_back(&output);
  }
  if (output.winner == nullptr || turn(queue) < turn(*output.winner)) {
    output.winner = &queue;
  }
  return now + Cycles{1};
}

void Switch::grant(Output& output, Cycles now) {
  Queue& queue = *std::exchange(output.winner, nullptr);
  output.last_granted = queue.number;
  Burst& burst = *queue.bursts.pop();
  --queue.credits;
  if (queue.bursts.empty()) {
    std::erase(occupied_, &queue);
  }
  Link* link = next_link(burst, queue.at_switch);
  if (link == nullptr) {
    queue.free_at = now + burst.request_beats();
    controller_(burst.channel).accept(burst);
    return;
  }
  // The dead cycles pass unnoticed on a link that has been idle for as long.
  const bool changes_writer = burst.is_write && std::exchange(link->last_port, burst.port) != burst.port;
  const Cycles begin = changes_writer ? std::max(now, link->free_at + config_.crossbar->dead_cycles) : now;
  queue.free_at = link->free_at = begin + burst.request_beats();
  if (burst.is_write) {
    link->data_resource->time += config_.dram.clock.time_of({link->free_at.count - now.count});
  }
  burst.arrives_at = begin + link->there;
  enqueue(*link->end, burst);
}

Cycles Switch::move_requests(Cycles now) {
  Cycles next = kNoCycle;
  for (Queue* queue : occupied_) {
    next = std::min(next, ask(*queue, now));
  }
  for (Output* output : asked_) {
    grant(*output, now);
  }
  asked_.clear();
  return next;
}

void Switch::respond(Burst& burst, Cycles now) { pass_back(burst, switch_of(burst.channel), now); }

/// The end of the response is at that switch at that time.
void Switch::pass_back(Burst& burst, unsigned at_switch, Cycles at) {
  if (at_switch == switch_of(burst.port)) {
    // The port took one cycle of the latency to accept the request.
    burst.done_at = at + Cycles{config_.latency.count - 1} + (config_.crossbar ? config_.crossbar->cycles : Cycles{});
    return;
  }
  at = at + (at_switch != switch_of(burst.channel) ? config_.crossbar->through_cycles : Cycles{});
  responses_.insert_sorted({at, &burst, at_switch}, [](const Response& a, const Response& b) { return a.at < b.at; });
}

void Switch::move_responses(Cycles now) {
  while (next_response() <= now) {
    const auto [at, burst, at_switch] = responses_.pop();
    const unsigned next_switch = burst->port > burst->channel ? at_switch + 1 : at_switch - 1;
    Link& link = link_of(*burst, std::min(at_switch, next_switch));
    link.response_ends_at = std::max(at, link.response_ends_at + burst->response_beats());
    if (!burst->is_write) {
      link.data_resource->time += config_.dram.clock.time_of(burst->beats);
    }
    pass_back(*burst, next_switch, link.response_ends_at + link.back);
  }
}

}  // namespace nicsim::card
