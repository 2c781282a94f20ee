#pragma once

#include <sys/socket.h>

#include <optional>

#include "software/guest/calls.h"

namespace nicsim::guest {

/// Nothing for a family other than IPv4 and IPv6.
std::optional<SocketAddress> address_from(const sockaddr* address);

/// An IPv4 address is written as one unless `is_v6` asks for its mapped form. Returns the length.
socklen_t write_address(const SocketAddress& address, bool is_v6, sockaddr_storage& into);

}  // namespace nicsim::guest
