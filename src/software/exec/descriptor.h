#pragma once

#include <poll.h>

#include <deque>
#include <functional>
#include <string>

#include "software/guest/calls.h"

namespace nicsim::exec {

using sim::Time;

/// Ends a guest's call with this error number. The explanation goes to standard error.
struct Failure {
  int error = 0;
  std::string explanation{};
};

inline void require(bool holds, int error, std::string_view explanation = {}) {
  if (!holds) {
    throw Failure{error, std::string(explanation)};
  }
}

/// What stands behind a guest's file descriptor.
class Descriptor {
 public:
  struct State {
    /// The events that are pending, as `poll` gives them.
    unsigned events = 0;
    /// Counts what has happened to the descriptor; see `guest::PollEntry::edge`.
    std::uint64_t edge = 0;
    /// When the state will next change by itself.
    Time next_change = sim::kNever;
  };

  virtual ~Descriptor() = default;
  [[nodiscard]] virtual State state(Time now) const = 0;
  /// For the stall report: what a reader waits for.
  [[nodiscard]] virtual std::string awaited() const = 0;
};

class Channel final : public Descriptor {
 public:
  Channel(guest::DescriptorKind kind, std::function<void()> on_event) : kind_(kind), on_event_(std::move(on_event)) {}

  void push(const guest::Event& event) {
    events.push_back(event);
    ++pushed_;
    on_event_();
  }

  void forget(guest::Handle source) {
    std::erase_if(events, [&](const guest::Event& event) { return event.source == source; });
  }

  [[nodiscard]] State state(Time /*now*/) const override { return {events.empty() ? 0U : POLLIN, pushed_ + 1}; }

  [[nodiscard]] std::string awaited() const override {
    return kind_ == guest::DescriptorKind::completions     ? "a completion event"
           : kind_ == guest::DescriptorKind::device_events ? "an asynchronous event"
                                                           : "an rdma_cm event";
  }

  std::deque<guest::Event> events;

 private:
  guest::DescriptorKind kind_;
  std::function<void()> on_event_;
  std::uint64_t pushed_ = 0;
};

}  // namespace nicsim::exec
