#include "systems/eci/hardware/directory.h"

#include <fmt/format.h>

namespace nicsim::eci {

using sim::Time;

Directory::Slice::Slice(Directory& directory, const sim::Scope& scope, const Config& config)
    : writes(scope.rate("writes", config.params.raise("clock")), directory.clock_, kMemoryBus_B),
      reads(scope.rate("reads", config.params.raise("clock")), directory.clock_, kMemoryBus_B) {
  for (std::size_t i = 0; i < kClasses; ++i) {
    queues.emplace_back(directory.process_);
  }
}

Directory::Directory(const sim::Scope& scope, const Config& config, proto::eci::Table table, Port& port)
    : Clocked(scope, sim::Clock(config.clock)), config_(config.directory), table_(std::move(table)), port_(port) {
  for (const char* name : {"even", "odd"}) {
    slices_.emplace_back(*this, scope.part(name), config);
  }
  scope.on_failure([this](sim::Simulation::Lines& lines) { describe_stall(lines); });
}

Directory::Class Directory::class_of(Event event) {
  if (is_request(event)) {
    return event == Event::ul ? Class::unlock : is_local(event) ? Class::local : Class::request;
  }
  return event >= Event::rdda ? Class::memory : is_write_back(event) ? Class::write_back : Class::response;
}

void Directory::run() {
  while (for_memory_.ready()) {
    MessageRef message = for_memory_.pop();
    auto& access = accesses_.take(message->event == Event::rdda ? tlm::TLM_READ_COMMAND : tlm::TLM_WRITE_COMMAND,
                                  message->address.value, message->bytes());
    access.deferral.trace = message->trace;
    access.context = std::move(message);
    memory.send(access, scope_.now());
  }
  while (returning_.ready()) {
    MessageRef message = returning_.pop();
    const Time at = message->event == Event::rdda ? slice_of(message->line()).reads.send(scope_.now(), kLine_B).end
                                                  : clock_.edge_after(scope_.now(), {1});
    enqueue(at, std::move(message));
  }
  for (Slice& slice : slices_) {
    for (Queue& queue : slice.queues) {
      serve(queue);
    }
  }
}

void Directory::serve(Queue& queue) {
  while (queue.messages.ready() && process_.reached(queue.free_at)) {
    const MessageRef message = queue.messages.front();
    Time& unit_free_at = units_free_at_[scrambled(message->line()) % units_free_at_.size()];
    if (!process_.reached(unit_free_at) || !present(queue, *message, unit_free_at)) {
      return;
    }
    queue.messages.pop();
    queue.free_at = clock_.edge_after(scope_.now(), {1});
    queue.stall = Queue::Stall::none;
    if (const Class kind = class_of(*message->event); kind != Class::memory && !is_local(*message->event)) {
      port_.release(*message);
    }
    // Only this unit's work can end a stall of its lines.
    process_.wake_at(unit_free_at);
  }
}

/// False if the message stalls.
bool Directory::present(Queue& queue, Message& message, Time& unit_free_at) {
  const Line line = message.line();
  const auto found = entries_.find(line);
  const bool had_way = found != entries_.end();
  proto::eci::Entry entry = had_way ? found->second : proto::eci::Entry{};
  const proto::eci::Table::Steps steps = table_.present(entry, *message.event);
  std::uint8_t& taken = ways_taken_[scrambled(line) % ways_taken_.size()];
  if (steps.empty() || (!had_way && entry.needs_way() && taken == config_.ways)) {
    const Queue::Stall why = steps.empty() ? Queue::Stall::table : Queue::Stall::full_set;
    (steps.empty() ? stalls_ : full_sets_) += std::exchange(queue.stall, why) != why ? 1 : 0;
    return false;
  }
  taken = static_cast<std::uint8_t>(taken + (entry.needs_way() ? 1 : 0) - (had_way ? 1 : 0));
  if (entry.needs_way()) {
    entries_[line] = entry;
  } else {
    entries_.erase(line);
  }
  most_lines_.raise_to(entries_.size());
  lines_gauge_.set(scope_.now(), entries_.size());
  unit_free_at = scope_.now();
  for (const auto& step : steps) {
    sim::ensure(step.row != nullptr, "the directory met an event that the search of its table did not");
    ++transitions_;
    unit_free_at = clock_.edge_after(unit_free_at, config_.cycles);
    for (const Event action : step.row->actions) {
      act(action, step.event, message, unit_free_at);
    }
    if (step.event == Event::ul) {
      applications.finish(unit_free_at, line);
    }
  }
  busy_.time += (unit_free_at - scope_.now()) / std::ssize(units_free_at_);
  return true;
}

/// A unit has room for one line of write data, so a write moves `at` on until that has left.
void Directory::act(Event action, Event cause, const Message& message, Time& at) {
  const Line line = message.line();
  if (action == Event::ack) {
    if (const LocalRequest& request = applications.current(line); request.event == Event::lr) {
      std::copy_n(&message.data[request.address.value % kLine_B], request.data.size(), request.data.begin());
    }
    applications.finish(at, line);
  } else if (action == Event::read || action == Event::write) {
    MessageRef access = coherence_message(action == Event::read ? Event::rdda : Event::wdda, line, message.trace);
    access->length_B = kLine_B;
    access->data = message.data;
    if (action == Event::write && cause == Event::lw) {
      const LocalRequest& request = applications.current(line);
      access->address = request.address;
      access->length_B = static_cast<std::uint32_t>(request.data.size());
      access->trace = request.trace;
      std::ranges::copy(request.data, access->data.begin());
    }
    at = action == Event::write ? slice_of(line).writes.send(at, access->length_B).end : at;
    for_memory_.post(at, std::move(access));
  } else if (action != Event::wait) {
    MessageRef sent = coherence_message(action, line);
    sent->data = message.data;
    port_.send(at, std::move(sent));
  }
}

void Directory::on_memory(sim::Payload& payload, Time at) {
  sim::ensure(payload.is_response_ok(), "the memory behind the directory refused an access");
  MessageRef message = std::move(sim::PayloadPool<MessageRef>::of(payload).context);
  payload.release();
  returning_.post(clock_.edge_after(at, {1}), std::move(message));
}

void Directory::describe_stall(sim::Simulation::Lines& lines) {
  for (Slice& slice : slices_) {
    for (Queue& queue : slice.queues) {
      // While hardware runs, other stalls are normal. Pause frames can keep it running for ever.
      if (queue.stall == Queue::Stall::none || (queue.stall != Queue::Stall::full_set && !scope_.calendar().idle())) {
        continue;
      }
      const Line line = queue.messages.front()->line();
      const std::string cause =
          queue.stall == Queue::Stall::full_set
              ? fmt::format(
                    "its set is full, and the directory never evicts; raise {} or {}, or have the CPU flush lines",
                    config_.params.key("ways"), config_.params.key("sets"))
          : applications.is_locked(line)
              ? "an application holds the line's lock"
              : fmt::format("the line is in {}",
                            table_.name(entries_.contains(line) ? entries_.at(line).state : proto::eci::State::absent));
      lines.push_back(fmt::format("{} for {:#x} stalls its queue: {}", name(*queue.messages.front()->event),
                                  address_of(line).value, cause));
    }
  }
}

}  // namespace nicsim::eci
