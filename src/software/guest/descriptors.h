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
/// The child of a fork must not keep its parent's sockets to the simulator.
void close_reserved_descriptors();

/// Returns a new descriptor, or -1. `flags` are SOCK_NONBLOCK and SOCK_CLOEXEC.
int take_descriptor(Role role, int flags);
/// Like `take_descriptor`, and the simulator makes what stands behind it.
int open_descriptor(DescriptorKind kind, Role role = Role::channel, int flags = SOCK_CLOEXEC);

/// The time until which a call on the descriptor may wait. `option` is SO_RCVTIMEO or SO_SNDTIMEO.
Time deadline_of(int fd, int option = SO_RCVTIMEO);
inline Answer<Event> take_event(int fd) { return call_and_wait(TakeEvent{{fd}, deadline_of(fd)}); }

/// Takes a descriptor that is being closed out of the epoll sets.
void forget_in_epoll(int fd);
/// Lets the other threads run until a real descriptor can be read.
void wait_until_readable(int fd);
/// Reads from a real descriptor that another thread may have to write to first.
ssize_t read_real(int fd, int flags, const std::function<ssize_t()>& transfer);

}  // namespace nicsim::guest
