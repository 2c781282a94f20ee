#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "proto/transport/work.h"
#include "proto/wire/opcode.h"
#include "software/os/buffer.h"

namespace nicsim::workloads {

enum class Verb : std::uint8_t { write, read, send, atomic };

struct WorkloadInfo {
  std::string_view name;
  Verb verb;
  bool measures_latency;
  std::string_view description;
};

inline constexpr auto kWorkloads = std::to_array<WorkloadInfo>({
    {"write_bw", Verb::write, false, "Bandwidth of RDMA WRITE"},
    {"read_bw", Verb::read, false, "Bandwidth of RDMA READ"},
    {"send_bw", Verb::send, false, "Bandwidth of SEND"},
    {"atomic_bw", Verb::atomic, false, "Rate of Fetch and Add, or Compare and Swap"},
    {"write_lat", Verb::write, true, "Latency of RDMA WRITE: half a ping-pong"},
    {"read_lat", Verb::read, true, "Latency of RDMA READ: the whole round trip"},
    {"send_lat", Verb::send, true, "Latency of SEND: half a ping-pong"},
    {"atomic_lat", Verb::atomic, true, "Latency of an atomic: the whole round trip"},
});

/// A workload's options as the user gave them. What is left out gets perftest's default.
struct Request {
  std::optional<std::uint64_t> size_B, iterations, mtu_B, qps, tx_depth, rx_depth, inline_B, post_list, cq_moderation,
      outstanding_reads, timeout, retry_count, window_B, offset_B;
  bool all_sizes = false;
  bool bidirectional = false;
  bool verify = false;
  std::optional<bool> is_compare_swap;
  proto::Service service = proto::Service::rc;
  software::MemoryKind memory = software::MemoryKind::host;
};

/// What the platform allows.
struct Limits {
  std::uint32_t link_mtu_B = 0;
  std::uint32_t max_reads = 0;
  bool has_gpu = false;
};

/// How the messages of one size are laid out in a buffer. Each QP has its own run of slots.
struct Slots {
  std::uint32_t size_B = 0;
  std::uint64_t first_B = 0;
  std::uint64_t stride_B = 0;
  std::uint64_t per_qp = 1;
  bool is_random = false;
};

/// A workload with every choice made.
struct Options {
  WorkloadInfo workload{};
  std::vector<std::uint32_t> sizes_B;
  proto::Operation operation{};
  proto::Service service{};
  software::MemoryKind memory{};
  std::uint64_t iterations = 0;  // for each QP
  std::uint32_t mtu_B = 0, qps = 0, tx_depth = 0, rx_depth = 0, inline_B = 0, post_list = 0, cq_moderation = 0;
  std::uint8_t outstanding_reads = 0, timeout = 0, retry_count = 0;
  std::uint64_t window_B = 0, offset_B = 0;
  bool bidirectional = false, verify = false;

  [[nodiscard]] Slots slots(std::uint32_t size_B) const;
  [[nodiscard]] std::uint64_t buffer_B() const;
  [[nodiscard]] std::uint32_t cq_entries() const;
};

/// Throws an InputError for a name that is not a workload, or options that do not go together.
Options resolve(std::string_view name, const Request& request, const Limits& limits);

}  // namespace nicsim::workloads
