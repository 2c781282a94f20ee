#pragma once

#include "proto/wire/cm_message.h"
#include "software/exec/kernel.h"

namespace nicsim::exec {

/// A NIC's QP 1. One thread uses it.
class ManagementPort {
 public:
  struct Arrival {
    proto::cm::Message message;
    guest::Gid source;
  };

  /// `on_completion` asks for a call of `receive`.
  ManagementPort(Kernel& kernel, unsigned nic, const std::function<void()>& on_completion);

  [[nodiscard]] bool has_room() const { return qp_.room() > 0; }
  void send(const proto::cm::Message& message, const guest::Gid& destination);
  /// When this gives nothing, the next completion will be announced.
  std::optional<Arrival> receive();

 private:
  void post_receive(std::uint64_t slot);

  Kernel& kernel_;
  unsigned nic_;
  const software::Buffer& buffer_;
  verbs::MemoryRegion region_;
  verbs::CompletionQueue& cq_;
  verbs::QueuePair& qp_;
  std::uint64_t sent_ = 0;
};

}  // namespace nicsim::exec
