#pragma once

#include <array>

#include "models/firmware/bus_master.h"
#include "models/firmware/dma_engine.h"
#include "proto/device/page_table.h"

namespace nicsim::firmware {

/// The custom instructions that walk page tables (`miss_handler=asip`). They hold 64-bit addresses in registers of
/// their own, and reach the TLB without the bridge and host memory without a descriptor.
class PageWalkUnit {
 public:
  PageWalkUnit(const sim::Scope& scope, BusMaster& bus, DmaEngine& dma) : scope_(scope), bus_(bus), dma_(dma) {}

  /// False if the instruction is illegal. Otherwise `reply` gets the value for its rd.
  bool execute(unsigned funct3, std::uint32_t level, sim::Time at, const BusMaster::Reply& reply);

 private:
  struct Table {
    /// The bits of a virtual address above those that this table translates.
    std::uint64_t tag = 0;
    sim::BusAddress address;
  };

  void begin(sim::Time at, const BusMaster::Reply& reply);
  [[nodiscard]] unsigned lowest_known_level() const;
  void load(unsigned level, sim::Time at, const BusMaster::Reply& reply);

  sim::Scope scope_;
  BusMaster& bus_;
  DmaEngine& dma_;
  std::uint64_t page_ = 0;
  proto::TableEntry entry_;
  /// The last table that was met at each level.
  std::array<std::optional<Table>, proto::kTableLevels> tables_{};
};

}  // namespace nicsim::firmware
