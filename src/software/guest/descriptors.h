#pragma once

#include <sys/socket.h>

#include <functional>

#include "software/guest/link.h"

namespace nicsim::guest {

/// What a descriptor is. A simulated one holds its number with a Unix socket that is connected to nothing.
enum class Role : std::uint8_t { real, reserved, channel, socket4, socket6 };

Role role_of(int fd);
void set_role(int fd, Role role);
inline bool is_socket(int fd) { return role_of(fd) == Role::socket4 || role_of(fd) == Role::socket6; }
inline bool is_served(int fd) { return is_socket(fd) || role_of(fd) == Role::channel; }
/// In the child of a fork.
void close_reserved_descriptors();

/// -1 if there is none. `flags` are SOCK_NONBLOCK and SOCK_CLOEXEC.
int take_descriptor(Role role, int flags);
int open_channel(DescriptorKind kind);

/// Until when a call on it may wait. `option` is SO_RCVTIMEO or SO_SNDTIMEO.
Time deadline_of(int fd, int option = SO_RCVTIMEO);
inline Answer<Event> take_event(int fd) { return call_and_wait(TakeEvent{{}, fd, deadline_of(fd)}); }

/// Takes a descriptor that is being closed out of the epoll sets.
void forget_in_epoll(int fd);
/// Lets the other threads run until a real descriptor can be read.
void wait_until_readable(int fd);
/// Reads from a real descriptor that another thread may have to write to first.
ssize_t read_real(int fd, int flags, const std::function<ssize_t()>& transfer);

}  // namespace nicsim::guest
