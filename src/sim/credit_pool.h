#pragma once

#include <algorithm>
#include <cstdint>

#include "sim/error.h"
#include "sim/ring.h"
#include "sim/statistics.h"

namespace nicsim::sim {

/// A finite amount of something that is taken now and given back at a later, known time.
/// `Amount` needs `+=`, `-=` and `>=`, the last meaning "covers".
template <class Amount = std::int64_t>
class CreditPool {
 public:
  CreditPool(Resource& resource, Amount capacity) : resource_(resource), free_(capacity), in_the_end_(capacity) {}

  [[nodiscard]] Resource& resource() const { return resource_; }

  /// The first instant from `from` on with `amount` free, or kNever if the known returns fall short.
  /// `from` is never before the last take.
  [[nodiscard]] Time available_at(Amount amount, Time from) const {
    Amount free = free_;
    for (const Return* next = returns_.begin(); !(free >= amount); ++next) {
      if (next == returns_.end()) {
        return kNever;
      }
      free += next->amount;
      from = std::max(from, next->at);
    }
    return from;
  }

  /// Takes `amount` at `at`. The user has wanted it since `wanted`, and the time between counts as a stall.
  void take(Amount amount, Time at, Time wanted) {
    Amount free = in_the_end_;
    Return* next = returns_.end();
    if (!returns_.empty() && returns_.back().at > at) {
      free = free_;
      for (next = returns_.begin(); next->at <= at; ++next) {
        free += next->amount;
      }
    }
    returns_.drop_until(next);
    ensure(free >= amount, "credits were taken before they came back");
    free -= amount;
    free_ = free;
    in_the_end_ -= amount;
    resource_.time += at - wanted;
  }

  void give(Amount amount, Time at) {
    in_the_end_ += amount;
    if (returns_.empty() || returns_.back().at < at) {
      returns_.emplace(at, amount);
    } else if (returns_.back().at == at) {
      returns_.back().amount += amount;
    } else {
      give_out_of_order(amount, at);
    }
  }

  /// Gives `amount` back `count` times: at `time_of(0)`, `time_of(1)` and so on, which must not fall.
  template <class Times>
  void give_each(Amount amount, std::uint32_t count, const Times& time_of) {
    std::uint32_t given = 0;
    for (; given < count && !returns_.empty() && time_of(given) < returns_.back().at; ++given) {
      give(amount, time_of(given));
    }
    in_the_end_ += amount * (count - given);
    for (Return* next = returns_.extend(count - given); given < count; ++given, ++next) {
      *next = {time_of(given), amount};
    }
  }

 private:
  struct Return {
    Time at;
    Amount amount;
  };

  [[gnu::noinline]] void give_out_of_order(Amount amount, Time at) {
    returns_.insert_sorted({at, amount}, [](const Return& a, const Return& b) { return a.at < b.at; });
  }

  Resource& resource_;
  Amount free_;
  /// What is free once all the known returns have come.
  Amount in_the_end_;
  Ring<Return> returns_;
};

}  // namespace nicsim::sim
