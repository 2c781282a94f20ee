#pragma once

#include "proto/wire/packet.h"

namespace nicsim::roce {

/// Sees the transport's packets, and may hold up or drop those that come in.
class PacketWatcher {
 public:
  enum class Verdict : std::uint8_t { accept, drop, wait };
  enum class Rejection : std::uint8_t { malformed, wrong_icrc, unknown_qp, wrong_address, failed_its_qp };

  virtual ~PacketWatcher() = default;

  /// Judges each valid packet of a known QP.
  virtual Verdict on_parsed(const proto::Packet& packet) = 0;
  /// Judges the oldest packet that was told to wait. `Receiver::resume` has this asked again.
  virtual Verdict take_verdict() { return Verdict::accept; }

  virtual void on_rejected(proto::ConstBytes /*frame*/, Rejection /*why*/) {}
  virtual void on_sent(proto::ConstBytes /*frame*/) {}
};

}  // namespace nicsim::roce
