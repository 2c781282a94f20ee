#include "systems/centaur/hardware/shell.h"

#include "proto/device/descriptors.h"
#include "sim/fail_if.h"

namespace nicsim::centaur {

namespace reg = proto::centaur;

Shell::Queue::Queue(Shell& shell, const Config& config, unsigned first_slot)
    : ring(reg::queue_of(first_slot)),
      produced(shell.scope_, config, shell.control_, shell.process_),
      dma(shell.control_, [this, &shell](std::uint32_t /*ticket*/, const ports::HostReply& reply) {
        ports::require_success(shell.scope_, reply);
        is_fetching = false;
        entry = reply.status == ports::HostStatus::ok ? entry : nullptr;
        shell.process_.wake();
      }) {}

Shell::Shell(const Config& config, nic::Parts& parts, const sc_core::sc_module_name& name)
    : sc_module(name),
      scope_(parts.scope.child("centaur")),
      clock_(config.slot.clock),
      host_(scope_, parts.engine.add_dma()),
      lines_(scope_, config, host_, static_cast<unsigned>(config.operators.size()) + 1) {
  const std::vector<slot::NamedKernel>& operators = config.operators;
  control_.socket.bind(lines_.clients.back().socket);
  for (unsigned index = 0; index < operators.size(); ++index) {
    const std::string own = fmt::format("slot{}", index);
    Place& place =
        places_.emplace_back(own.c_str(), scope_.child(own), config, control_, index, operators[index].make, process_);
    place.port.socket.bind(lines_.clients[index].socket);
    if (index > 0) {
      place.previous = &places_[index - 1];
      place.previous->next = &place;
    }
    const auto has_operator = [&](const Queue& queue) {
      return operators[queue.slots.front()].name == operators[index].name;
    };
    const auto shared = std::ranges::find_if(queues_, has_operator);
    (shared != queues_.end() ? *shared : queues_.emplace_back(*this, config, index)).slots.push_back(index);
  }
  add_registers();
  parts.add_to_bar("CENTAUR", reg::kRange, registers_);
}

void Shell::add_registers() {
  registers_.add(reg::kEnable, [this](std::uint64_t bits) { enable((bits & 1U) != 0); });
  registers_.add(reg::kAddPage, [this](std::uint64_t address) {
    sim::fail_if(lines_.pages.size() == reg::kSharedPages || address % sim::kPage_B != 0,
                 "{}: ADD_PAGE takes 2048 addresses that are multiples of 4 KiB", scope_.path());
    lines_.pages.push_back({address});
  });
  const auto moved_B = [this](std::size_t way) {
    std::uint64_t total_B = 0;
    for (std::size_t index = 0; index < places_.size(); ++index) {
      total_B += lines_.clients[index].moved_B.at(way);
    }
    return total_B;
  };
  registers_.add_read_only(reg::kDataRead, std::bind_front(moved_B, 0U));
  registers_.add_read_only(reg::kDataWritten, std::bind_front(moved_B, 1U));
  registers_.add_read_only(reg::kControlLines, [this] { return lines_.clients.back().lines; });
  registers_.add_live(
      reg::kStuck, [this] { return is_stuck() ? 1U : 0U; },
      [this](std::uint64_t /*value*/) { watched_from_ = scope_.now(); });
}

bool Shell::is_stuck() const {
  // An index may have changed since a poll that began before a write, by software or by a slot, had ended.
  const sim::Time since = std::max(watched_from_, lines_.moved_at());
  const auto has_no_job = [since](const Queue& queue) {
    return !queue.is_fetching && queue.produced.has_no_news(since);
  };
  return !lines_.is_enabled ||
         (scope_.now() - since > clock_.time_of(slot::kHandOverCycles) && std::ranges::all_of(queues_, has_no_job) &&
          std::ranges::all_of(places_, [since](const Place& place) { return place.is_at_rest(since); }));
}

void Shell::enable(bool is_on) {
  if (std::exchange(lines_.is_enabled, is_on) && !is_on) {
    lines_.pages.clear();
    std::ranges::for_each(places_, &Place::stop);
    for (Queue& queue : queues_) {
      queue.entry.reset();
    }
  }
  process_.wake_at(clock_.edge_after(scope_.now(), {1}));
}

void Shell::reset() {
  enable(false);
  registers_.reset();
}

/// Returns false if the queue's next FThread must wait for a slot.
bool Shell::dispatch(const Queue& queue) {
  const auto job = proto::load<reg::JobEntry>(queue.entry->bytes());
  sim::fail_if(job.slot != reg::kAnySlot && std::ranges::count(queue.slots, job.slot) == 0,
               "{}: an FThread asks for slot {}, which lacks its operator", scope_.path(), job.slot);
  const auto found = std::ranges::find_if(queue.slots, [&](unsigned slot) {
    return (job.slot == reg::kAnySlot || job.slot == slot) && places_[slot].is_free();
  });
  if (found != queue.slots.end()) {
    places_[*found].start(job);
  }
  return found != queue.slots.end();
}

void Shell::run() {
  if (!lines_.is_enabled) {
    // The next user begins with empty queues.
    for (Queue& queue : queues_) {
      queue.produced.value = {};
      queue.started = 0;
    }
    return;
  }
  for (Queue& queue : queues_) {
    if (queue.entry && !queue.is_fetching && dispatch(queue)) {
      queue.entry.reset();
      ++queue.started;
    }
    if (queue.started == queue.produced.value.count) {
      queue.produced.poll(queue.ring.producer());
    } else if (!queue.entry) {
      queue.entry = scope_.buffers().take(sizeof(reg::JobEntry));
      queue.is_fetching = true;
      queue.dma.read(clock_.edge_after(scope_.now(), {1}), 0,
                     queue.ring.data() + (queue.started % reg::kQueueEntries * sizeof(reg::JobEntry)), queue.entry);
    }
  }
}

}  // namespace nicsim::centaur
