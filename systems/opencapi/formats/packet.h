#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <span>

#include "sim/address.h"
#include "sim/spans.h"

// The packets of OpenCAPI 3.0's transaction layer, with the names and lengths of IBM's reference design.

namespace nicsim::proto::opencapi {

inline constexpr std::uint32_t kFlit_B = 64;
inline constexpr std::uint32_t kLongestCommand_B = 256;

enum class Opcode : std::uint8_t {
  // The device's commands.
  rd_wnitc,
  pr_rd_wnitc,
  dma_w,
  dma_w_be,
  dma_pr_w,
  amo_rw,
  assign_actag,
  intrp_req,
  wake_host_thread,
  xlate_touch,
  // The host's commands.
  rd_mem,
  pr_rd_mem,
  write_mem,
  write_mem_be,
  pr_wr_mem,
  // The host's responses.
  read_response,
  read_failed,
  write_response,
  write_failed,
  intrp_resp,
  wake_host_resp,
  touch_resp,
  xlate_done,
  // The device's responses.
  mem_rd_response,
  mem_rd_fail,
  mem_wr_response,
  mem_wr_fail,
};

enum class Code : std::uint8_t {
  done = 0,
  needs_heavy_touch = 1,
  retry = 2,
  light_retry = 3,
  pending = 4,
  thread_not_found = 5,
  bad_handle = 0xB,
  failed = 0xE,
  address_error = 0xF,
};

/// Each is a virtual channel with its pool of data credits: VC0 for responses, and VC3 or VC1 for commands.
enum class Channel : std::uint8_t { responses, commands };
inline constexpr std::size_t kChannels = 2;

/// Names an address space.
enum class Pasid : std::uint32_t {};
/// Stands for a PASID in commands.
enum class AcTag : std::uint16_t {};

/// Values of `Packet::flag`.
inline constexpr std::uint8_t kAmoAdd = 0, kAmoSwapIfEqual = 9, kTouchForWrite = 2, kTouchHeavy = 4;

struct Packet {
  Opcode opcode{};
  std::uint16_t tag = 0;
  /// The bytes that are wanted. On the link, a command that is not partial has their whole flits.
  std::uint64_t address = 0;
  std::uint16_t length_B = 0;
  Code code = Code::done;
  std::uint8_t flag = 0;
  AcTag actag{};
  /// The device may cache the data. OpenCAPI 3.0 has no such bit; it serves studies of a cache in the NIC.
  bool is_cacheable = false;
  sim::Trace trace{};

  [[nodiscard]] constexpr Channel channel() const {
    return opcode < Opcode::read_response ? Channel::commands : Channel::responses;
  }

  /// The slots of 28 bits that the packet takes in a control flit.
  [[nodiscard]] constexpr std::uint32_t slots() const {
    using enum Opcode;
    if (channel() == Channel::commands) {
      return opcode == assign_actag ? 2 : opcode == dma_w_be || opcode == write_mem_be ? 6 : 4;
    }
    return opcode == read_response || opcode == write_response || opcode == mem_rd_response || opcode == mem_wr_response
               ? 1
               : 2;
  }

  [[nodiscard]] constexpr std::uint32_t data_flits() const {
    using enum Opcode;
    const bool has_data = (opcode >= dma_w && opcode <= amo_rw) || (opcode >= write_mem && opcode <= read_response) ||
                          opcode == mem_rd_response;
    return has_data ? sim::divide_up<std::uint32_t>(length_B, kFlit_B) : 0;
  }
};

/// A packet with its data.
struct Message : Packet {
  std::array<std::uint8_t, kLongestCommand_B> data{};

  std::span<std::uint8_t> bytes() { return std::span(data).first(length_B); }
};

/// A partial command has 1, 2, 4, 8, 16 or 32 B, naturally aligned.
constexpr bool is_partial(std::uint64_t address, std::uint32_t length_B) {
  return length_B < kFlit_B && std::has_single_bit(length_B) && address % length_B == 0;
}

/// How much of an access one command takes: 64, 128 or 256 B, naturally aligned, or what lies within one flit.
constexpr std::uint32_t first_command_B(std::uint64_t address, std::uint32_t left_B, std::uint32_t longest_B) {
  for (std::uint32_t length_B = longest_B; length_B > kFlit_B; length_B /= 2) {
    if (address % length_B == 0 && left_B >= length_B) {
      return length_B;
    }
  }
  return sim::length_to_boundary(address, left_B, kFlit_B);
}

/// Of the three opcodes for whole flits, for byte enables and for a partial write, the one that such a write has.
constexpr Opcode write_opcode(Opcode whole, std::uint64_t address, std::uint32_t length_B) {
  const int offset = length_B >= kFlit_B ? 0 : is_partial(address, length_B) ? 2 : 1;
  return static_cast<Opcode>(static_cast<int>(whole) + offset);
}

}  // namespace nicsim::proto::opencapi
