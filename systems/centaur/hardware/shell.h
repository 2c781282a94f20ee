#pragma once

#include "models/nic/offload.h"
#include "sim/register_file.h"
#include "systems/centaur/hardware/line_port.h"
#include "systems/centaur/hardware/place.h"

namespace nicsim::centaur {

/// Polls the job queues, and gives each FThread the lowest free slot that has its operator.
class Shell final : public sc_core::sc_module, public nic::Offload {
 public:
  /// SystemC needs `name` to be an argument, and nobody gives another.
  Shell(const Config& config, nic::Parts& parts, const sc_core::sc_module_name& name = "centaur");

  void reset() override;
  [[nodiscard]] bool is_quiet() const override { return lines_.is_idle(); }

 private:
  /// The slots that have the same operator share a queue, which goes by the number of the first of them.
  struct Queue {
    Queue(Shell& shell, const Config& config, unsigned first_slot);

    proto::centaur::Ring ring;
    std::vector<unsigned> slots;
    IndexLine produced;
    ports::DmaChannel dma;
    std::uint64_t started = 0;
    /// The next FThread's entry.
    sim::BufferRef entry;
    bool is_fetching = false;
  };

  void add_registers();
  void enable(bool is_on);
  [[nodiscard]] bool is_stuck() const;
  bool dispatch(const Queue& queue);
  void run();

  sim::Scope scope_;
  sim::Clock clock_;
  sim::RegisterFile registers_{scope_, clock_, {2}};
  ports::DmaPort host_;
  LinePort lines_;
  ports::DmaPort control_{scope_};
  sim::Process process_{scope_.calendar(), [this] { run(); }};
  std::deque<Place> places_;
  std::deque<Queue> queues_;
  /// When software last wrote STUCK.
  sim::Time watched_from_{};
};

}  // namespace nicsim::centaur
