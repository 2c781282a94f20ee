#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "proto/transport/work.h"
#include "proto/wire/bytes.h"

// What the driver and the NIC put in the rings in host memory. All fields are little-endian.

namespace nicsim::proto {

/// A send request takes whole blocks: a header of 32 bytes, 16 more for an atomic, then either inline
/// data or segments of 16 bytes.
inline constexpr std::uint32_t kSendBlock_B = 64;
inline constexpr std::uint32_t kMostSendBlocks = 16;
inline constexpr std::uint32_t kMostInline_B = 912;
inline constexpr std::uint32_t kMostSegments = 16;

using SendDescriptor = std::array<std::uint8_t, std::size_t{kMostSendBlocks} * kSendBlock_B>;

std::uint32_t send_blocks(std::uint32_t segments, std::uint32_t inline_B, bool is_atomic);
/// Returns the blocks used. `inline_data` takes the place of the segments of an inline request.
std::uint32_t encode_send(const SendRequest& request, std::uint32_t index, ConstBytes inline_data,
                          SendDescriptor& descriptor);
/// The length of the request whose first block this is.
std::uint32_t send_blocks(ConstBytes first_block);
SendWork decode_send(ConstBytes descriptor, sim::BufferPool& buffers);

/// A receive request is a header of 16 bytes and its segments. Each ring has one stride.
std::uint32_t receive_stride(std::uint32_t segments);
void encode_receive(const ReceiveRequest& request, Bytes descriptor);
ReceiveRequest decode_receive(ConstBytes descriptor);

/// Completions and events take one entry each. The last byte is the owner bit, which is 1 on the first
/// lap of the ring and flips on each further lap.
inline constexpr std::uint32_t kQueueEntry_B = 64;
using QueueEntry = std::array<std::uint8_t, kQueueEntry_B>;

constexpr std::uint8_t owner_bit(std::uint32_t index, std::uint32_t depth) { return (index & depth) == 0 ? 1 : 0; }

QueueEntry encode(const Completion& completion);
QueueEntry encode(const Event& event);
Completion decode_completion(const QueueEntry& entry);
Event decode_event(const QueueEntry& entry);

template <class Layout>
  requires std::is_trivially_copyable_v<Layout>
Layout load(ConstBytes bytes) {
  Layout value{};
  std::memcpy(static_cast<void*>(&value), bytes.data(), sizeof value);
  return value;
}

template <class Layout>
  requires std::has_unique_object_representations_v<Layout>
void store(const Layout& value, Bytes bytes) {
  std::memcpy(bytes.data(), &value, sizeof value);
}

template <class Layout>
std::array<std::uint8_t, sizeof(Layout)> bytes_of(const Layout& value) {
  std::array<std::uint8_t, sizeof(Layout)> bytes{};
  store(value, bytes);
  return bytes;
}

}  // namespace nicsim::proto
