#pragma once

#include "workloads/options.h"
#include "workloads/workload.h"

namespace nicsim::workloads {

/// A core of node0 reaches its NIC. In `reg_read_lat` it reads a register. In `load_lat` and `store_bw` it uses random
/// slots of the memory on an OpenCAPI device.
class CoreBench final : public Workload {
 public:
  explicit CoreBench(Options options) : options_(std::move(options)) {}

  [[nodiscard]] bool is_on(unsigned node) const override { return node == 0; }
  void set_up(software::Host& /*host*/) override {}
  void begin(software::Host& host, const Round& round, Threads& threads) override;
  void report(software::Host& /*host*/, std::vector<report::Row>& rows) override { rows.push_back(row_); }

 private:
  void read_register(software::Host& host);
  [[nodiscard]] sim::PhysicalAddress slot_of(const software::Host& host, std::uint64_t access) const;
  void load(software::Host& host);
  void store(software::Host& host);
  /// Times each call of `access`.
  void measure_latency(software::Host& host, const std::function<void(std::uint64_t)>& access);

  Options options_;
  report::Row row_;
};

/// Throws an InputError for options that do not go together. `memory_B` is the size of the device's memory.
Options resolve_core(const WorkloadInfo& workload, const Request& request, const Limits& limits,
                     std::uint64_t memory_B);

}  // namespace nicsim::workloads
