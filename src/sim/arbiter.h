#pragma once

#include <cstdint>
#include <vector>

#include "sim/ring.h"

namespace nicsim::sim {

/// Grants turns in the order in which they were asked for, which is round robin among clients that
/// keep asking. Clients are small numbers, and idle ones cost nothing.
class Arbiter {
 public:
  [[nodiscard]] bool idle() const { return waiting_.empty(); }

  /// A client that is already waiting keeps its place.
  void request(std::uint32_t client) {
    if (client >= is_waiting_.size()) {
      is_waiting_.resize(client + 1);
    }
    if (is_waiting_[client] == 0) {
      is_waiting_[client] = 1;
      waiting_.push(client);
    }
  }

  /// The client that `grant` would pick.
  [[nodiscard]] std::uint32_t next() const { return waiting_.front(); }

  std::uint32_t grant() {
    is_waiting_[next()] = 0;
    return waiting_.pop();
  }

 private:
  Ring<std::uint32_t> waiting_;
  std::vector<std::uint8_t> is_waiting_;
};

}  // namespace nicsim::sim
