#pragma once

#include "models/slot/kernel.h"

namespace nicsim::strom {

/// Where a kernel writes: to the peer of `qp`, or without a QP to its own node's memory, with the rights of `caller`.
struct Outlet {
  std::optional<proto::QpNumber> qp{};
  slot::Caller caller{};
  proto::Key key{};
  bool is_open = false;

  [[nodiscard]] bool ready(slot::Ports& ports) const {
    return qp ? (is_open || ports.sends.ready()) && ports.send_data.ready()
              : (is_open || ports.writes.ready()) && ports.write_data.ready();
  }

  /// The first beat says where the whole stream goes.
  void write(slot::Ports& ports, std::uint64_t address, std::uint64_t length_B, const slot::Beat& beat) {
    if (!is_open && qp) {
      ports.sends.write({*qp, {address}, static_cast<std::uint32_t>(length_B), key});
    } else if (!is_open) {
      ports.writes.write({caller, {address}, static_cast<std::uint32_t>(length_B), key});
    }
    (qp ? ports.send_data : ports.write_data).write(beat);
    is_open = !beat.is_last;
  }
};

inline proto::Key key_of(std::uint64_t word) { return proto::Key{static_cast<std::uint32_t>(word)}; }

}  // namespace nicsim::strom
