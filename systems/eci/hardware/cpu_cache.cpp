#include "systems/eci/hardware/cpu_cache.h"

#include <fmt/format.h>

#include "systems/eci/formats/home_map.h"

namespace nicsim::eci {

using proto::eci::line_of;
using software::LineAccess;

CpuCache::CpuCache(const sim::Scope& scope, const Config& config, const sim::Clock& clock, Port& port)
    : Clocked(scope, clock), config_(config), port_(port) {
  scope.on_stall([this](sim::Simulation::Lines& lines) {
    std::vector<std::uint64_t> missing;
    for (const auto& [index, set] : sets_) {
      for (const Way& way : set) {
        if (way.protocol.awaits_grant()) {
          missing.push_back(address_of(way.line).value);
        }
      }
    }
    if (!missing.empty()) {
      lines.push_back(fmt::format("{} lines await the directory's grant, the lowest at {:#x}", missing.size(),
                                  std::ranges::min(missing)));
    }
  });
}

void CpuCache::run() {
  while (messages_.ready()) {
    const MessageRef message = messages_.pop();
    port_.release(*message);
    take(*message);
  }
  while (requests_.ready()) {
    const ports::CacheRequest request = requests_.pop();
    if (!proto::eci::kFpgaHome.contains(request.address.value) ||
        (request.address.value % kLine_B) + request.data.size() > kLine_B) {
      cores.reply(scope_.now(), {request.tag, false});
    } else if (!serve(request)) {
      blocked_.push_back(request);
    }
  }
}

/// Returns false if the request must wait.
bool CpuCache::serve(const ports::CacheRequest& request) {
  Way* way = find(line_of(request.address));
  const proto::eci::CpuLine state = way != nullptr ? way->protocol : proto::eci::CpuLine{};
  if (request.access == LineAccess::await_loss) {
    state.may_read() ? watching_.push_back(request) : cores.reply(scope_.now(), {request.tag});
    return true;
  }
  const bool is_access = request.access <= LineAccess::prefetch;
  if (is_access && (request.access == LineAccess::load ? state.may_read() : state.may_write())) {
    ++hits_;
    use(*way, request);
    return true;
  }
  if (state.awaits_grant()) {
    return false;
  }
  if (is_access) {
    return miss(request, way);
  }
  if (request.access == LineAccess::flush ? state.may_read() : state.may_write()) {
    send_up(*way, request.access == LineAccess::flush ? way->protocol.evict() : way->protocol.downgrade(),
            config_.cache.cycles);
  }
  cores.reply(scope_.now(), {request.tag});
  return true;
}

bool CpuCache::miss(const ports::CacheRequest& request, Way* way) {
  const Line line = line_of(request.address);
  if (free_ids(line) == 0) {
    return false;
  }
  Set& set = set_of(line);
  if (way == nullptr && set.size() == ways_) {
    Way& victim = *std::ranges::min_element(
        set, {}, [](const Way& other) { return std::pair(other.protocol.awaits_grant(), other.last_use); });
    if (victim.protocol.awaits_grant()) {
      return false;
    }
    ++victims_;
    send_up(victim, victim.protocol.evict(), config_.cache.cycles);
  }
  Way& taken = way != nullptr ? *way : set.emplace_back(Way{line});
  --free_ids(line);
  ++misses_;
  taken.miss = request;
  send_up(taken, taken.protocol.request(request.access != LineAccess::load), config_.cache.cycles, request.trace);
  return true;
}

void CpuCache::use(Way& way, const ports::CacheRequest& request) {
  const auto part = std::span(way.data).subspan(request.address.value % kLine_B, request.data.size());
  if (request.access == LineAccess::load) {
    std::ranges::copy(part, request.data.begin());
  } else if (request.access == LineAccess::store) {
    std::ranges::copy(request.data, part.begin());
    way.protocol.store();
  }
  way.last_use = ++uses_;
  cores.reply(scope_.now(), {request.tag});
}

void CpuCache::take(const Message& message) {
  const Event event = message.event.value_or(Event::ack);
  Way* found = find(message.line());
  Way absent{message.line()};
  Way& way = found != nullptr ? *found : absent;
  sim::ensure(way.protocol.accepts(event), "the directory sent what the CPU cannot take");
  if (is_forward(event)) {
    const Event answer = way.protocol.answer(event);
    ++forwards_;
    crossings_ += answer == Event::a11 || answer == Event::a22 ? 1 : 0;
    send_up(way, answer, {1});
    return;
  }
  way.protocol.take_grant(event);
  way.data = grants_data(event) ? message.data : way.data;
  ++free_ids(way.line);
  use(way, way.miss);
  if (const std::optional victim = way.protocol.pay_victim()) {
    send_up(way, *victim, {1});
  }
  for (const ports::CacheRequest& request : std::exchange(blocked_, {})) {
    if (!serve(request)) {
      blocked_.push_back(request);
    }
  }
}

/// Sends what the line's state machine has asked for. If the line is gone, so is `way` afterwards.
void CpuCache::send_up(Way& way, Event event, sim::Cycles delay, sim::Trace trace) {
  const Line line = way.line;
  MessageRef message = coherence_message(event, line, trace);
  if (is_write_back(event)) {
    message->data = way.data;
  }
  port_.send(clock_.edge_after(scope_.now(), delay), std::move(message));
  if (way.protocol.may_read()) {
    return;
  }
  if (!way.protocol.awaits_grant()) {
    std::erase_if(set_of(line), [line](const Way& other) { return other.line == line; });
  }
  std::erase_if(watching_, [&](const ports::CacheRequest& request) {
    const bool is_lost = line_of(request.address) == line;
    if (is_lost) {
      cores.reply(scope_.now(), {request.tag});
    }
    return is_lost;
  });
}

}  // namespace nicsim::eci
