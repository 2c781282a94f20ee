#pragma once

#include "workloads/order.h"
#include "workloads/workload.h"

namespace nicsim::workloads {

/// Load on PCIe for as long as the other workloads run: nic0's test engine reads and writes host memory,
/// each at a rate.
class BackgroundDma final : public Workload {
 public:
  /// With no node, it runs on each.
  BackgroundDma(Commons& commons, sim::BitRate rate, std::optional<unsigned> node);

  [[nodiscard]] bool is_on(unsigned /*node*/) const override { return true; }
  [[nodiscard]] bool uses_transport() const override { return false; }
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
