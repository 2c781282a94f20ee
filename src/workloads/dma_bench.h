#pragma once

#include "workloads/options.h"
#include "workloads/workload.h"

namespace nicsim::workloads {

/// The `dma_` workloads: node0's NIC reads or writes a window of its own node's memory, as in pcie-bench.
class DmaBench final : public Workload {
 public:
  explicit DmaBench(Options options) : options_(std::move(options)) {}

  [[nodiscard]] std::size_t sizes() const override { return options_.sizes_B.size(); }
  [[nodiscard]] std::vector<sim::Subject> queues() const override { return {subject_}; }
  void set_up(software::Host& host) override;
  void begin(software::Host& host, const Round& round, Threads& threads) override;
  void report(software::Host& /*host*/, std::vector<report::Row>& rows) override { rows.push_back(row_); }

 private:
  Options options_;
  const software::Buffer* window_ = nullptr;
  sim::Subject subject_;
  report::Row row_;
};

/// Load on PCIe for as long as the other workloads run: nic0's test engine reads and writes host memory,
/// each at a rate.
class BackgroundDma final : public Workload {
 public:
  /// With no node, on each.
  BackgroundDma(sim::BitRate rate, std::optional<unsigned> node) : rate_(rate), node_(node) {}

  [[nodiscard]] bool is_on(unsigned /*node*/) const override { return true; }
  void set_up(software::Host& host) override;
  void begin(software::Host& host, const Round& round, Threads& threads) override;
  void flush(software::Host& host) override;
  void report(software::Host& /*host*/, std::vector<report::Row>& /*rows*/) override {}

 private:
  [[nodiscard]] bool is_at(const software::Host& host) const { return node_.value_or(host.node) == host.node; }

  sim::BitRate rate_;
  std::optional<unsigned> node_;
};

}  // namespace nicsim::workloads
