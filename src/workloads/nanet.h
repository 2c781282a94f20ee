#pragma once

#include <map>

#include "analysis/limit_finder.h"
#include "sim/serialiser.h"
#include "workloads/options.h"
#include "workloads/workload.h"

namespace nicsim::workloads {

/// A detector's readout, as in NaNet. node0's generator sends on several UDP channels, and each ends in a ring on
/// node1. In the first round the NIC writes there. In the second it writes to a bounce buffer and interrupts, and
/// a thread copies. A sample runs from a datagram's arrival in the NIC until its last byte is in its ring.
class Nanet final : public Workload, sim::StorageObserver {
 public:
  explicit Nanet(Options options);

  [[nodiscard]] std::size_t sizes() const override { return 2; }
  [[nodiscard]] bool uses_transport() const override { return false; }
  void set_up(software::Host& host) override;
  void begin(software::Host& host, const Round& round, Threads& threads) override;
  void flush(software::Host& host) override;
  void check(software::Host& host) override;
  void report(software::Host& host, std::vector<report::Row>& rows) override;

 private:
  /// The first lap of each ring fills the TLBs, and is not timed.
  [[nodiscard]] std::uint64_t datagrams_per_channel() const { return options_.iterations + options_.rx_depth; }
  [[nodiscard]] std::uint64_t offset_of(unsigned channel, std::uint32_t index) const;
  void read_status(const software::Host& host, std::vector<std::uint32_t>& filled) const;
  void consume(software::Host& host);
  void copy(software::Host& host, std::uint64_t offset_B) const;
  void after_write(std::uint64_t offset_B, proto::ConstBytes bytes, sim::Time at) override;
  void before_read(std::uint64_t /*offset_B*/, proto::Bytes /*bytes*/, std::uint32_t /*label*/) override {}
  void on_landed(unsigned channel, proto::ConstBytes slot, sim::Time at);

  Options options_;
  std::uint32_t used_B_;
  std::uint32_t slot_B_;
  std::array<const software::RegisterWindow*, 2> engines_{};
  const software::Buffer* rings_ = nullptr;
  const software::Buffer* bounce_ = nullptr;
  software::DmaMemory status_;
  bool is_bouncing_ = false;
  /// The slots that are landing, by offset: their bytes, and how many have come.
  std::map<std::uint64_t, std::pair<std::vector<std::uint8_t>, std::size_t>> landing_;
  std::vector<sim::Time> samples_;
  sim::Interval timed_;
  std::uint64_t wrong_ = 0;
  analysis::LimitFinder limit_;
};

}  // namespace nicsim::workloads
