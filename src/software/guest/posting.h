#pragma once

#include <vector>

#include "software/guest/verbs.h"

namespace nicsim::guest {

/// Work requests as a call's tail holds them.
class Batch {
 public:
  [[nodiscard]] std::uint32_t size() const { return static_cast<std::uint32_t>(starts_.size()); }
  Work& add(const Work& work) {
    starts_.push_back(sim::round_up(bytes_.size(), alignof(Work)));
    bytes_.resize(starts_.back() + sizeof work);
    return last() = work;
  }
  Work& last() { return *reinterpret_cast<Work*>(&bytes_[starts_.back()]); }
  void attach(const void* bytes, std::size_t size_B);
  void attach_segments(const ibv_sge* segments, std::size_t count) { attach(segments, count * sizeof *segments); }

  /// Posts the batch, in as many calls as its size needs.
  template <class Request>
  Posted post(Request request) const;

 private:
  std::vector<std::byte> bytes_;
  std::vector<std::size_t> starts_;
};

struct QueuePair {
  ibv_qp_ex visible{};
  ibv_qp_init_attr made_with{};
  bool is_extended = false;
  /// The requests that have been built since ibv_wr_start.
  Batch batch{};
};

void add_work_builders(ibv_qp_ex& qp);

}  // namespace nicsim::guest
