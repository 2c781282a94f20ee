#pragma once

#include <span>
#include <systemc>

#include "workloads/workload.h"

namespace nicsim::workloads {

/// A workload that can do without nicsim's driver, or without hosts, because blocks of its own make its traffic.
class Standalone : public Workload {
 public:
  /// Before the simulation starts, it builds those blocks and binds them to the modules of the nodes.
  virtual void attach(sim::Simulation& /*simulation*/, std::span<sc_core::sc_module* const> /*nodes*/) {}
  /// The program of every host, if the run has no driver.
  virtual void run_bare(software::BareHost& /*host*/) {}

  [[nodiscard]] bool uses_transport() const override { return false; }
  void begin(software::Host& /*host*/, const Round& /*round*/, Threads& /*threads*/) override {}
  void report(software::Host& /*host*/, std::vector<report::Row>& into) override {
    into.insert(into.end(), rows.begin(), rows.end());
  }

  /// The rows that it has measured so far.
  std::vector<report::Row> rows;
  /// When its traffic last moved. On nodes without hosts, the run ends at that time.
  sim::Time moved_at{};
};

}  // namespace nicsim::workloads
