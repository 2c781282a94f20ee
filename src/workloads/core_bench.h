#pragma once

#include <functional>

#include "workloads/workload.h"

namespace nicsim::workloads {

/// A workload in which one core of node0 reaches its NIC, and that has one row.
class CoreBench : public Workload {
 public:
  [[nodiscard]] bool is_on(unsigned node) const override { return node == 0; }
  [[nodiscard]] bool uses_transport() const override { return false; }
  void begin(software::Host& host, const Round& /*round*/, Threads& threads) override {
    threads.emplace_back([this, &host] { row_ = measure(host); });
  }
  void report(software::Host& /*host*/, std::vector<report::Row>& rows) override { rows.push_back(row_); }

 protected:
  CoreBench(unsigned its_nic, std::uint32_t its_size_B, std::uint64_t its_iterations)
      : nic(its_nic), size_B(its_size_B), iterations(its_iterations) {}

  virtual report::Row measure(software::Host& host) = 0;
  /// Times each call of `access`, and counts that time as `activity` in the stages of the row.
  report::Row measure_latency(software::Host& host, sim::Activity activity,
                              const std::function<void(std::uint64_t)>& access) const;

  unsigned nic;
  std::uint32_t size_B;
  std::uint64_t iterations;

 private:
  report::Row row_;
};

}  // namespace nicsim::workloads
