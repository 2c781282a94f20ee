#pragma once

#include <fmt/format.h>

#include "config/fault.h"
#include "proto/device/system_registers.h"

namespace nicsim::firmware {

inline constexpr std::string_view kWithoutFirmware = "that NIC runs no firmware; add --firmware shipped";

/// The line that a fault's `source` names, if it names one.
inline std::optional<proto::system_registers::Interrupt> source_of(const sim::Fault& fault) {
  using proto::system_registers::Interrupt;
  const std::optional line =
      fault.choice("source", fmt::to_string(fmt::join(proto::system_registers::kInterruptNames, "|")));
  return line ? std::optional(static_cast<Interrupt>(static_cast<std::size_t>(Interrupt::mailbox) + *line))
              : std::nullopt;
}

inline void check_lost_interrupt(const sim::Fault& fault) {
  source_of(fault);
  fault.require(fault.number("interrupt") != 0U, "say where, as in node=1");
}

inline void check_ecc_error(const sim::Fault& fault) {
  fault.require(fault.number("bits", "1|2") != 0U && fault.time("time"), "say where and when, as in node=1,time=200us");
}

/// One interrupt of a line, or of all lines, never becomes pending.
inline const sim::FaultKind kLostInterrupt{.action = "lose_interrupt",
                                           .keys = "node device source interrupt",
                                           .check = check_lost_interrupt,
                                           .if_absent = kWithoutFirmware};
/// One or two bits flip in a word of the processor's memory.
inline const sim::FaultKind kEccError{
    .action = "ecc", .keys = "node device time bits at", .check = check_ecc_error, .if_absent = kWithoutFirmware};

}  // namespace nicsim::firmware
