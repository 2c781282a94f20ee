#pragma once

#include <array>
#include <map>

#include "config/params.h"
#include "models/ports/host_port.h"
#include "sim/cache.h"
#include "sim/inbox.h"
#include "sim/serialiser.h"
#include "sim/simulation.h"

namespace nicsim::dma {

struct DataCacheConfig : sim::Section {
  std::uint32_t size_B = params.size(
      {"size", "0", "0..256MiB", assumed, "Size of a cache for regions that are registered as constant; 0 for none"});
  std::uint32_t ways = params.count({"ways", "8", "1..64", assumed, "Ways of each set"});
  sim::Cycles hit_cycles =
      params.cycles({"hit_cycles", "10", "1..100000", assumed, "Latency of a hit, after a cycle for each beat"});

  [[nodiscard]] std::uint32_t lines() const { return size_B / sim::kCacheLine_B; }
  void check() const {
    params.check_sets("size", lines(), ways);
    params.only_if(lines() > 0, "ways hit_cycles", params.key("size") + " above 0");
  }
};

/// Sits in the host port and answers reads from the bytes that it has kept. PCIe would not tell it of a
/// processor's store, so it keeps only pages that software has promised not to change.
class DataCache : public sc_core::sc_module {
 public:
  DataCache(const sc_core::sc_module_name& name, const sim::Scope& scope, const DataCacheConfig& config,
            const sim::Clock& clock, std::uint32_t width_B);

  sim::Target<ports::HostPort> core;
  sim::Initiator<ports::HostPort> bus;

  /// No TLB comes before the cache, so addresses are virtual, and a read's reply says whether its page is constant.
  bool is_virtual = false;

  void clear() { lines_.clear(); }

 private:
  struct Line {
    std::array<std::uint8_t, sim::kCacheLine_B> bytes{};
    std::uint64_t valid = 0;  // a bit for each byte
  };

  bool read(const ports::HostRequest& request);
  void fill(const ports::HostRequest& request);
  void run();

  sim::Scope scope_;
  sim::Clock clock_;
  sim::Cycles hit_cycles_;
  sim::Cache<Line> lines_;
  sim::Serialiser port_;
  sim::Gauge gauge_;
  sim::Process process_{scope_.calendar(), [this] { run(); }};
  sim::Inbox<ports::HostRequest> requests_{process_};
  sim::Inbox<ports::HostReply> replies_{process_};
  std::uint32_t next_number_ = 0;
  std::map<std::uint64_t, ports::HostRequest> missed_;  // by the tag that they went on with
  sim::Counter hits_ = scope_.counter("hits", "reads", "Reads that found all their bytes");
  sim::Counter misses_ = scope_.counter("misses", "reads", "Reads of constant pages that went to the host");
};

}  // namespace nicsim::dma
