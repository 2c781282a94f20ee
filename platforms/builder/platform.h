#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "platforms/builder/fabric.h"
#include "platforms/builder/node.h"
#include "report/capture/pcap_writer.h"
#include "report/output_file.h"
#include "report/perfetto.h"
#include "report/results.h"
#include "report/vcd.h"

namespace nicsim::platforms {

struct RunOptions {
  std::uint64_t seed = 1;
  bool shortcuts = true;
  /// Where to write a capture, if anywhere.
  std::string pcap_path{};
  /// As `--fault` takes them.
  std::vector<std::string> faults{};
  /// Whether the results hold the levels of the queues and caches, which costs time.
  bool watches_levels = false;
  std::string trace_path{};
  std::string vcd_path{};
  report::TraceFilter trace_filter{};
  /// If this is set, it makes each cable, in place of `link::Cable`. The faults on the cable are then its own affair.
  CableMaker make_cable{};

  /// By node. A design that needs firmware has the shipped one otherwise.
  std::map<unsigned, std::shared_ptr<const riscv::Image>> firmware{};
  /// The run is that of `boot`: it lasts until the firmware exits.
  bool is_firmware_alone = false;
  struct Debugger {
    /// Without one, the first that has firmware.
    std::optional<unsigned> node;
    std::uint16_t port = 0;
  };
  std::optional<Debugger> debugger{};
  std::string register_log_path{};
  /// If this is set, it gets each line of the consoles as it comes. The results hold them in any case.
  std::function<void(const std::string&)> print{};
  /// If this is set, it makes blocks of one's own for the bus of each NIC's processor.
  std::function<std::unique_ptr<sc_core::sc_module>(nicsim::firmware::Subsystem&)> make_firmware_blocks{};
  /// If this is set, it makes the congestion control of each QP.
  proto::RateControlMaker make_rate_control{};
  /// For the nodes that `firmware` does not name.
  std::shared_ptr<const riscv::Image> common_firmware{};
  /// If this is set, it gets the simulated time every few milliseconds, and may throw an Interruption.
  std::function<void(sim::Time)> on_pulse{};
};

/// Throws an InputError for a fault that does not suit the design.
std::vector<sim::Fault> parse_faults(const Design& design, const std::vector<std::string>& texts);

/// How far the programs of a run have come.
struct Headway {
  bool has_finished = false;
  /// When they last did anything.
  sim::Time moved_at{};
};

/// A design, built and wired. SystemC allows one in a process, and one run of it.
class Platform {
 public:
  /// Throws an InputError for a fault or a capture file that it cannot take.
  Platform(const Design& design, const RunOptions& options);
  Platform(const Platform&) = delete;
  Platform& operator=(const Platform&) = delete;
  ~Platform();

  /// Runs `program` on every node. A failure or a stall is in the result's `error` and `waits`.
  report::Results run(const software::Program& program) {
    return run_systems([&](software::System& system) { program(system.host()); });
  }
  /// The same, with no driver of ours.
  report::Results run_bare(const software::BareProgram& program) {
    return run_systems([&](software::System& system) { program(system.bare_host()); });
  }

  /// The module of each node, for a workload that binds blocks of its own to them.
  [[nodiscard]] std::vector<sc_core::sc_module*> node_modules() const;
  /// Runs no programs, and goes on until nothing is left to do. `headway` then says whether that was the end.
  report::Results run_until_idle(const std::function<Headway()>& headway);

  /// Words the rows' remedies for this platform, and leaves out those that it does not have.
  void settle_remedies(report::Results& results) const;

  [[nodiscard]] const sim::Simulation& simulation() const { return simulation_; }
  [[nodiscard]] sim::Simulation& simulation() { return simulation_; }

 private:
  class Watchdog;

  /// Why nothing will come of the run, if no program has moved since then. Otherwise empty.
  [[nodiscard]] std::string_view find_deadlock(sim::Time since) const;

  firmware::Setup firmware_setup(unsigned node);
  report::Results run_systems(const std::function<void(software::System&)>& program);
  void close_firmware(report::Results& results);

  void open_traces();
  void close_traces(report::Results& results);
  void add_nodes();
  void describe_run(report::Results& results);

  const Design& design_;
  RunOptions options_;
  std::vector<sim::Fault> faults_;
  std::optional<capture::PcapWriter> capture_;
  std::optional<report::OutputFile> register_log_;
  std::vector<std::string> console_;
  sim::Simulation simulation_;
  software::Barrier barrier_;
  std::vector<std::unique_ptr<Node>> nodes_;
  std::vector<std::unique_ptr<network::Endpoint>> endpoints_;
  std::optional<Fabric> fabric_;
  std::optional<report::PerfettoWriter> trace_;
  std::optional<report::VcdWriter> vcd_;
};

}  // namespace nicsim::platforms
