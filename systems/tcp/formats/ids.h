#pragma once

#include <compare>
#include <cstdint>

namespace nicsim::proto::tcp {

/// An IPv4 address, as the big-endian number that registers hold.
enum class Ipv4 : std::uint32_t {};

struct Endpoint {
  Ipv4 ip{};
  std::uint16_t port = 0;

  friend auto operator<=>(const Endpoint&, const Endpoint&) = default;
};

enum class Ending : std::uint8_t {
  /// By both ends, with every byte delivered.
  closed,
  /// Nobody listens on the port, or the peer has no session free.
  refused,
  reset,
  /// ARP or the retransmissions got no answer.
  timed_out
};

constexpr const char* name_of(Ending ending) {
  return ending == Ending::closed    ? "closed"
         : ending == Ending::refused ? "refused"
         : ending == Ending::reset   ? "reset by the peer"
                                     : "timed out";
}

}  // namespace nicsim::proto::tcp
