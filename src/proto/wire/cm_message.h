#pragma once

#include <array>
#include <optional>
#include <vector>

#include "proto/wire/packet.h"

namespace nicsim::proto::cm {

// The connection manager's datagrams: InfiniBand volume 1, chapter 12, with the IP addressing of annex A11.

inline constexpr std::uint32_t kMessage_B = 256;
inline constexpr std::uint32_t kQueueKey = 0x8001'0000;

/// The numbers are the attribute ids.
enum class Kind : std::uint16_t {
  request = 0x10,
  reject = 0x12,
  reply = 0x13,
  ready_to_use = 0x14,
  disconnect_request = 0x15,
  disconnect_reply = 0x16,
};

enum class Reason : std::uint16_t { invalid_service_id = 8, consumer = 28 };

enum class CommunicationId : std::uint32_t {};

using Gid = std::array<std::uint8_t, 16>;
/// These convert between an address and its RoCEv2 GID.
Gid gid_of(const IpAddress& address);
IpAddress address_of(const Gid& gid);

/// The kind says which fields are on the wire.
struct Message {
  Kind kind{};
  std::uint64_t transaction = 0;
  CommunicationId sender{}, receiver{};
  /// The sender's QP in a request or a reply, and the receiver's in a disconnect request.
  QpNumber qp{};
  std::uint64_t guid = 0;
  Psn first_psn{};
  std::uint8_t responder_resources = 0, initiator_depth = 0, rnr_retry = 0;
  bool has_flow_control = false, has_srq = false;

  // Only a request has these. Timeouts are exponents, as a QP's is.
  std::uint16_t port_space = 0, source_port = 0, destination_port = 0;
  IpAddress source{}, destination{};
  std::uint32_t mtu_B = 0;
  std::uint8_t retry_count = 0, ack_timeout = 0, traffic_class = 0, response_timeout = 0, most_retries = 0;

  // Only a reject has these.
  Reason reason{};
  Kind rejected = Kind::request;

  /// What programs send each other. It arrives padded to `private_data_B`.
  std::vector<std::uint8_t> private_data{};
};

std::uint32_t private_data_B(Kind kind);

using Datagram = std::array<std::uint8_t, kMessage_B>;
Datagram encode(const Message& message);
/// Returns nothing unless the datagram is one of the kinds above.
std::optional<Message> decode(const Datagram& datagram);

}  // namespace nicsim::proto::cm
