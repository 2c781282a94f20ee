#pragma once

#include <array>
#include <cstdint>

#include "proto/wire/bytes.h"

namespace nicsim::proto::accl {

/// The first four have ACCL's numbers. `data` is the header of a rendezvous' payload on a transport without RDMA.
enum class MessageType : std::uint8_t { eager, data, address, done, credit };

/// One word of the datapath, little-endian. Its second half is ACCL's header, which has nothing else in its word.
struct Header {
  /// Wireshark guesses at a SEND's protocol by its first 16 B, and takes small numbers for RPC or for an EtherType.
  std::array<char, 16> mark{"collective call"};
  std::uint32_t key = 0;
  /// The eager messages from the destination whose buffers the source has freed. It wraps.
  std::uint32_t freed = 0;
  std::uint64_t reserved = 0;

  std::uint32_t count_B = 0;
  /// The number of the call.
  std::uint32_t tag = 0;
  std::uint32_t source = 0;
  std::uint32_t sequence = 0;
  std::uint32_t stream = 0;
  std::uint16_t destination = 0;
  MessageType type{};
  std::uint8_t is_host = 0;
  std::uint64_t address = 0;
};
inline constexpr std::uint32_t kHeader_B = 64;
static_assert(sizeof(Header) == kHeader_B);

/// Adds little-endian int32, which wrap. Bytes that are left over at the end are one shorter integer.
void add_integers(Bytes sum, ConstBytes addend);

}  // namespace nicsim::proto::accl
