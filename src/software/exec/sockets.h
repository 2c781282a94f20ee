#pragma once

#include <memory>
#include <vector>

#include "software/exec/kernel.h"

namespace nicsim::exec {

class Socket;

/// The management network that carries programs' TCP, as its bound sockets by node and port. It has a delay, no
/// bandwidth limit, and nothing on the NICs' cable.
using Network = std::map<unsigned, std::map<std::uint16_t, Socket*>>;

/// Enters the owner under the port, or for port 0 under the first that is free, and returns that port.
template <class Owner>
std::uint16_t claim_port(std::map<std::uint16_t, Owner>& bound, std::uint16_t wanted, Owner owner) {
  constexpr std::uint16_t kFirstFreePort = 32768;  // as on Linux
  for (std::uint16_t port = kFirstFreePort; wanted == 0 && port != 0; ++port) {
    wanted = bound.contains(port) ? 0 : port;
  }
  require(wanted != 0 && bound.emplace(wanted, owner).second, EADDRINUSE);
  return wanted;
}

/// How long a client waits for a server to listen, so that the order in which programs start decides nothing.
inline constexpr Time kPatienceForListener = std::chrono::seconds(10);

class Socket final : public Descriptor {
 public:
  /// One direction of a connection.
  struct Stream {
    struct Chunk {
      Time arrives;
      std::vector<std::uint8_t> bytes;
      std::size_t taken_B = 0;
    };

    std::deque<Chunk> chunks;
    std::size_t queued_B = 0;
    std::uint64_t chunks_sent = 0, times_relieved = 0;
    Time end_arrives = sim::kNever;
    /// The reader has closed, and the writer has not heard of it until it has written once more.
    bool is_abandoned = false, is_broken = false;
  };

  Socket(Network& network, const Kernel& kernel) : network_(network), kernel_(kernel) {}
  Socket(const Socket&) = delete;
  Socket& operator=(const Socket&) = delete;
  ~Socket() override;

  [[nodiscard]] State state(Time now) const override;
  [[nodiscard]] std::string awaited() const override;

  void bind(const guest::SocketAddress& address);
  void listen();
  /// Returns null if nobody listens there yet.
  [[nodiscard]] Socket* listener_at(const guest::SocketAddress& address) const;
  void connect(Socket& listener, const guest::SocketAddress& address);
  void shut_down(int how);

  // These need `state` to show that they can go ahead.
  std::shared_ptr<Socket> accept() {
    std::shared_ptr accepted = std::move(backlog_.front().second);
    backlog_.pop_front();
    ++accepted_;
    return accepted;
  }
  void send(proto::ConstBytes bytes);
  void receive(std::size_t most_B, bool peeks, std::vector<std::uint8_t>& into);

  [[nodiscard]] bool is_connected() const { return in_ != nullptr; }
  [[nodiscard]] bool is_listening() const { return is_listening_; }

  guest::SocketAddress local, peer;

 private:
  static constexpr std::size_t kSendBuffer_B = 4 * sim::kMiB;

  [[nodiscard]] Time arrival() const { return kernel_.now() + kernel_.host.machine.costs.socket; }

  Network& network_;
  const Kernel& kernel_;
  bool owns_port_ = false, is_listening_ = false;
  std::shared_ptr<Stream> in_, out_;
  std::deque<std::pair<Time, std::shared_ptr<Socket>>> backlog_;
  std::uint64_t accepted_ = 0;
};

}  // namespace nicsim::exec
