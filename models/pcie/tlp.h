#pragma once

#include <cstdint>

#include "sim/address.h"
#include "sim/pool.h"
#include "sim/socket.h"
#include "sim/spans.h"

namespace nicsim::pcie {

inline constexpr std::uint32_t kDataCredit_B = 16;
inline constexpr std::uint32_t kDllp_B = 8;

enum class CreditClass : std::uint8_t { posted, non_posted, completion };
inline constexpr std::size_t kCreditClasses = 3;

struct Credits {
  std::int32_t headers = 0;
  std::int32_t data = 0;

  void operator+=(Credits other) {
    headers += other.headers;
    data += other.data;
  }
  void operator-=(Credits other) { *this += {-other.headers, -other.data}; }
  /// Whether both parts cover `other`.
  bool operator>=(Credits other) const { return headers >= other.headers && data >= other.data; }
};

enum class TlpKind : std::uint8_t { write, completion, read, fetch_add, compare_swap };

/// Stands for a requester's bus, device and function numbers.
enum class DeviceId : std::uint8_t { root, nic, gpu };

/// As with a generic payload, the bytes stay where the requester keeps them, and are copied once, at
/// the completer.
struct Tlp {
  sim::BusAddress address;
  std::uint8_t* data = nullptr;
  /// Keeps the data of a write alive.
  sim::BufferRef owner;
  sim::Trace trace;
  /// The bytes written, asked for or returned.
  std::uint16_t length_B = 0;
  /// Double words of data in the TLP itself.
  std::uint16_t payload_dw = 0;
  std::uint16_t tag = 0;
  TlpKind kind = TlpKind::write;
  DeviceId requester = DeviceId::root;
  /// The last completion of its request, or the last write of a DMA.
  bool is_last = false;
  bool is_unsupported_request = false;
  /// Which of a device's queues or ports it came from.
  std::uint8_t source = 0;
  /// The data credits of the request that a completion answers.
  std::uint8_t request_data_credits = 0;

  [[nodiscard]] int rank() const { return source; }

  [[nodiscard]] CreditClass credit_class() const {
    return kind == TlpKind::write        ? CreditClass::posted
           : kind == TlpKind::completion ? CreditClass::completion
                                         : CreditClass::non_posted;
  }
  [[nodiscard]] Credits credits() const { return {1, (payload_dw + 3) / 4}; }

  /// With framing, sequence number and LCRC, which come to 8 bytes in every generation.
  [[nodiscard]] std::uint32_t wire_B() const {
    const bool has_long_header = kind != TlpKind::completion && address.value >> 32U != 0;
    return 8U + (has_long_header ? 16U : 12U) + (4U * payload_dw);
  }
};

/// The double words that hold `length_B` bytes from `address` on.
constexpr std::uint16_t double_words(sim::BusAddress address, std::uint32_t length_B) {
  return static_cast<std::uint16_t>(((address.value % 4) + length_B + 3) / 4);
}

/// An InitFC or UpdateFC DLLP. An InitFC with no credits means that they are infinite.
struct CreditUpdate {
  CreditClass credit_class = CreditClass::posted;
  Credits credits;
};

/// One direction of a link. A TLP arrives when its last byte has left the sender.
struct Link {
  using Request = Tlp;
  using Reply = CreditUpdate;
};

}  // namespace nicsim::pcie
