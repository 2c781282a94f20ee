#pragma once

#include "proto/wire/packet.h"

namespace nicsim::proto {

/// Computes the invariant CRC of a complete frame and stores it.
void seal(const Layout& layout, Bytes frame);

bool has_valid_icrc(const Packet& packet);

}  // namespace nicsim::proto
