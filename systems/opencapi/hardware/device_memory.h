#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <vector>

#include "models/memory/controller.h"
#include "sim/storage.h"
#include "systems/opencapi/hardware/config.h"

namespace nicsim::opencapi {

/// The memory on the device: DRAM, storage-class memory, or the first as a write-back cache of the second.
class DeviceMemory {
 public:
  DeviceMemory(const sim::Scope& scope, const MemoryConfig& config);

  sim::Storage storage;

  /// The blocks that the DRAM tier holds at first count as written, as they would be after a long run of stores.
  bool begins_dirty = false;

  /// Moves the bytes of an access within one line now, and returns when it is done.
  sim::Time access(sim::PhysicalAddress address, std::span<std::uint8_t> bytes, bool is_write);

 private:
  /// What a place of the DRAM holds of the medium behind it. At first that is the block of its own number.
  struct Copy {
    std::uint64_t block = 0;
    sim::Time there_at{};
    bool is_dirty = false;
  };

  struct Partition {
    sim::Time free_at{}, busy{};
  };

  sim::Time use_dram(sim::AddressRange range, bool is_write);
  sim::Time use_partition(std::uint64_t block, sim::Time duration);
  sim::Time use_tiers(sim::AddressRange range, bool is_write, const ScmConfig& scm);

  sim::Scope scope_;
  MemoryConfig config_;
  std::optional<memory::Controller> dram_;
  std::vector<Partition> partitions_ = std::vector<Partition>(config_.scm ? config_.scm->partitions : 0);
  sim::Resource& busiest_partition_ = scope_.rate(
      "scm", {config_.params.raise("scm.partitions"), config_.params.lower("scm.write_time", "scm.read_time")});
  boost::unordered_flat_map<std::uint64_t, Copy> copies_;  // by place
  sim::Counter hits_ = scope_.counter("tier_hits", "accesses", "Accesses that found their block in the DRAM tier");
  sim::Counter block_reads_ = scope_.counter("scm_reads", "blocks", "Blocks read from storage-class memory");
  sim::Counter block_writes_ = scope_.counter("scm_writes", "blocks", "Blocks written to storage-class memory");
};

}  // namespace nicsim::opencapi
