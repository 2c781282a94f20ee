#pragma once

#include <algorithm>
#include <boost/unordered/unordered_flat_map.hpp>
#include <cstdint>

#include "proto/transport/work.h"

namespace nicsim::proto {

/// Rights on a region or a QP. The first four have the values of `ibv_access_flags`.
struct Access {
  enum Flag : std::uint8_t {
    kLocalRead = 0,
    kLocalWrite = 1U << 0U,
    kRemoteWrite = 1U << 1U,
    kRemoteRead = 1U << 2U,
    kRemoteAtomic = 1U << 3U,
    /// A SEND with invalidate may revoke the key, as it may that of a memory window.
    kRemoteInvalidate = 1U << 4U,
    /// Pages are brought in when the NIC first asks for them.
    kOnDemand = 1U << 6U,
    /// The program will not change bytes that the NIC has read, so its data cache may keep them.
    kConstant = 1U << 7U,
    kAll = kLocalWrite | kRemoteWrite | kRemoteRead | kRemoteAtomic,
  };
};

enum class ProtectionDomain : std::uint32_t {};

struct Region {
  sim::AddressRange range;
  unsigned access = 0;
  ProtectionDomain domain{};
  /// Added to an address in `range` before the TLB sees it. It keeps apart processes that use the same addresses.
  std::uint64_t displacement_B = 0;
};

class RegionTable {
 public:
  void add(Key key, const Region& region) {
    regions_[key] = region;
    has_displacements_ = has_displacements_ || region.displacement_B != 0;
  }
  void remove(Key key) { regions_.erase(key); }
  void clear() { regions_.clear(); }

  /// A front end whose work requests carry bus addresses and no keys sets this. Only the peer's accesses are checked.
  bool trusts_requests = false;

  /// An empty segment needs neither a key nor an address (rxe_resp.c, check_rkey).
  [[nodiscard]] bool allows(ProtectionDomain domain, const Segment& segment, unsigned access) const {
    if (segment.length_B == 0) {
      return true;
    }
    const Region* region = find(domain, segment.key, access);
    return region != nullptr && region->range.contains(segment.address.value, segment.length_B);
  }

  [[nodiscard]] bool allows(ProtectionDomain domain, const Segments& segments, unsigned access) const {
    return trusts_requests ||
           std::ranges::all_of(segments, [&](const Segment& segment) { return allows(domain, segment, access); });
  }

  /// Returns the address that the TLB is asked for, when `address` is used under this key.
  [[nodiscard]] sim::VirtualAddress displace(Key key, sim::VirtualAddress address) const {
    const auto found = has_displacements_ ? regions_.find(key) : regions_.end();
    return address + (found != regions_.end() ? found->second.displacement_B : 0);
  }

  void displace(Segments& segments) const {
    for (Segment& segment : segments) {
      segment.address = displace(segment.key, segment.address);
    }
  }

  [[nodiscard]] const Region* find(ProtectionDomain domain, Key key, unsigned access) const {
    const auto found = regions_.find(key);
    return found != regions_.end() && found->second.domain == domain && (found->second.access & access) == access
               ? &found->second
               : nullptr;
  }

 private:
  boost::unordered_flat_map<Key, Region> regions_;
  bool has_displacements_ = false;
};

}  // namespace nicsim::proto
