#pragma once

#include <deque>
#include <optional>

#include "analysis/limit_finder.h"
#include "systems/suet/workloads/cores.h"
#include "workloads/latency_samples.h"
#include "workloads/standalone.h"

namespace nicsim::suet {

/// Runs the rounds of a plan on the buses of all XPUs, checks what lands, and gives `workload` a row for each.
class XpuBenchmark : public sc_core::sc_module {
 public:
  /// `first` is the benchmark of an earlier workload of the scenario, which has bound the buses.
  XpuBenchmark(const sc_core::sc_module_name& name, sim::Simulation& simulation, const XpuPlan& plan,
               std::vector<software::XpuPort> xpus, workloads::Standalone& workload, XpuBenchmark* first);
  ~XpuBenchmark() override;

 private:
  [[nodiscard]] bool is_alone() const { return plan_.name.empty(); }
  void prepare_memory(XpuStream& stream);
  void begin_round();
  void check_landings(const XpuStream& stream, bool is_last) const;
  void on_message(const XpuStream& stream, sim::Interval message);
  void on_source_end();
  report::Row latency_row();
  void add_usage(std::span<const software::XpuUsage> usages, report::Row& row) const;
  report::Row bandwidth_row();
  void end_round();

  sim::Scope scope_;
  const XpuPlan& plan_;
  workloads::Standalone& workload_;
  std::vector<software::XpuPort> xpus_;
  XpuContent content_{plan_, workload_.term};
  /// Each XPU has its cores, and a check of what lands in its memory.
  std::deque<XpuCores> cores_;
  std::deque<XpuLandingCheck> checks_;

  std::vector<XpuStream> streams_;
  std::size_t sources_running_ = 0;
  analysis::LimitFinder limit_;
  std::optional<workloads::LatencySamples> stages_;
  /// The latencies of paced messages.
  std::vector<sim::Time> latencies_;
  sim::Process starter_{scope_.calendar(), [this] { begin_round(); }};
};

}  // namespace nicsim::suet
