#pragma once

#include "proto/wire/cm_message.h"
#include "software/exec/kernel.h"

namespace nicsim::exec {

namespace cm = proto::cm;

/// A NIC's QP 1. One thread uses it.
class ManagementPort {
 public:
  struct Arrival {
    cm::Message message;
    guest::Gid source;
  };

  /// `on_completion` asks for a call of `receive`.
  ManagementPort(Kernel& kernel, unsigned nic, const std::function<void()>& on_completion);

  [[nodiscard]] bool has_room() const { return qp_.room() > 0; }
  void send(const cm::Message& message, const guest::Gid& destination);
  /// When this returns nothing, the next completion calls `on_completion`.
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
