#include <sys/uio.h>
#include <unistd.h>

#include <cstring>

#include "software/guest/addresses.h"
#include "software/guest/descriptors.h"

// TCP between the programs, which the simulator serves.

using namespace nicsim::guest;

namespace {

int name_of(int fd, bool of_peer, sockaddr* into, socklen_t* size_B) {
  const auto answer = call(SocketName{{fd}, of_peer});
  if (answer.error == 0 && into != nullptr) {
    sockaddr_storage whole{};
    const socklen_t whole_B = write_address(answer.reply, role_of(fd) == Role::socket6, whole);
    std::memcpy(into, &whole, std::min(*size_B, whole_B));
    *size_B = whole_B;
  }
  return answer.status();
}

template <class Request>
int call_with_address(int fd, const sockaddr* address) {
  const std::optional parsed = address_from(address);
  return status_of(parsed ? call(Request{{fd}, *parsed}).error : EAFNOSUPPORT);
}

/// Moves one part after another, until one is not moved whole.
template <class Move>
ssize_t move_parts(std::span<const iovec> parts, const Move& move) {
  ssize_t total_B = 0;
  for (const iovec& part : parts) {
    const ssize_t moved_B = move(part, total_B > 0);
    if (moved_B < 0) {
      return total_B > 0 ? total_B : -1;
    }
    total_B += moved_B;
    if (static_cast<std::size_t>(moved_B) < part.iov_len) {
      break;
    }
  }
  return total_B;
}

ssize_t send_parts(int fd, std::span<const iovec> parts, int flags) {
  return move_parts(
      parts, [&](const iovec& part, bool /*has_begun*/) { return send(fd, part.iov_base, part.iov_len, flags); });
}

ssize_t receive_parts(int fd, std::span<const iovec> parts, int flags) {
  return move_parts(parts, [&](const iovec& part, bool has_begun) {
    return recv(fd, part.iov_base, part.iov_len,
                has_begun && (flags & MSG_WAITALL) == 0 ? flags | MSG_DONTWAIT : flags);
  });
}

}  // namespace

extern "C" {

// Once a process has joined, no thread or forked child of it reaches the real network.
int socket(int family, int type, int protocol) noexcept {
  if (welcome.nodes == 0 || (family != AF_INET && family != AF_INET6 && family != AF_PACKET)) {
    return NEXT(socket)(family, type, protocol);
  }
  const int flags = type & (SOCK_NONBLOCK | SOCK_CLOEXEC);
  if (family == AF_PACKET || (type & ~flags) != SOCK_STREAM) {
    return refuse("a socket other than TCP"), -1;
  }
  return open_descriptor(DescriptorKind::socket, family == AF_INET ? Role::socket4 : Role::socket6, flags);
}

int bind(int fd, const sockaddr* address, socklen_t size_B) noexcept {
  return is_socket(fd) ? call_with_address<Bind>(fd, address) : NEXT(bind)(fd, address, size_B);
}

int connect(int fd, const sockaddr* address, socklen_t size_B) {
  return is_socket(fd) ? call_with_address<Connect>(fd, address) : NEXT(connect)(fd, address, size_B);
}

int listen(int fd, int backlog) noexcept {
  return is_socket(fd) ? call(Listen{{fd}}).status() : NEXT(listen)(fd, backlog);
}

int accept4(int fd, sockaddr* peer, socklen_t* size_B, int flags) {
  if (!is_socket(fd)) {
    return NEXT(accept4)(fd, peer, size_B, flags);
  }
  const int accepted = take_descriptor(role_of(fd), flags);
  if (accepted < 0) {
    return -1;
  }
  if (const auto answer = call_and_wait(Accept{{fd}, accepted, deadline_of(fd)}); answer.error != 0) {
    set_role(accepted, Role::real);
    close(accepted);
    return answer.status();
  }
  name_of(accepted, true, peer, size_B);
  return accepted;
}

int accept(int fd, sockaddr* peer, socklen_t* size_B) { return accept4(fd, peer, size_B, 0); }

int shutdown(int fd, int how) noexcept {
  return is_socket(fd) ? call(Shutdown{{fd}, how}).status() : NEXT(shutdown)(fd, how);
}

int getsockname(int fd, sockaddr* into, socklen_t* size_B) noexcept {
  return is_socket(fd) ? name_of(fd, false, into, size_B) : NEXT(getsockname)(fd, into, size_B);
}

int getpeername(int fd, sockaddr* into, socklen_t* size_B) noexcept {
  return is_socket(fd) ? name_of(fd, true, into, size_B) : NEXT(getpeername)(fd, into, size_B);
}

// The stand-in socket keeps the timeouts. The other options tune a stack that is not there.
int setsockopt(int fd, int level, int option, const void* value, socklen_t size_B) noexcept {
  const int result = NEXT(setsockopt)(fd, level, option, value, size_B);
  return is_socket(fd) ? 0 : result;
}

int getsockopt(int fd, int level, int option, void* value, socklen_t* size_B) noexcept {
  return is_socket(fd) && level != SOL_SOCKET ? (std::memset(value, 0, *size_B), 0)
                                              : NEXT(getsockopt)(fd, level, option, value, size_B);
}

ssize_t send(int fd, const void* from, std::size_t size_B, int flags) {
  if (!is_socket(fd)) {
    return NEXT(send)(fd, from, size_B, flags);
  }
  const Time deadline = (flags & MSG_DONTWAIT) != 0 ? Time{} : deadline_of(fd, SO_SNDTIMEO);
  for (ConstBytes rest(static_cast<const std::byte*>(from), size_B); !rest.empty();) {
    const ConstBytes piece = rest.first(std::min(rest.size(), kLongestTail_B));
    if (const auto answer = call_and_wait(Send{{fd}, deadline}, {piece}); answer.error != 0) {
      if (answer.error == EPIPE && (flags & MSG_NOSIGNAL) == 0) {
        raise(SIGPIPE);
      }
      return rest.size() < size_B ? static_cast<ssize_t>(size_B - rest.size()) : answer.status();
    }
    rest = rest.subspan(piece.size());
  }
  return static_cast<ssize_t>(size_B);
}

ssize_t recv(int fd, void* into, std::size_t size_B, int flags) {
  if (!is_socket(fd)) {
    return read_real(fd, flags, [&] { return NEXT(recv)(fd, into, size_B, flags); });
  }
  const Time deadline = (flags & MSG_DONTWAIT) != 0 ? Time{} : deadline_of(fd);
  const bool peeks = (flags & MSG_PEEK) != 0;
  std::size_t done_B = 0;
  while (done_B < size_B) {
    const Bytes room(static_cast<std::byte*>(into) + done_B, std::min(size_B - done_B, kLongestTail_B));
    const auto answer = call_and_wait(Receive{{fd}, room.size(), peeks, deadline}, {{}, room});
    if (answer.error != 0 && done_B == 0) {
      return answer.status();
    }
    done_B += answer.tail_B;
    if (answer.tail_B == 0 || peeks || (flags & MSG_WAITALL) == 0) {
      break;
    }
  }
  return static_cast<ssize_t>(done_B);
}

ssize_t __recv_chk(int fd, void* into, std::size_t size_B, std::size_t room_B, int flags) {
  return recv(fd, into, std::min(size_B, room_B), flags);
}

ssize_t sendto(int fd, const void* from, std::size_t size_B, int flags, const sockaddr* to, socklen_t to_B) {
  return is_socket(fd) ? send(fd, from, size_B, flags) : NEXT(sendto)(fd, from, size_B, flags, to, to_B);
}

ssize_t recvfrom(int fd, void* into, std::size_t size_B, int flags, sockaddr* from, socklen_t* from_B) {
  return is_socket(fd) ? recv(fd, into, size_B, flags) : NEXT(recvfrom)(fd, into, size_B, flags, from, from_B);
}

ssize_t writev(int fd, const iovec* parts, int count) {
  return is_socket(fd) ? send_parts(fd, {parts, static_cast<std::size_t>(count)}, 0) : NEXT(writev)(fd, parts, count);
}

ssize_t readv(int fd, const iovec* parts, int count) {
  return is_socket(fd) ? receive_parts(fd, {parts, static_cast<std::size_t>(count)}, 0) : NEXT(readv)(fd, parts, count);
}

ssize_t sendmsg(int fd, const msghdr* message, int flags) {
  return is_socket(fd) ? send_parts(fd, {message->msg_iov, message->msg_iovlen}, flags)
                       : NEXT(sendmsg)(fd, message, flags);
}

ssize_t recvmsg(int fd, msghdr* message, int flags) {
  return is_socket(fd) ? receive_parts(fd, {message->msg_iov, message->msg_iovlen}, flags)
                       : NEXT(recvmsg)(fd, message, flags);
}
}
