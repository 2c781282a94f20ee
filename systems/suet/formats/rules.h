#pragma once

#include <algorithm>
#include <cstdint>

#include "proto/wire/bytes.h"
#include "sim/pool.h"
#include "sim/spans.h"

namespace nicsim::proto::suet {

/// What both ends of every RODL connection agree on.
struct Rules {
  bool resends = true;
  /// The most packets that may lack an ACK.
  std::uint32_t window = 0;
  /// How long an ACK or a clear waits for a request to ride in, and how long one takes that does not wait.
  sim::Time ack_delay{}, reply_time{};
  sim::Time timeout{};
  std::uint32_t retries = 0;
};

/// A timer that runs while an answer is owed. Each timeout in a row doubles the next.
class Patience {
 public:
  [[nodiscard]] sim::Time deadline() const { return deadline_; }
  [[nodiscard]] bool is_lost(const Rules& rules) const { return timeouts_ > rules.retries; }

  void start(const Rules& rules, sim::Time now) { deadline_ = std::min(deadline_, now + wait(rules)); }
  void stop() { *this = {}; }
  /// If its time has come, it starts again and returns how long it had waited. Otherwise it returns zero.
  sim::Time run_out(const Rules& rules, sim::Time now) {
    if (now < deadline_) {
      return {};
    }
    const sim::Time waited = wait(rules);
    ++timeouts_;
    deadline_ = now + wait(rules);
    return waited;
  }

 private:
  [[nodiscard]] sim::Time wait(const Rules& rules) const {
    constexpr sim::Time kLongest = std::chrono::minutes(1);
    const std::int64_t factor = std::int64_t{1} << timeouts_;
    return std::min(rules.timeout, kLongest / factor) * factor;
  }

  sim::Time deadline_ = sim::kNever;
  std::uint32_t timeouts_ = 0;
};

/// The commands or responses of one packet.
struct Body {
  sim::BufferRef owner;
  ConstBytes bytes{};
  /// The bytes that the body takes of the buffer that holds it.
  std::uint32_t held_B = 0;
  /// The user's bytes in the body.
  std::uint32_t payload_B = 0;
  /// For untimed observers.
  sim::Subject subject{};
};

}  // namespace nicsim::proto::suet
