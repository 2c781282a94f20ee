#include "systems/opencapi/hardware/device_memory.h"

namespace nicsim::opencapi {

using sim::Time;

DeviceMemory::DeviceMemory(const sim::Scope& scope, const MemoryConfig& config)
    : storage(scope.calendar()), scope_(scope), config_(config) {
  if (config.dram) {
    dram_.emplace(scope.part("dram"), *config.dram, nullptr);
  }
}

Time DeviceMemory::access(sim::PhysicalAddress address, std::span<std::uint8_t> bytes, bool is_write) {
  is_write ? storage.write(address, bytes) : storage.read(address, bytes);
  const sim::AddressRange range{address.value, bytes.size()};
  if (!config_.scm) {
    return use_dram(range, is_write);
  }
  const ScmConfig& scm = *config_.scm;
  if (dram_) {
    return use_tiers(range, is_write, scm);
  }
  const bool reads = !is_write || range.size_B < scm.block_B;
  block_reads_ += reads ? 1 : 0;
  block_writes_ += is_write ? 1 : 0;
  return use_partition(range.base / scm.block_B,
                       (reads ? scm.read_time : Time{}) + (is_write ? scm.write_time : Time{}));
}

Time DeviceMemory::use_dram(sim::AddressRange range, bool is_write) {
  memory::Controller& dram = dram_.value();
  dram.catch_up(scope_.now());
  const auto lines = static_cast<std::int64_t>(sim::divide_up<std::uint64_t>(range.size_B, sim::kCacheLine_B));
  return dram.access(dram.entrance().occupy(scope_.now(), {lines}).end, range, is_write);
}

Time DeviceMemory::use_partition(std::uint64_t block, Time duration) {
  Partition& partition = partitions_[block % partitions_.size()];
  partition.busy += duration;
  busiest_partition_.time = std::max(busiest_partition_.time, partition.busy);
  return partition.free_at = std::max(partition.free_at, scope_.now()) + duration;
}

/// The tags are on the chip. A miss is answered from the block that it brings, and takes the DRAM for that block and
/// for a dirty one that makes room.
Time DeviceMemory::use_tiers(sim::AddressRange range, bool is_write, const ScmConfig& scm) {
  const std::uint64_t block = range.base / scm.block_B;
  const std::uint64_t place = block % (config_.tier_B / scm.block_B);
  const sim::AddressRange in_dram{place * scm.block_B, scm.block_B};
  Copy& copy = copies_.try_emplace(place, Copy{place, {}, begins_dirty}).first->second;
  Time done{};
  if (copy.block == block) {
    ++hits_;
    done = use_dram({in_dram.base + (range.base % scm.block_B), range.size_B}, is_write);
  } else {
    ++block_reads_;
    const Copy victim = std::exchange(copy, {block, use_partition(block, scm.read_time)});
    if (victim.is_dirty) {
      ++block_writes_;
      use_dram(in_dram, false);
      use_partition(victim.block, scm.write_time);
    }
    done = use_dram(in_dram, true);
  }
  copy.is_dirty = copy.is_dirty || is_write;
  return std::max(done, copy.there_at);
}

}  // namespace nicsim::opencapi
