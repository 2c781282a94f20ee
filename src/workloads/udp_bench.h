#pragma once

#include "proto/device/udp_registers.h"
#include "workloads/options.h"
#include "workloads/workload.h"

namespace nicsim::workloads {

/// Gives the NIC's UDP path its addresses, and the size and the pace of the options. Returns its registers.
const software::RegisterWindow& set_up_udp(software::Host& host, const Options& options);
/// Returns when this write and those before it have reached the NIC, so the peer may begin to send.
void set_udp_mode(const software::RegisterWindow& engine, proto::udp_registers::Mode mode);

/// `udp_bw` and `udp_lat`: node0's generator sends, and node1's NIC counts or reflects. The hosts only read registers.
class UdpBench final : public Workload {
 public:
  explicit UdpBench(Options options) : options_(std::move(options)) {}

  [[nodiscard]] bool uses_transport() const override { return false; }
  void set_up(software::Host& host) override;
  void begin(software::Host& host, const Round& round, Threads& threads) override;
  void report(software::Host& /*host*/, std::vector<report::Row>& rows) override { rows.push_back(row_); }

 private:
  void send(software::Host& host);
  void measure_bandwidth(software::Host& host);
  void measure_round_trips();

  Options options_;
  std::array<const software::RegisterWindow*, 2> engines_{};
  report::Row row_;
};

}  // namespace nicsim::workloads
