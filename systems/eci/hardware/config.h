#pragma once

#include <string>

#include "models/attach/dma_engine.h"
#include "models/memory/config.h"
#include "systems/eci/formats/home_map.h"

namespace nicsim::eci {

struct CacheConfig : sim::Section {
  std::uint32_t size_B =
      params.size({"size", "16MiB", "128..512MiB", spec, "The room in the CPU's L2 for lines whose home is the FPGA"});
  std::uint32_t ways = params.count({"ways", "16", "1..64", spec, "Ways of each set"});
  sim::Cycles cycles = params.cycles(
      {"cycles", "40", "1..100000", assumed, "Cycles of host.clock for the L2 to send a miss or take a message"});

  [[nodiscard]] std::uint32_t lines() const { return size_B / proto::eci::kLine_B; }
};

struct DirectoryConfig : sim::Section {
  std::uint32_t sets = params.count({"sets", "8192", "2..4194304", spec, "Sets of the directory, over both slices"});
  std::uint32_t ways = params.count({"ways", "16", "1..128", spec, "Lines that a set tracks; it never evicts"});
  std::uint32_t units = params.count({"units", "32", "1..1024", spec, "Units of each of the two slices"});
  sim::Cycles cycles = params.cycles({"cycles", "6", "1..100000", assumed, "Cycles that a unit takes for a table row"});
};

struct Config : sim::Section {
  std::uint32_t links = params.count({"links", "2", "1|2", spec, "Links between the CPU and the FPGA"});
  std::uint32_t lanes = params.count({"lanes", "12", "1..48", spec, "Lanes of each link, each way"});
  sim::BitRate lane_rate =
      params.rate({"lane_rate", "10.3125Gbps", "1Gbps..120Gbps", spec, "The rate of a lane, before 64b/67b coding"});
  sim::Time link_latency = params.time(
      {"link_latency", "85ns", "1ns..1ms", fitted, "A block's time through transceivers, framing and CRC, each way"});
  std::uint32_t data_credits = params.count(
      {"data_credits", "256", "32..65536", assumed, "Words that each of the channels 0 to 5 buffers, on each link"});
  std::uint32_t header_credits =
      params.count({"header_credits", "32", "8..65536", assumed, "Words that each of the channels 6 to 12 buffers"});
  std::uint32_t replay_blocks =
      params.count({"replay_blocks", "256", "16..65536", spec, "Blocks that a link keeps until they are acknowledged"});
  sim::Frequency clock = params.frequency(
      {"clock", "322.265625MHz", "10MHz..10GHz", spec, "The clock of the FPGA's link end and directory"});
  std::uint32_t ids = params.count({"ids", "32", "1..1024", spec, "Requests that one channel may have open"});
  sim::Cycles dma_cycles =
      params.cycles({"dma_cycles", "12", "1..100000", assumed, "Cycles between the NIC's DMA and the link, each way"});
  attach::WriteOrder order = attach::declare_write_order(params);
  sim::Time io_latency = params.time(
      {"io_latency", "260ns", "1ns..1ms", fitted, "A register access's time through both I/O bridges, each way"});
  bool has_doorbell_lines =
      params.choice<bool>({"doorbells", "registers", "registers|lines", assumed, "How a send request is announced"});
  proto::eci::Completions completions = params.choice<proto::eci::Completions>(
      {"completions", "memory", "memory|lines|held_lines", assumed,
       "A core polls host memory, polls the FPGA's memory in its cache, or has the FPGA hold its read back"});
  std::string protocol =
      params.path({"protocol", "none", "FILE", assumed, "A table for the directory, in place of the shipped one"});
  CacheConfig cache{params.child("cache")};
  DirectoryConfig directory{params.child("directory")};
  memory::Config memory{params.child("memory"), {"100ns", "307.2Gbps", "0", "8KiB", "7.8us"}};

  [[nodiscard]] bool uses_lines() const { return has_doorbell_lines || completions != proto::eci::Completions::memory; }
  [[nodiscard]] bool uses_fpga_memory() const { return completions == proto::eci::Completions::lines; }

  void check() const {
    params.only_if(uses_lines(), "protocol directory.* cache.size cache.ways",
                   "eci.doorbells or eci.completions as lines");
    params.only_if(uses_fpga_memory(), "memory.*", "eci.completions=lines");
    memory.check();
    cache.params.check_sets("size", cache.lines(), cache.ways);
    if (cache.size_B % proto::eci::kLine_B != 0) {
      cache.params.refuse("size", "give a multiple of the line's 128 B");
    }
    if (directory.sets % (2 * directory.units) != 0) {
      directory.params.refuse("sets",
                              "each unit has whole sets; give a multiple of twice " + params.key("directory.units"));
    }
  }
};

}  // namespace nicsim::eci
