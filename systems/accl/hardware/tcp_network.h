#pragma once

#include <map>

#include "models/ports/byte_streams.h"
#include "models/ports/dma_port.h"
#include "sim/clock.h"
#include "sim/tickets.h"
#include "systems/accl/formats/message.h"
#include "systems/accl/hardware/network.h"

namespace nicsim::accl {

/// A TCP connection for each peer, which the higher rank opens. TCP has no WRITE, so a rendezvous' segment has a header
/// too, and the receiving engine writes it to the address in there.
class TcpNetwork final : public Network, byte_streams::User {
 public:
  TcpNetwork(const sim::Scope& scope, const sim::Clock& clock, byte_streams::Streams& streams, ports::DmaPort& port,
             Rights& rights);

  [[nodiscard]] bool is_tcp() const override { return true; }
  void join(Rank own) override;
  void open(Rank peer, std::uint32_t handle) override;
  [[nodiscard]] std::uint32_t connected() const override { return connected_; }
  [[nodiscard]] std::uint32_t unfinished() const override;
  void send(Rank peer, sim::BufferRef message, Ticket ticket) override;
  void write(Rank peer, const proto::Segment& target, std::uint32_t offset_B, sim::BufferRef chunk,
             Ticket ticket) override;
  void reset() override;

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
    std::optional<proto::accl::Header> header{};
    std::uint32_t received_B = 0;
  };

  /// A message, or a piece of a segment on its way to memory. They end in order.
  struct Incoming {
    Rank peer = 0;
    sim::BufferRef message;
    sim::Time ready_at{};
    unsigned writes_open = 0;
  };

  void on_open(byte_streams::Session session, byte_streams::Endpoint peer) override;
  void on_readable(byte_streams::Session /*session*/) override { wake(); }
  void on_space(byte_streams::Session /*session*/) override { wake(); }
  void on_end(byte_streams::Session session, byte_streams::Ending ending) override;

  void wake() { process_.wake_at(clock_.edge_after(scope_.now())); }
  void on_written(std::uint32_t ticket, const ports::HostReply& reply);
  void transmit(Connection& connection);
  /// False if too little has come.
  bool receive(Connection& connection, Rank peer);
  bool receive_data(Connection& connection, const proto::accl::Header& header);
  void run();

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

}  // namespace nicsim::accl
