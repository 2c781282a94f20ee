#pragma once

#include <deque>
#include <optional>

#include "systems/suet/workloads/cores.h"
#include "workloads/latency_samples.h"
#include "workloads/workload.h"

namespace nicsim::workloads {

/// Runs the rounds of a plan on the buses of all XPUs, checks what lands, and makes a row of each.
class XpuBenchmark : public sc_core::sc_module {
 public:
  XpuBenchmark(const sc_core::sc_module_name& name, sim::Simulation& simulation, const XpuPlan& plan,
               std::vector<software::XpuPort> xpus);
  ~XpuBenchmark() override;

  [[nodiscard]] const std::vector<report::Row>& rows() const { return rows_; }
  [[nodiscard]] bool has_finished() const { return rows_.size() == plan_.rounds.size(); }
  /// Its last completion.
  [[nodiscard]] sim::Time moved_at() const { return moved_at_; }

 private:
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
  std::vector<software::XpuPort> xpus_;
  XpuContent content_{plan_};
  /// By XPU.
  std::deque<XpuCores> cores_;
  std::deque<XpuLandingCheck> checks_;

  std::vector<XpuStream> streams_;
  std::size_t sources_running_ = 0;
  sim::Time moved_at_{};
  LimitFinder limit_;
  std::optional<LatencySamples> stages_;
  /// Of paced messages.
  std::vector<sim::Time> latencies_;
  std::vector<report::Row> rows_;
  sim::Process starter_{scope_.calendar(), [this] { begin_round(); }};
};

}  // namespace nicsim::workloads
