#pragma once

#include "models/pcie/port.h"
#include "sim/memory_socket.h"

namespace nicsim::pcie {

/// Turns the requests that arrive at a port into memory-mapped accesses, and their responses into
/// completions. A request holds its credits until it is done, which is how a slow target pushes back.
class Completer {
 public:
  /// The `source` of the completions that it sends.
  static constexpr std::uint8_t kSource = 0;

  struct Timing {
    sim::Clock clock;
    sim::Cycles inward;
    sim::Cycles outward;
  };

  /// The target sees offsets from `base`.
  Completer(const sim::Scope& scope, const Config& config, Port& port, const Timing& timing, std::uint64_t base);

  sim::MemoryInitiator socket;

  void accept(sim::Time at, Tlp&& request);
  /// Call this for each TLP of kSource that the port has sent.
  void on_sent(sim::Time at, const Tlp& completion) {
    if (completion.is_last) {
      port_.release(CreditClass::non_posted, {1, completion.request_data_credits}, at);
    }
  }

 private:
  void on_response(sim::Payload& payload, sim::Time at);
  void complete(const Tlp& request, bool is_ok, sim::Time at);

  Port& port_;
  Timing timing_;
  std::uint64_t base_;
  std::uint32_t completion_B_;
  sim::PayloadPool<Tlp> transactions_;
  sim::Counter unsupported_;
};

}  // namespace nicsim::pcie
