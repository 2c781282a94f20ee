#pragma once

#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include "models/attach/config.h"
#include "models/nic/offload.h"
#include "models/roce/ring_front_end.h"
#include "proto/device/nic_registers.h"
#include "sim/register_map.h"
#include "sim/router.h"

// A front end is what software sees of a NIC: its registers, the layout of its queues, and the driver for them.

namespace nicsim::nic {

struct Config;

/// The address decoder behind a NIC's BAR, and the names of what lies there.
struct Bar {
  sim::Router router;
  sim::RegisterMap registers{};

  /// `file` is null for a target that is no set of registers, such as a memory.
  void add(const char* name, sim::AddressRange range, sim::MemoryTarget& target, const sim::RegisterFile* file) {
    registers.add({name, range, file});
    router.add_range(range).bind(target);
  }
  void add(const char* name, sim::AddressRange range, sim::RegisterFile& file) { add(name, range, file.socket, &file); }
};

/// The hardware of a front end on one NIC. This class is that of the reference design, and others override it.
class FrontEnd {
 public:
  struct Site {
    /// The NIC's own scope.
    sim::Scope scope;
    const roce::Config& engine;
    Bar& bar;
  };

  virtual ~FrontEnd() = default;

  /// Makes the queues from which the transport takes its work. `shell` holds the registers that every engine has.
  virtual std::unique_ptr<roce::FrontEnd> make_queues(const Site& site, ports::DmaPort& port,
                                                      sim::RegisterFile& shell) {
    return std::make_unique<roce::RingFrontEnd>(site.scope, site.engine, port, shell);
  }
  /// Makes the blocks that stand in the path of DMA behind the TLB.
  virtual std::vector<HostPortStage> make_stages(const Site& /*site*/) { return {}; }
  /// Tells those blocks when a reset begins and ends.
  virtual void set_in_reset(bool /*is_in_reset*/) {}
  /// Adds to what the driver is told of the NIC.
  virtual void describe(software::NicInfo& /*info*/) {}
};

/// The front end of one node's NICs. The defaults describe the reference design, which is built in.
struct FrontEndConfig {
  /// What messages call such a NIC, with its article.
  std::string_view name = "the reference NIC";
  software::NicLimits limits{};
  std::uint64_t bar_B = proto::nic_registers::kBar_B;
  bool has_processor = true;
  /// Refuses the settings that it cannot work with, and sizes the blocks whose keys it does not take.
  std::function<void(Config& nic, const link::Config& link)> fit = [](Config& /*nic*/, const link::Config& /*link*/) {};
  std::function<std::unique_ptr<FrontEnd>()> build = [] { return std::make_unique<FrontEnd>(); };
};

/// A part of a system: a choice of `nic.model`.
struct FrontEndKind {
  std::string_view name;
  /// Reads its keys. It is called for every node, so that they can be reported as idle unless it `is_chosen`.
  std::function<FrontEndConfig(const sim::Params& node, const attach::Config& host_link, bool is_chosen)> read;
};

}  // namespace nicsim::nic
