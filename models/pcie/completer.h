#pragma once

#include <functional>

#include "models/pcie/port.h"
#include "sim/memory_socket.h"

namespace nicsim::pcie {

/// Turns the requests that arrive at a port into memory-mapped accesses, and their responses into
/// completions. A request holds its credits until it is done, which is how a slow target pushes back.
class Completer {
 public:
  /// The `source` of the completions that it sends. Once they have left, give them to `Port::release_requests`.
  static constexpr std::uint8_t kSource = 0;

  /// `outward` is the time from a response to the port's queue. Targets see offsets from `base`.
  Completer(const sim::Scope& scope, const Config& config, Port& port, sim::Time outward, std::uint64_t base);

  sim::MemoryInitiator socket;
  /// If this is set, it gets the answers to the IOMMU's reads.
  std::function<void(sim::Time, TableRead)> on_table_read;

  /// The times of `requests` are those at which they reach the target behind `through`.
  void accept(TlpTrain&& requests, sim::MemoryInitiator& through);
  void accept(TlpTrain&& requests) { accept(std::move(requests), socket); }
  /// The response handler of any other socket that `accept` is given.
  void on_response(sim::Payload& payload, sim::Time at);

  /// When the last write that has been answered was done.
  [[nodiscard]] sim::Time writes_done_at() const { return writes_done_at_; }

 private:
  void issue(TlpTrain&& requests, sim::MemoryInitiator& through);
  void finish(TlpTrain& requests);
  void complete(const TlpTrain& requests, std::uint32_t offset_B, std::uint32_t length_B, std::uint32_t each);

  sim::Scope scope_;
  Port& port_;
  sim::Time outward_;
  std::uint64_t base_;
  std::uint32_t completion_B_;
  sim::PayloadPool<TlpTrain> transactions_;
  sim::Time writes_done_at_{};
  sim::Time last_completion_at_{};
  sim::Counter unsupported_;
};

}  // namespace nicsim::pcie
