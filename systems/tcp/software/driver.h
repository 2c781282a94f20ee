#pragma once

#include "software/host.h"
#include "systems/tcp/formats/segment.h"

namespace nicsim::software {

/// The address of the TCP engine on a node's first NIC.
proto::tcp::Ipv4 tcp_address_of(unsigned node);

/// Gives that engine its addresses. Call it on every node before any opens a connection, and again after a reset.
void bring_up_tcp(Host& host);

}  // namespace nicsim::software
