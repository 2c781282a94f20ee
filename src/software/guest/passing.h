#pragma once

#include <sys/socket.h>

#include <array>
#include <cstring>
#include <span>

namespace nicsim::guest {

/// A message on a Unix socket that may carry one descriptor.
class Envelope {
 public:
  explicit Envelope(std::span<iovec> parts) {
    message.msg_iov = parts.data();
    message.msg_iovlen = parts.size();
  }

  void make_room_for_descriptor() {
    message.msg_control = control_.data();
    message.msg_controllen = control_.size();
  }

  void enclose(int fd) {
    make_room_for_descriptor();
    cmsghdr* header = CMSG_FIRSTHDR(&message);
    header->cmsg_len = CMSG_LEN(sizeof fd);
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(header), &fd, sizeof fd);
  }

  /// The descriptor that came with the message, or -1.
  [[nodiscard]] int descriptor() const {
    int fd = -1;
    if (const cmsghdr* header = CMSG_FIRSTHDR(&message)) {
      std::memcpy(&fd, CMSG_DATA(header), sizeof fd);
    }
    return fd;
  }

  msghdr message{};

 private:
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control_{};
};

}  // namespace nicsim::guest
