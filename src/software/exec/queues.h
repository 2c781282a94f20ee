#pragma once

#include <memory>

#include "sim/ring.h"
#include "software/exec/kernel.h"

namespace nicsim::exec {

// A process's verbs objects. A thread that is inside a call keeps the one it uses, even if another destroys it.

struct Queue {
  virtual ~Queue() = default;

  unsigned nic = 0;
  Kernel::Source source{};
  std::uint32_t number = 0;
  /// Where its asynchronous events go.
  std::shared_ptr<Channel> events;
  /// The QPs that refer to it.
  unsigned users = 0;
};

struct Cq : Queue {
  [[nodiscard]] bool has_entry() const { return !kept.empty() || queue->ring().has_entry(); }
  proto::Completion take() { return kept.empty() ? queue->take() : kept.pop(); }
  [[nodiscard]] std::string awaited() const { return "a completion on CQ " + std::to_string(number); }

  verbs::CompletionQueue* queue = nullptr;
  std::shared_ptr<Channel> completions;
  std::optional<Mutex> polling;
  /// Completions that were taken from the ring to purge those of a QP that was reset, and await a poll.
  sim::Ring<proto::Completion> kept;
};

/// What receives are posted to: a shared receive queue, or a QP that has its own.
struct Receiver : Queue {
  verbs::ReceiveQueue* receives = nullptr;
  proto::ProtectionDomain domain{};
  std::optional<Mutex> posting_receives;
};

struct Qp : Receiver {
  verbs::QueuePair* queue = nullptr;
  std::vector<std::shared_ptr<Queue>> used;
  bool signals_all = false;
  /// The QP's path, as the program gave it.
  ibv_ah_attr path{};
  std::optional<unsigned> peer_node;
  /// The sizes of the requests that no completion has covered yet.
  sim::Ring<std::uint64_t> sizes_B;
  std::optional<Mutex> posting_sends;
};

}  // namespace nicsim::exec
