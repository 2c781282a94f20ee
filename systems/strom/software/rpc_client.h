#pragma once

#include "software/host.h"
#include "systems/strom/formats/rpc.h"

namespace nicsim::strom {

/// Calls the kernels of the NIC at the far end of a QP. It must be the only user of that QP's send CQ while calls are
/// open.
class RpcClient {
 public:
  static constexpr std::uint32_t kMostCalls = 256;
  using Return = proto::slot_registers::ReturnEntry;

  struct Call {
    unsigned slot = 0;
    proto::strom::Words arguments{};
    /// For a kernel with streams: local memory, and memory of the peer.
    std::optional<proto::Segment> input{};
    proto::Segment output{};
  };

  /// The settings that the client's QP needs.
  static verbs::QpInit qp_init(verbs::CompletionQueue* cq) {
    return {.send_cq = cq, .send_depth = 2 * kMostCalls, .max_inline_B = sizeof(proto::strom::Parameters)};
  }

  RpcClient(software::Host& host, verbs::QueuePair& qp);

  void post(const Call& call);
  /// Waits for the oldest call. All that its kernel sent is then in memory. Throws a RunError if the QP failed.
  Return wait();
  [[nodiscard]] std::uint32_t calls_open() const { return posted_ - returned_; }

 private:
  software::Cpu& cpu_;
  verbs::QueuePair& qp_;
  const software::Buffer& returns_;
  verbs::MemoryRegion region_;
  std::uint32_t posted_ = 0;
  std::uint32_t returned_ = 0;
};

}  // namespace nicsim::strom
