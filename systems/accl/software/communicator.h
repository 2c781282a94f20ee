#pragma once

#include <map>
#include <set>

#include "software/host.h"
#include "systems/accl/formats/plan.h"

namespace nicsim::software {

/// The ranks that a plan talks to, and those of them that it sends data to.
struct Partners {
  std::set<proto::accl::Rank> all, receivers;
};
Partners partners_in(const proto::accl::Plan& plan);

/// One rank's driver of the collective engine on nic0. Node n is rank n.
class Communicator {
 public:
  using Rank = proto::accl::Rank;

  /// Makes what these calls will need: scratch memory on the card, and over RoCE a QP for each peer.
  Communicator(Host& host, Rank ranks, std::span<const proto::accl::Call> calls);

  /// Call it once every rank has its communicator. `attributes` are those of the QPs.
  void connect(std::span<const std::unique_ptr<Communicator>> all, const verbs::QpAttributes& attributes);

  [[nodiscard]] proto::accl::Plan plan(const proto::accl::Call& call) const {
    return {call, tuning_, ranks_, host_.node};
  }

  /// Returns when this rank's result is in host or card memory, or on its way to a GPU. Throws a RunError.
  void call(const proto::accl::Call& call, const verbs::MemoryRegion& source, const verbs::MemoryRegion& result);
  /// A call may return before its peers have acknowledged all that it sent. This waits for that, for up to a second.
  void drain() const;

 private:
  Host& host_;
  Rank ranks_;
  RegisterWindow engine_;
  proto::accl::Tuning tuning_;
  DmaMemory return_;
  /// The QP of each peer, which is null over TCP.
  std::map<Rank, verbs::QueuePair*> peers_;
  std::uint32_t calls_ = 0;
};

}  // namespace nicsim::software
