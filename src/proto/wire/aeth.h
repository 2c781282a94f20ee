#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <optional>

#include "proto/wire/ids.h"

namespace nicsim::proto {

enum class Syndrome : std::uint8_t {
  ack_without_credits = 0x1F,
  rnr_nak = 0x20,
  sequence_error = 0x60,
  invalid_request = 0x61,
  remote_access_error = 0x62,
  remote_operation_error = 0x63,
  /// Not in the standard: asks for the packets from this PSN on, as many as the MSN field says, and
  /// acknowledges nothing. Only selective repeat uses it.
  selective_nak = 0x6F,
};

struct Aeth {
  Syndrome syndrome = Syndrome::ack_without_credits;
  Msn msn;

  [[nodiscard]] bool is_ack() const { return syndrome < Syndrome::rnr_nak; }
  [[nodiscard]] bool is_rnr_nak() const { return (static_cast<unsigned>(syndrome) & 0xE0U) == 0x20U; }
  /// The credit or timer code.
  [[nodiscard]] unsigned code() const { return static_cast<unsigned>(syndrome) & 0x1FU; }
};

inline constexpr std::array<std::uint32_t, 31> kCreditsOfCode = {
    0,   1,   2,   3,   4,    6,    8,    12,   16,   24,   32,   48,    64,    96,    128,  192,
    256, 384, 512, 768, 1024, 1536, 2048, 3072, 4096, 6144, 8192, 12288, 16384, 24576, 32768};

/// An ACK that promises no more than `credits` receive requests.
inline Syndrome ack_syndrome(std::optional<std::uint32_t> credits) {
  return credits
             ? static_cast<Syndrome>(std::ranges::upper_bound(kCreditsOfCode, *credits) - kCreditsOfCode.begin() - 1)
             : Syndrome::ack_without_credits;
}

constexpr Syndrome rnr_syndrome(unsigned timer_code) {
  return static_cast<Syndrome>(static_cast<unsigned>(Syndrome::rnr_nak) | timer_code);
}

constexpr std::chrono::microseconds rnr_wait(unsigned timer_code) {
  constexpr std::array<int, 32> kWait_us = {655360, 10,    20,    30,     40,     60,     80,     120,
                                            160,    240,   320,   480,    640,    960,    1280,   1920,
                                            2560,   3840,  5120,  7680,   10240,  15360,  20480,  30720,
                                            40960,  61440, 81920, 122880, 163840, 245760, 327680, 491520};
  return std::chrono::microseconds(kWait_us.at(timer_code));
}

}  // namespace nicsim::proto
