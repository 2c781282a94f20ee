#pragma once

#include <functional>
#include <span>

#include "config/fault.h"
#include "sim/random.h"

namespace nicsim::sim {

/// The places in the nodes at which faults can be injected.
class FaultPoints {
 public:
  /// Gets a fault before the run begins, with a stream of the seed for it. It may throw an InputError.
  using Handler = std::function<void(const Fault&, Random)>;
  struct Point {
    std::string_view action;
    unsigned node = 0;
    std::string device;
    Handler inject;
  };

  void add(Point point) { points_.push_back(std::move(point)); }
  /// Hands each fault that is not on the cables to its point. Throws an InputError for one that has none.
  void inject(std::span<const Fault> faults, std::uint64_t seed) const;

 private:
  std::vector<Point> points_;
};

}  // namespace nicsim::sim
