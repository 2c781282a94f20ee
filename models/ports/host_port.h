#pragma once

#include <cstdint>
#include <span>

#include "sim/address.h"
#include "sim/pool.h"
#include "sim/socket.h"
#include "sim/spans.h"

// How the NIC's core reaches the machine around it, with no word of the bus in between.

namespace nicsim::ports {

enum class HostOperation : std::uint8_t { read, write, interrupt, fetch_add, compare_swap };

constexpr bool is_posted(HostOperation operation) {
  return operation == HostOperation::write || operation == HostOperation::interrupt;
}

/// The data of an atomic is two words: the value to add or swap in, and the one to compare with.
/// The first word comes back holding the value from before.
inline constexpr std::uint32_t kAtomicOperands_B = 16;

struct HostAddress {
  HostAddress() = default;
  // NOLINTBEGIN(google-explicit-constructor): either kind of address is a HostAddress
  HostAddress(sim::VirtualAddress address) : value(address.value), is_virtual(true) {}
  HostAddress(sim::BusAddress address) : value(address.value) {}
  // NOLINTEND(google-explicit-constructor)

  std::uint64_t value = 0;
  bool is_virtual = false;
};

enum class Ordering : std::uint8_t {
  /// May pass any earlier request. Only for reads.
  relaxed,
  /// Takes effect after every earlier write.
  behind_writes,
};

/// A request lies within one 4 KiB page. `data` stays valid until the reply or, for a posted request,
/// for as long as `owner` is held.
struct HostRequest {
  HostAddress address;
  std::span<std::uint8_t> data;
  sim::BufferRef owner{};
  std::uint64_t tag = 0;
  sim::Trace trace{};
  HostOperation operation = HostOperation::read;
  Ordering ordering = Ordering::behind_writes;
};

enum class HostStatus : std::uint8_t { ok, unmapped, bus_error };

/// Replies come in any order. That to a posted request says that it has left the NIC.
struct HostReply {
  std::uint64_t tag = 0;
  HostAddress address;
  sim::SpanId span = sim::SpanId::none;
  HostOperation operation = HostOperation::read;
  HostStatus status = HostStatus::ok;

  [[nodiscard]] int rank() const { return (2 * static_cast<int>(status)) + (is_posted(operation) ? 1 : 0); }
};

inline HostReply reply_to(const HostRequest& request, HostStatus status = HostStatus::ok) {
  return {request.tag, request.address, request.trace.span, request.operation, status};
}

/// Tags with the top bit set belong to the blocks between the core and the bus.
inline constexpr std::uint64_t kInterposerTag = 1ULL << 63U;

struct HostPort {
  using Request = HostRequest;
  using Reply = HostReply;
};

}  // namespace nicsim::ports
