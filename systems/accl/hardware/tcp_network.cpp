#include <fmt/format.h>

#include <map>

#include "proto/device/descriptors.h"
#include "sim/tickets.h"
#include "systems/accl/formats/message.h"
#include "systems/accl/hardware/network.h"

namespace nicsim::accl {
namespace {

using proto::accl::Header, proto::accl::kHeader_B, proto::accl::MessageType;

constexpr std::uint16_t kCollectivesPort = 5100;
/// The most messages, and writes of up to a page, that have left the TCP engine and not yet ended.
constexpr std::size_t kMostIncoming = 32;

/// A TCP connection for each peer, which the higher rank opens. TCP has no WRITE, so a rendezvous' segment has a header
/// too, and the receiving engine writes it to the address in there.
class TcpNetwork final : public Network, byte_streams::User {
 public:
  TcpNetwork(const sim::Scope& scope, const sim::Clock& clock, byte_streams::Streams& streams, ports::DmaPort& port,
             Rights& rights)
      : scope_(scope),
        clock_(clock),
        streams_(streams),
        rights_(rights),
        dma_(port, [this](std::uint32_t ticket, const ports::HostReply& reply) { on_written(ticket, reply); }) {}

  [[nodiscard]] bool is_tcp() const override { return true; }

  void join(Rank own) override {
    own_ = own;
    streams_.listen(kCollectivesPort, *this);
  }

  void open(Rank peer, std::uint32_t handle) override {
    Connection& connection = *(of_peer_[peer] = &connections_[byte_streams::Ipv4{handle}]);
    connection.peer = peer;
    connected_ += connection.is_open ? 1 : 0;
    if (peer < own_ && !streams_.open({byte_streams::Ipv4{handle}, kCollectivesPort}, *this)) {
      fail(Status::network_error, fmt::format("TCP has no session for rank {}; raise nic.tcp.sessions", peer));
    }
    wake();
  }

  [[nodiscard]] std::uint32_t connected() const override { return connected_; }

  [[nodiscard]] std::uint32_t unfinished() const override {
    std::size_t count = 0;
    for (const auto& [ip, connection] : connections_) {
      count += connection.outgoing.size();
    }
    return static_cast<std::uint32_t>(count);
  }

  void send(Rank peer, sim::BufferRef message, Ticket ticket) override {
    Connection& connection = *of_peer_.at(peer);
    (connection.is_writing ? connection.held : connection.outgoing).push({std::move(message), ticket});
    transmit(connection);
  }

  void write(Rank peer, const proto::Segment& target, std::uint32_t offset_B, sim::BufferRef chunk,
             Ticket ticket) override {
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

  void reset() override {
    of_peer_.clear();
    connections_.clear();
    connected_ = 0;
    incoming_.clear();
    leaving_.clear();
  }

 private:
  struct Outgoing {
    sim::BufferRef bytes;
    Ticket ticket{};
    std::uint32_t sent_B = 0;
  };

  struct Connection {
    byte_streams::Session session{};
    bool is_open = false;
    /// The peer may open it before the host has named it.
    std::optional<Rank> peer{};
    sim::Ring<Outgoing> outgoing;
    /// A segment is being written, and messages wait for its end.
    bool is_writing = false;
    sim::Ring<Outgoing> held;
    /// The header of the message whose payload is being read.
    std::optional<Header> header{};
    std::uint32_t received_B = 0;
  };

  /// A message, or a piece of a segment on its way to memory. They end in order.
  struct Incoming {
    Rank peer = 0;
    sim::BufferRef message;
    sim::Time ready_at{};
    unsigned writes_open = 0;
  };

  void on_open(byte_streams::Session session, byte_streams::Endpoint peer) override {
    Connection& connection = connections_[peer.ip];
    connection.session = session;
    connection.is_open = true;
    connected_ += connection.peer ? 1U : 0U;
    wake();
  }

  void on_readable(byte_streams::Session /*session*/) override { wake(); }
  void on_space(byte_streams::Session /*session*/) override { wake(); }

  void on_end(byte_streams::Session session, byte_streams::Ending ending) override {
    for (auto& [ip, connection] : connections_) {
      connection.is_open = connection.is_open && connection.session != session;
    }
    fail(Status::network_error, fmt::format("a TCP connection has ended: {}", name_of(ending)));
  }

  void wake() { process_.wake_at(clock_.edge_after(scope_.now())); }

  void on_written(std::uint32_t ticket, const ports::HostReply& reply) {
    if (!incoming_.holds(ticket)) {
      return;
    }
    if (reply.status != ports::HostStatus::ok) {
      fail(Status::memory_error, ports::describe_failure(reply));
    }
    --incoming_.at(ticket).writes_open;
    wake();
  }

  void transmit(Connection& connection) {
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

  /// Returns false if too few bytes have come to go on.
  bool receive(Connection& connection, Rank peer) {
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

  bool receive_data(Connection& connection, const Header& header) {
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

  void run() {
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
        has_moved =
            (connection->is_open && incoming_.size() < kMostIncoming && receive(*connection, peer)) || has_moved;
      }
    }
  }

  sim::Scope scope_;
  sim::Clock clock_;
  byte_streams::Streams& streams_;
  Rights& rights_;
  ports::DmaChannel dma_;
  Rank own_ = 0;
  std::map<byte_streams::Ipv4, Connection> connections_;
  std::map<Rank, Connection*> of_peer_;
  std::uint32_t connected_ = 0;
  sim::TicketQueue<Incoming> incoming_;
  /// The tickets of what has been given to TCP, and when its bus has taken them.
  sim::Ring<sim::Timed<std::uint32_t>> leaving_;
  sim::Process process_{scope_.calendar(), [this] { run(); }};
};

}  // namespace

std::unique_ptr<Network> make_tcp_network(const sim::Scope& scope, const Config& config, byte_streams::Streams& streams,
                                          ports::DmaPort& port, Rights& rights) {
  return std::make_unique<TcpNetwork>(scope, sim::Clock(config.clock), streams, port, rights);
}

}  // namespace nicsim::accl
