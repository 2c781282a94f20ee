#pragma once

#include <string_view>

#include "sim/memory_socket.h"
#include "sim/params.h"
#include "sim/serialiser.h"
#include "sim/simulation.h"
#include "sim/storage.h"

namespace nicsim::memory {

struct Config {
  using enum sim::Origin;
  sim::Params params;
  std::string_view default_latency;
  std::string_view default_bandwidth;

  sim::Time latency =
      params.time({"latency", default_latency, "1ns..1ms", assumed, "From a request to its response, when idle"});
  sim::BitRate bandwidth = params.rate(
      {"bandwidth", default_bandwidth, "1Gbps..80000Gbps", assumed, "Reads and writes together, in lines of 64 B"});
};

/// A memory with one latency and one bandwidth. Accesses take their turns on its bus in order of
/// arrival, and take effect halfway through the latency.
class Memory : public sc_core::sc_module {
 public:
  Memory(const sc_core::sc_module_name& name, const sim::Scope& scope, const Config& config, sim::AddressRange range);

  sim::MemoryTarget socket;
  sim::Storage storage;

 private:
  [[nodiscard]] tlm::tlm_response_status check(const sim::Payload& payload) const;
  void on_request(sim::Payload& payload, sim::Time at);
  void take_bus(sim::Storage::Access& access, std::int64_t passes, sim::SpanId span);
  unsigned debug(sim::Payload& payload);
  void respond_when_due();

  sim::Scope scope_;
  sim::AddressRange range_;
  sim::Time latency_;
  sim::Serialiser bus_;
  sim::Process process_{scope_.calendar(), [this] { respond_when_due(); }};
  sim::Inbox<sim::Payload*> undeferred_{process_};
  sim::Counter read_bytes_ = scope_.counter("read_bytes", "B", "Bytes that devices read");
  sim::Counter written_bytes_ = scope_.counter("written_bytes", "B", "Bytes that devices wrote");
};

}  // namespace nicsim::memory
