#pragma once

#include <optional>

#include "models/attach/dma_engine.h"
#include "models/iommu/config.h"
#include "models/memory/config.h"

namespace nicsim::opencapi {

struct DeviceConfig : sim::Section {
  sim::Time latency = params.time(
      {"latency", "65ns", "1ns..1ms", assumed, "The time between the NIC's core and the data link layer, each way"});
  std::uint32_t command_B =
      params.size({"command_size", "128", "64|128|256", assumed, "The device's longest read or write"});
  std::uint32_t read_tags = params.count({"read_tags", "128", "1..4096", assumed, "The device's reads in flight"});
  std::uint32_t write_tags =
      params.count({"write_tags", "128", "1..4096", assumed, "The device's other commands in flight"});
  std::uint32_t credits = params.count(
      {"credits", "128", "2..4096", spec, "Responses that the device buffers; it holds half as many commands"});
  std::uint32_t data_credits =
      params.count({"data_credits", "256", "2..16384", spec,
                    "Data flits of responses that the device buffers; half as many of commands"});
  std::uint32_t actags = params.count({"actags", "64", "1..64", spec, "Contexts that the link has names for"});
  sim::Time long_backoff =
      params.time({"long_backoff", "6.4us", "100ns..1s", assumed, "The device's wait after the response 'retry'"});
  sim::Time short_backoff =
      params.time({"short_backoff", "100ns", "100ns..1s", assumed, "The device's wait after 'light retry'"});
  std::uint32_t touch_pages = params.count(
      {"touch_pages", "2", "0..64", assumed, "How many 4 KiB pages ahead of a stream the device touches; 0 for none"});
  bool touch_faults =
      params.flag({"touch_faults", "false", "false|true", assumed, "A touch of an absent page has it brought in"});
  bool wakes = params.choice<bool>({"notify", "interrupt", "interrupt|wake", assumed,
                                    "With wake, the device interrupts only if no thread is waiting to be woken"});
};

struct HostConfig : sim::Section {
  sim::Time latency = params.time({"latency", "50ns", "1ns..1ms", assumed,
                                   "The time between the data link layer and the processor's fabric, each way"});
  std::uint32_t line_B = params.size({"line_size", "128", "64|128|256", spec, "The host's longest read response"});
  std::uint32_t credits =
      params.count({"credits", "64", "1..4096", assumed, "Packets that each channel's buffer holds"});
  std::uint32_t data_credits =
      params.count({"data_credits", "128", "4..16384", assumed, "Data flits that a channel buffers"});
  std::uint32_t reads = params.count({"reads", "64", "1..4096", assumed, "Reads that the host works on at once"});
  std::uint32_t writes = params.count({"writes", "64", "1..4096", assumed, "Other commands that it works on at once"});
  std::uint32_t faults = params.count(
      {"faults", "4", "1..256", assumed, "Page faults that the host queues; a command with one more must retry"});
  sim::Time wake_time =
      params.time({"wake_time", "300ns", "1ns..100ms", assumed, "The time from a wake-up until the thread runs"});
};

/// Storage-class memory.
struct ScmConfig : sim::Section {
  std::uint32_t block_B = params.size(
      {"block_size", "256", "64|128|256|512|1024|2048|4096", assumed, "What the medium reads or writes at a time"});
  std::uint32_t partitions =
      params.count({"partitions", "32", "1..4096", assumed, "Blocks that the medium serves at once"});
  sim::Time read_time = params.time({"read_time", "300ns", "1ns..1ms", assumed, "The time to read a block"});
  sim::Time write_time = params.time(
      {"write_time", "1us", "1ns..10ms", assumed, "The time to write a block; writing part of one reads it first"});
};

/// The device's memory, which the host can address.
struct MemoryConfig : sim::Section {
  enum class Kind : std::uint8_t { dram, scm, tiered };

  explicit MemoryConfig(sim::Params its_params) : Section(std::move(its_params)) {
    if (kind != Kind::scm) {
      dram.emplace(memory::Config{params.child("dram"), {"70ns", "153.6Gbps", "16", "8KiB", "7.8us"}}).check();
    }
    if (kind != Kind::dram) {
      scm.emplace(ScmConfig{params.child("scm")});
    }
    if (kind == Kind::tiered) {
      tier_B =
          params.large_size({"dram.size", "1GiB", "4KiB..1024GiB", assumed, "Size of the direct-mapped DRAM tier"});
    }
  }

  Kind kind = params.choice<Kind>({"kind", "dram", "dram|scm|tiered", assumed,
                                   "DRAM, storage-class memory, or the first as a cache of the second"});
  std::uint64_t size_B = params.large_size({"size", "16GiB", "4KiB..1024GiB", assumed, "The size that the host sees"});
  std::optional<memory::Config> dram;
  std::optional<ScmConfig> scm;
  std::uint64_t tier_B = 0;
};

struct Config : sim::Section {
  std::uint32_t lanes = params.count({"lanes", "8", "4|8", spec, "Lanes of the link"});
  sim::BitRate lane_rate =
      params.rate({"lane_rate", "25.78125Gbps", "1Gbps..200Gbps", spec, "The rate of a lane, before 64b/66b coding"});
  sim::Time link_latency = params.time(
      {"link_latency", "45ns", "1ns..1ms", assumed, "The time through both ends' physical and data link layers"});
  std::uint32_t replay_flits =
      params.count({"replay_flits", "128", "16..4096", spec, "Flits that may await an acknowledgement"});
  std::uint32_t highest_template =
      params.count({"highest_template", "3", "0..3", spec, "The highest template of control flits in use"});
  bool bypasses_crc = params.flag({"crc_bypass", "false", "false|true", assumed,
                                   "Data goes on before its CRC is checked, and takes effect only after that"});
  attach::WriteOrder order = attach::declare_write_order(params);
  DeviceConfig device{params.child("device")};
  HostConfig host{params.child("host")};
  iommu::TranslatorConfig mmu{params.child("mmu"), iommu::Place::mmu, "512", "8"};
  MemoryConfig memory{params.child("memory")};

  /// The rate of flits on the link, as a clock with one cycle for each.
  [[nodiscard]] sim::Frequency flit_rate() const { return {lanes * lane_rate.bps * 64 / 66 / 512}; }

  void check() const {
    mmu.check();
    host.params.only_if(device.wakes, "wake_time", "opencapi.device.notify=wake");
    if (device.data_credits < std::min(device.command_B, host.line_B) / 64) {
      device.params.refuse("data_credits", "they must cover a read response; give at least 4");
    }
  }
};

}  // namespace nicsim::opencapi
