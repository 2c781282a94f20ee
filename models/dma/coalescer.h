#pragma once

#include <map>
#include <optional>
#include <vector>

#include "config/params.h"
#include "models/ports/host_port.h"
#include "sim/clock.h"
#include "sim/inbox.h"
#include "sim/simulation.h"

namespace nicsim::dma {

struct CoalescerConfig : sim::Section {
  std::uint32_t size_B =
      params.size({"size", "0", "0..4KiB", assumed, "Adjacent writes are joined up to this size; 0 for none"});
  sim::Cycles wait_cycles =
      params.cycles({"wait_cycles", "50", "1..100000", assumed, "The longest that a write waits to be joined"});

  void check() const { params.only_if(size_B > 0, "wait_cycles", params.key("size") + " above 0"); }
};

/// Sits in the host port and joins a short write with those that follow it at the next addresses of its
/// page. It holds one write, which leaves when it is full, when its time is up, or ahead of any other ordered request.
class Coalescer : public sc_core::sc_module {
 public:
  Coalescer(const sc_core::sc_module_name& name, const sim::Scope& scope, const CoalescerConfig& config,
            const sim::Clock& clock);

  sim::Target<ports::HostPort> core;
  sim::Initiator<ports::HostPort> bus;

  /// The host link keeps less order than PCIe, so fewer writes can be joined.
  bool is_on_unordered_link = false;

 private:
  [[nodiscard]] bool can_join(const ports::HostRequest& request) const;
  void join(const ports::HostRequest& request);
  void flush();
  void on_reply(sim::Time at, const ports::HostReply& reply);
  void run();

  sim::Scope scope_;
  CoalescerConfig config_;
  sim::Clock clock_;
  sim::Process process_{scope_.calendar(), [this] { run(); }};
  sim::Inbox<ports::HostRequest> requests_{process_};
  std::optional<ports::HostRequest> held_;
  sim::Gauge gauge_ = scope_.gauge("buffer", "B", config_.size_B, 8);
  sim::Time leaves_at_ = sim::kNever;
  std::uint32_t next_number_ = 0;
  /// The replies that each held or joined write owes, by its tag.
  std::map<std::uint64_t, std::vector<ports::HostReply>> owed_;
  sim::Counter joined_ = scope_.counter("joined_writes", "writes", "Writes that were joined to the one before");
};

}  // namespace nicsim::dma
