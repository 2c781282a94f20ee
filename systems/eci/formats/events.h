#pragma once

#include <array>
#include <cstdint>
#include <string_view>

// The words of the coherence protocol, as ETH's directory controller names them. The digits are the CPU's state before
// and after: 1 invalid, 2 shared, 3 exclusive. A final d means that the line's data comes along.

namespace nicsim::proto::eci {

enum class Event : std::uint8_t {
  // The CPU asks.
  r12,
  r13,
  r23,
  // An application on the FPGA asks: clean, clean and invalidate, that and lock, read, write, unlock.
  lc,
  lci,
  ll,
  lr,
  lw,
  ul,
  // The CPU's victims, and its answers to forwards.
  v21,
  v31,
  v31d,
  v32,
  v32d,
  a11,
  a21,
  a22,
  a31,
  a31d,
  a32,
  a32d,
  // Memory has read, or written.
  rdda,
  wdda,
  // From here on, what the directory does: grants, forwards, and the rest.
  ra2d,
  ra3,
  ra3d,
  f21,
  f31,
  f32,
  read,
  write,
  ack,
  wait,
};

inline constexpr auto kEventNames = std::to_array<std::string_view>(
    {"R12",  "R13",  "R23",  "LC",   "LCI", "LL",  "LR",  "LW",   "UL",    "V21",  "V31",
     "V31d", "V32",  "V32d", "A11",  "A21", "A22", "A31", "A31d", "A32",   "A32d", "RDDA",
     "WDDA", "RA2d", "RA3",  "RA3d", "F21", "F31", "F32", "read", "write", "ack",  "wait"});
/// The number of events that come to the directory. They are the first of the enum.
inline constexpr std::size_t kInputs = static_cast<std::size_t>(Event::ra2d);

constexpr std::string_view name(Event event) { return kEventNames[static_cast<std::size_t>(event)]; }

/// Only a request may stall.
constexpr bool is_request(Event event) { return event <= Event::ul; }
constexpr bool is_local(Event event) { return event >= Event::lc && event <= Event::ul; }
constexpr bool is_grant(Event event) { return event >= Event::ra2d && event <= Event::ra3d; }
constexpr bool is_forward(Event event) { return event >= Event::f21 && event <= Event::f32; }
constexpr bool is_write_back(Event event) {
  return event == Event::v31d || event == Event::v32d || event == Event::a31d || event == Event::a32d;
}
constexpr bool grants_data(Event event) { return event == Event::ra2d || event == Event::ra3d; }

}  // namespace nicsim::proto::eci
