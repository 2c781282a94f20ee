#pragma once

#include "workloads/workload.h"

namespace nicsim::tcp {

/// `tcp_bw` and `tcp_lat`. The hosts only start the logic on the NICs, and read its counts and times.
class TcpBench final : public workloads::Workload {
 public:
  struct Plan {
    bool measures_latency = false;
    /// Each client and the server, which is the same for all.
    std::vector<sim::NodePair> pairs{};
    std::vector<std::uint32_t> sizes_B{};
    /// The messages on each connection, and the connections of each client.
    std::uint64_t iterations = 0, connections = 0;
    std::uint64_t requests = 0;
  };

  explicit TcpBench(Plan plan) : plan_(std::move(plan)) {
    // TCP has priority 0, which PFC does not protect unless it is told to, so a switch's headroom is of no use.
    levers = {{sim::Lever::packet_size, sim::raise("nic.tcp.mss")},
              {sim::Lever::congestion_control, {}},
              {sim::Lever::switch_headroom, sim::raise("switch.buffer")}};
  }

  [[nodiscard]] std::size_t sizes() const override { return plan_.sizes_B.size(); }
  [[nodiscard]] bool is_on(unsigned node) const override { return node == 0 || takes_part(node); }
  void set_up(software::Host& host) override;
  void connect(software::Host& host) override;
  void begin(software::Host& host, const Round& round, Threads& threads) override;
  void flush(software::Host& host) override;
  void report(software::Host& /*host*/, std::vector<report::Row>& rows) override { rows.push_back(row_); }

 private:
  [[nodiscard]] unsigned server() const { return plan_.pairs.front().to; }
  [[nodiscard]] std::size_t place_of(unsigned client) const;
  [[nodiscard]] bool takes_part(unsigned node) const { return node == server() || place_of(node) < plan_.pairs.size(); }
  [[nodiscard]] std::uint64_t connections_of(unsigned node) const;
  void start_sending(software::Host& host);
  void measure_bandwidth(software::Host& host);
  void measure_round_trips(software::Host& host);
  void watch(software::Host& host) const;

  Plan plan_;
  std::size_t round_ = 0;
  /// The bytes that the measuring node has received in the rounds before.
  std::uint64_t received_B_ = 0;
  /// The messages of all clients in this round, and the clients that have yet to add theirs.
  std::uint64_t messages_ = 0;
  std::size_t clients_to_tell_ = 0;
  bool is_measured_ = false;
  sim::Time sent_at_ = sim::kNever;
  report::Row row_;
};

}  // namespace nicsim::tcp
