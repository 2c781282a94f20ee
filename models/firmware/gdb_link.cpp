#include "models/firmware/gdb_link.h"

#include <fmt/format.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <cerrno>
#include <numeric>
#include <system_error>

#include "sim/error.h"

namespace nicsim::firmware {
namespace {

std::string checksum_of(std::string_view packet) {
  return fmt::format("{:02x}", std::accumulate(packet.begin(), packet.end(), 0U, [](unsigned sum, unsigned char byte) {
                                 return sum + byte;
                               }) % 256);
}

}  // namespace

GdbLink::GdbLink(std::uint16_t port) : listener_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  const int on = 1;
  setsockopt(listener_.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  setsockopt(listener_.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {}};
  socklen_t length_B = sizeof address;
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  if (bind(listener_.get(), generic, length_B) != 0 || listen(listener_.get(), 1) != 0 ||
      getsockname(listener_.get(), generic, &length_B) != 0) {
    throw sim::InputError(fmt::format("--gdb: port {} cannot be used: {}; choose another, or 0 for any", port,
                                      std::generic_category().message(errno)));
  }
  port_ = ntohs(address.sin_port);
}

void GdbLink::accept() {
  connection_ = sim::OwnedFd(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
  listener_ = sim::OwnedFd();
  if (!is_connected()) {
    throw sim::RunError("no debugger connected");
  }
}

std::optional<char> GdbLink::next_byte(int flags) {
  char byte = 0;
  const ssize_t count = TEMP_FAILURE_RETRY(recv(connection_.get(), &byte, 1, flags));
  if (count == 0 || (count < 0 && errno != EAGAIN)) {
    hang_up();
  }
  return count == 1 ? std::optional(byte) : std::nullopt;
}

void GdbLink::send_raw(std::string_view bytes) {
  if (TEMP_FAILURE_RETRY(::send(connection_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL)) != std::ssize(bytes)) {
    hang_up();
  }
}

void GdbLink::send(std::string_view packet) { send_raw(fmt::format("${}#{}", packet, checksum_of(packet))); }

std::optional<std::string> GdbLink::receive() {
  constexpr std::size_t kTail_B = 3;
  std::string text;
  while (const std::optional byte = next_byte(0)) {
    if (*byte == '$' || text.size() > kLongestPacket_B + kTail_B) {
      text.clear();
    }
    text += *byte;
    if (text.starts_with('$') && text.size() > kTail_B && text[text.size() - kTail_B] == '#') {
      std::string packet = text.substr(1, text.size() - kTail_B - 1);
      const bool is_whole = text.ends_with(checksum_of(packet));
      send_raw(is_whole ? "+" : "-");
      if (is_whole) {
        return packet;
      }
      text.clear();
    }
  }
  return std::nullopt;
}

bool GdbLink::is_interrupted() {
  while (const std::optional byte = next_byte(MSG_DONTWAIT)) {
    if (*byte == '\x03') {
      return true;
    }
  }
  return false;
}

}  // namespace nicsim::firmware
