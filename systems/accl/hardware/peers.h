#pragma once

#include <map>

#include "sim/clock.h"
#include "sim/inbox.h"
#include "sim/simulation.h"
#include "systems/accl/formats/message.h"
#include "systems/accl/hardware/config.h"
#include "systems/accl/hardware/network.h"

namespace nicsim::accl {

/// The eager and the rendezvous protocol, for each peer. A sender has a credit or an address before it sends, so no
/// message ever waits in the transport for its receiver.
class Peers {
 public:
  Peers(const sim::Scope& scope, const Config& config, Network& network, sim::Process& process);

  /// These go into each header.
  Rank own = 0;
  std::uint32_t call = 0;

  void add(Rank peer);
  [[nodiscard]] bool knows(Rank peer) const { return channels_.contains(peer); }
  /// Sorts what has arrived. The owner's process calls it.
  void take_messages();
  void reset();

  [[nodiscard]] bool has_credit(Rank peer) const {
    const Channel& channel = channels_.at(peer);
    return channel.sent - channel.freed_there < tuning_.rx_buffers;
  }
  void take_credit(Rank peer) { ++channels_.at(peer).sent; }
  void send_eager(Rank peer, proto::ConstBytes payload, std::uint32_t ticket);
  [[nodiscard]] bool has_eager(Rank peer) const { return !channels_.at(peer).eager.empty(); }
  /// Copies the payload out. Its buffer stays taken until `free_eager`.
  sim::BufferRef take_eager(Rank peer, std::uint32_t length_B);
  void free_eager(Rank peer);

  /// Offers the peer a place to write to, and returns the number of that rendezvous for `is_written`.
  std::uint32_t give_address(Rank peer, const proto::Segment& place);
  [[nodiscard]] bool is_written(Rank peer, std::uint32_t rendezvous) const {
    return static_cast<std::int32_t>(channels_.at(peer).writes_done - rendezvous) > 0;
  }
  [[nodiscard]] bool has_address(Rank peer) const { return !channels_.at(peer).addresses.empty(); }
  proto::Segment take_address(Rank peer, std::uint32_t length_B);
  void send_done(Rank peer, std::uint32_t length_B);

 private:
  using Header = proto::accl::Header;

  /// The counts wrap.
  struct Channel {
    std::uint32_t next_sequence = 0;
    /// Eager messages to the peer, and those that it has said are out of its buffers.
    std::uint32_t sent = 0, freed_there = 0;
    std::uint32_t freed = 0, freed_and_told = 0;
    std::uint32_t addresses_given = 0, writes_done = 0;
    sim::Ring<sim::BufferRef> eager;
    sim::Ring<Header> addresses;
  };

  struct Arrival {
    Rank peer = 0;
    sim::BufferRef message;

    [[nodiscard]] Rank rank() const { return peer; }
  };

  void send(Rank peer, Header header, proto::ConstBytes payload = {}, Network::Ticket ticket = {});
  bool matches(const Header& header, std::uint32_t length_B);

  sim::Scope scope_;
  proto::accl::Tuning tuning_;
  sim::Clock clock_;
  Network& network_;
  std::map<Rank, Channel> channels_;
  sim::Inbox<Arrival> arrivals_;
  std::int64_t buffers_taken_ = 0;
  sim::Gauge buffers_ = scope_.gauge("rx_buffers", "buffers", 0, 8 * tuning_.rx_buffer_B);
  sim::Counter eager_messages_ = scope_.counter("eager_messages", "messages", "Eager segments sent");
  sim::Counter rendezvous_ = scope_.counter("rendezvous", "messages", "Segments sent by rendezvous");
};

}  // namespace nicsim::accl
