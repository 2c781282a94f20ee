#pragma once

#include <optional>

#include "models/memory/dram_config.h"

namespace nicsim::card {

/// The row of 4x4 switches between the ports and the channels of AMD's HBM controller (PG276).
struct SwitchConfig : sim::Section {
  sim::Cycles cycles =
      params.cycles({"cycles", "7", "0..1000", fitted, "The cycles that the switch adds to every access"});
  sim::Cycles link_cycles =
      params.cycles({"link_cycles", "1", "1..1000", fitted, "Cycles for each side link on the way, there and back"});
  sim::Cycles through_cycles =
      params.cycles({"through_cycles", "1", "0..1000", fitted, "Cycles for each switch that an access passes through"});
  sim::Cycles stack_cycles =
      params.cycles({"stack_cycles", "9", "0..1000", fitted,
                     "Further cycles for the link between two stacks of 16 channels, there and back"});
  sim::Cycles dead_cycles = params.cycles(
      {"dead_cycles", "1", "0..1000", spec, "Cycles that a side link rests between the writes of two ports"});
  std::uint32_t link_bursts =
      params.count({"link_bursts", "4", "1..256", assumed, "Requests that may wait at the end of a side link"});
};

/// A memory on an FPGA card: channels with an AXI port each.
struct Config {
  using enum sim::Origin;
  memory::DramConfig dram;

  sim::Cycles latency =
      dram.params.cycles({"latency_cycles", dram.either("48", "22"), "2..100000", fitted,
                          "Cycles from the address to the data of one beat, in an open row of its own channel"});
  std::uint32_t outstanding = dram.params.count(
      {"outstanding", "64", "1..1024", assumed, "Read bursts that a port has in flight, and as many write bursts"});
  // AMD's HBM controller reorders only with its own mapping.
  bool reorders =
      dram.params.flag({"reorder", dram.either(dram.has_default_mapping, true) ? "true" : "false", "false|true",
                        dram.either(spec, assumed), "The command in the queue that can go soonest goes first"});
  std::uint32_t age_limit =
      dram.params.count({"age_limit", "127", "1..1000000", assumed, "Newer commands that may pass one in the queue"});
  std::optional<SwitchConfig> crossbar = read_switch();

  /// AXI3 has bursts of up to 16 beats, and AXI4 of a page.
  [[nodiscard]] std::uint32_t burst_B() const { return dram.either(512U, 4096U); }
  [[nodiscard]] std::uint64_t size_B() const { return dram.channels * dram.channel_B(); }

  [[nodiscard]] std::optional<SwitchConfig> read_switch() const {
    if (dram.standard != memory::Standard::hbm2) {
      return std::nullopt;
    }
    const SwitchConfig config{dram.params.child("switch")};
    const bool is_enabled = config.params.flag(
        {"enabled", "false", "false|true", assumed, "Each port reaches every channel, and not just its own"});
    config.params.only_if(is_enabled, "cycles link_* through_cycles stack_cycles dead_cycles",
                          config.params.key("enabled") + "=true");
    return is_enabled ? std::optional(config) : std::nullopt;
  }
};

/// The memories of one node's card. The keys of one that is absent are unknown.
struct Memories {
  sim::Params params;

  std::optional<Config> hbm = read("hbm", memory::Standard::hbm2, "The card has HBM2, for mem_bw and mem_lat");
  std::optional<Config> ddr = read("ddr", memory::Standard::ddr4, "The card has DDR4, for mem_bw and mem_lat");

  [[nodiscard]] std::optional<Config> read(const char* name, memory::Standard standard, const char* description) const {
    const sim::Params section = params.child(name);
    const bool is_there = section.flag({"enabled", "false", "false|true", sim::Origin::assumed, description});
    return is_there ? std::optional(Config{{section, standard}}) : std::nullopt;
  }
};

}  // namespace nicsim::card
