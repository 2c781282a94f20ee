#include "systems/accl/hardware/tcp_network.h"

#include <fmt/format.h>

#include "proto/device/descriptors.h"

namespace nicsim::accl {
namespace {

constexpr std::uint16_t kCollectivesPort = 5100;
/// Messages, and writes of up to a page, between the TCP engine and their ends.
constexpr std::size_t kMostIncoming = 32;

}  // namespace

using proto::accl::Header;
using proto::accl::kHeader_B;
using proto::accl::MessageType;

TcpNetwork::TcpNetwork(const sim::Scope& scope, const sim::Clock& clock, byte_streams::Streams& streams,
                       ports::DmaPort& port, Rights& rights)
    : scope_(scope),
      clock_(clock),
      streams_(streams),
      rights_(rights),
      dma_(port, [this](std::uint32_t ticket, const ports::HostReply& reply) { on_written(ticket, reply); }) {}

void TcpNetwork::join(Rank own) {
  own_ = own;
  streams_.listen(kCollectivesPort, *this);
}

void TcpNetwork::open(Rank peer, std::uint32_t handle) {
  Connection& connection = *(of_peer_[peer] = &connections_[byte_streams::Ipv4{handle}]);
  connection.peer = peer;
  connected_ += connection.is_open ? 1 : 0;
  if (peer < own_ && !streams_.open({byte_streams::Ipv4{handle}, kCollectivesPort}, *this)) {
    fail(Status::network_error, fmt::format("TCP has no session for rank {}; raise nic.tcp.sessions", peer));
  }
  wake();
}

void TcpNetwork::on_open(byte_streams::Session session, byte_streams::Endpoint peer) {
  Connection& connection = connections_[peer.ip];
  connection.session = session;
  connection.is_open = true;
  connected_ += connection.peer ? 1U : 0U;
  wake();
}

void TcpNetwork::on_end(byte_streams::Session session, byte_streams::Ending ending) {
  for (auto& [ip, connection] : connections_) {
    connection.is_open = connection.is_open && connection.session != session;
  }
  fail(Status::network_error, fmt::format("a TCP connection has ended: {}", name_of(ending)));
}

std::uint32_t TcpNetwork::unfinished() const {
  std::size_t count = 0;
  for (const auto& [ip, connection] : connections_) {
    count += connection.outgoing.size();
  }
  return static_cast<std::uint32_t>(count);
}

void TcpNetwork::reset() {
  of_peer_.clear();
  connections_.clear();
  connected_ = 0;
  incoming_.clear();
  leaving_.clear();
}

void TcpNetwork::send(Rank peer, sim::BufferRef message, Ticket ticket) {
  Connection& connection = *of_peer_.at(peer);
  (connection.is_writing ? connection.held : connection.outgoing).push({std::move(message), ticket});
  transmit(connection);
}

void TcpNetwork::write(Rank peer, const proto::Segment& target, std::uint32_t offset_B, sim::BufferRef chunk,
                       Ticket ticket) {
  Connection& connection = *of_peer_.at(peer);
  if (offset_B == 0) {
    const sim::BufferRef& header = connection.outgoing.push({scope_.buffers().take(kHeader_B)}).bytes;
    proto::store(Header{.key = number(target.key),
                        .count_B = target.length_B,
                        .source = own_,
                        .destination = static_cast<std::uint16_t>(peer),
                        .type = MessageType::data,
                        .address = target.address.value},
                 header->bytes());
  }
  connection.is_writing = offset_B + chunk->size() < target.length_B;
  connection.outgoing.push({std::move(chunk), ticket});
  while (!connection.is_writing && !connection.held.empty()) {
    connection.outgoing.push(connection.held.pop());
  }
  transmit(connection);
}

void TcpNetwork::transmit(Connection& connection) {
  while (connection.is_open && !connection.outgoing.empty()) {
    Outgoing& next = connection.outgoing.front();
    const std::uint32_t length_B = std::min(next.bytes->size() - next.sent_B, streams_.segment_B());
    if (streams_.space_B(connection.session) < length_B) {
      return;
    }
    const sim::Time taken_at =
        clock_.edge_after(streams_.send(connection.session, next.bytes->bytes().subspan(next.sent_B, length_B)));
    next.sent_B += length_B;
    if (next.sent_B < next.bytes->size()) {
      continue;
    }
    if (const Ticket ticket = connection.outgoing.pop().ticket) {
      leaving_.push({taken_at, *ticket});
      process_.wake_at(taken_at);
    }
  }
}

bool TcpNetwork::receive(Connection& connection, Rank peer) {
  const std::uint32_t readable_B = streams_.readable_B(connection.session);
  sim::Time ready_at{};
  if (!connection.header) {
    if (readable_B < kHeader_B) {
      return false;
    }
    std::array<std::uint8_t, kHeader_B> word{};
    ready_at = streams_.receive(connection.session, word);
    connection.header = proto::load<Header>(word);
    connection.received_B = 0;
  }
  const Header header = *connection.header;
  if (header.type == MessageType::data) {
    return receive_data(connection, header);
  }
  const std::uint32_t payload_B = header.type == MessageType::eager ? header.count_B : 0;
  if (payload_B > sim::BufferPool::kLarge_B - kHeader_B) {
    fail(Status::mismatch, fmt::format("rank {} sent an eager message of {} B", peer, payload_B));
    return false;
  }
  if (streams_.readable_B(connection.session) < payload_B) {
    return false;
  }
  sim::BufferRef message = scope_.buffers().take(kHeader_B + payload_B);
  proto::store(header, message->bytes());
  if (payload_B > 0) {
    ready_at = streams_.receive(connection.session, message->bytes().subspan(kHeader_B));
  }
  incoming_.push({peer, std::move(message), clock_.edge_after(ready_at)});
  connection.header.reset();
  return true;
}

bool TcpNetwork::receive_data(Connection& connection, const Header& header) {
  const proto::Segment target{{header.address}, header.count_B, proto::Key{header.key}};
  const auto [is_allowed, address] = rights_.ask({target, proto::Access::kRemoteWrite});
  if (!is_allowed) {
    fail(Status::protection_error, fmt::format("rank {} writes outside a region", header.source));
    return false;
  }
  const std::uint32_t length_B =
      std::min({streams_.readable_B(connection.session), target.length_B - connection.received_B, sim::kPage_B});
  if (length_B == 0) {
    return false;
  }
  const sim::BufferRef bytes = scope_.buffers().take(length_B);
  const sim::Time at = clock_.edge_after(streams_.receive(connection.session, bytes->bytes()), {1});
  const unsigned parts = dma_.write(at, incoming_.next_ticket(), address + connection.received_B, bytes);
  incoming_.push({.message = {}, .ready_at = at, .writes_open = parts});
  connection.received_B += length_B;
  if (connection.received_B == target.length_B) {
    connection.header.reset();
  }
  return true;
}

void TcpNetwork::on_written(std::uint32_t ticket, const ports::HostReply& reply) {
  if (!incoming_.holds(ticket)) {
    return;
  }
  if (reply.status != ports::HostStatus::ok) {
    fail(Status::memory_error, ports::describe_failure(reply));
  }
  --incoming_.at(ticket).writes_open;
  wake();
}

void TcpNetwork::run() {
  while (!leaving_.empty() && process_.reached(leaving_.front().at)) {
    on_delivered(leaving_.pop().value);
  }
  for (const auto& [peer, connection] : of_peer_) {
    transmit(*connection);
  }
  for (bool has_moved = true; std::exchange(has_moved, false);) {
    while (!incoming_.empty() && incoming_.front().writes_open == 0 && process_.reached(incoming_.front().ready_at)) {
      if (Incoming first = incoming_.pop(); first.message) {
        on_message(first.peer, std::move(first.message));
      }
    }
    for (const auto& [peer, connection] : of_peer_) {
      has_moved = (connection->is_open && incoming_.size() < kMostIncoming && receive(*connection, peer)) || has_moved;
    }
  }
}

}  // namespace nicsim::accl
