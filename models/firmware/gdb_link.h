#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "sim/owned_fd.h"

namespace nicsim::firmware {

/// The packets of GDB's remote protocol, over one TCP connection on the loopback address.
class GdbLink {
 public:
  /// Port 0 is any free one. Throws an InputError if it cannot listen there.
  explicit GdbLink(std::uint16_t port);

  [[nodiscard]] std::uint16_t port() const { return port_; }
  [[nodiscard]] bool is_connected() const { return connection_.get() >= 0; }

  /// Waits for the one debugger that it will ever serve.
  void accept();
  void hang_up() { connection_ = sim::OwnedFd(); }

  /// Waits for a packet. Returns nothing if the debugger has gone.
  std::optional<std::string> receive();
  void send(std::string_view packet);
  /// Closing the connection before GDB's acknowledgement has come would lose the last packet.
  void await_acknowledgement() { next_byte(0); }
  /// Whether the user has pressed Ctrl-C. It does not wait.
  bool is_interrupted();

  static constexpr std::size_t kLongestPacket_B = 4096;

 private:
  std::optional<char> next_byte(int flags);
  void send_raw(std::string_view bytes);

  sim::OwnedFd listener_;
  sim::OwnedFd connection_;
  std::uint16_t port_ = 0;
};

}  // namespace nicsim::firmware
