#pragma once

#include <cstdint>

namespace nicsim::software {

/// What verbs programs may ask of a NIC. The defaults are those of the reference design.
struct NicLimits {
  std::uint32_t qps = 65535;
  std::uint32_t regions = 65535;
  /// The scatter or gather entries of one request.
  std::uint32_t segments = 16;
  std::uint32_t longest_message_B = 1U << 30U;
  /// The NIC has only RC QPs, each with its own receive queue. Without datagrams it has no QP 1, and so no rdma_cm.
  bool is_rc_only = false;
  bool has_atomics = true;
  bool sends_rpcs = true;
  /// A NIC without a page table takes bus addresses, so its regions are contiguous on the bus and always present.
  bool has_page_table = true;
};

}  // namespace nicsim::software
