#pragma once

#include <cstdint>
#include <string_view>

#include "sim/register_spec.h"

// Resets, the boot handshake, and the mailbox between the host and the firmware.

namespace nicsim::proto::control_registers {

using sim::RegisterSpec;

enum class State : std::uint8_t { resetting, booting, ready, failed };
/// Each cause resets more of the NIC than the one before it.
enum class ResetCause : std::uint8_t { function, watchdog, power };
inline constexpr std::string_view kResetCauses = "function|watchdog|power";

/// What the shipped firmware puts in FAILURE, from 1 on.
enum class Failure : std::uint8_t { no_cmac = 1, no_alignment, remote_fault };

constexpr std::string_view describe(Failure failure) {
  switch (failure) {
    case Failure::no_cmac:
      return "it found no CMAC";
    case Failure::no_alignment:
      return "the receiver does not align; both ends need the same cmac.mode, and the same RS-FEC code or none";
    case Failure::remote_fault:
      return "the far end reports a fault";
  }
  return "that is a code of its own";
}

inline constexpr RegisterSpec kState{"STATE", 0x00,
                                     "[1:0] state: the NIC sets resetting and booting, and firmware ready or failed"};
inline constexpr RegisterSpec kFailure{"FAILURE", 0x04, "Why the firmware has failed"};
inline constexpr RegisterSpec kReset{"RESET", 0x08, "[0] function: begins a function-level reset"};
inline constexpr RegisterSpec kResetCause = sim::read_only({"RESET_CAUSE", 0x0C, "The cause of the last reset"});
inline constexpr RegisterSpec kResetCount = sim::read_only({"RESET_COUNT", 0x10, "Resets since the first power-on"});

inline constexpr RegisterSpec kMailboxCommand{
    "MAILBOX_COMMAND", 0x20, "[7:0] command, [11:8] words: how many arguments are in use. Write the arguments first"};
inline constexpr RegisterSpec kMailboxBusy =
    sim::read_only({"MAILBOX_BUSY", 0x24, "[0] busy: set from a write of MAILBOX_COMMAND until one of MAILBOX_RESULT"});
inline constexpr RegisterSpec kMailboxResult{"MAILBOX_RESULT", 0x28, "Firmware's answer; all ones if it refuses"};
constexpr RegisterSpec mailbox_argument(unsigned word) {
  return {"MAILBOX_ARGUMENT", 0x40 + (8 * word), "The arguments of the mailbox command", 8};
}

/// Commands from this one on are the firmware's own, and not the engine's.
inline constexpr std::uint8_t kFirstFirmwareCommand = 0x80;

}  // namespace nicsim::proto::control_registers
