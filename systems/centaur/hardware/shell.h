#pragma once

#include "sim/register_file.h"
#include "systems/centaur/hardware/line_port.h"
#include "systems/centaur/hardware/place.h"

namespace nicsim::centaur {

struct Operator {
  /// The first slot that has the same.
  unsigned queue = 0;
  slot::KernelMaker make;
};

/// Polls the job queues, and gives each FThread the lowest free slot that has its operator.
class Shell : public sc_core::sc_module {
 public:
  Shell(const sc_core::sc_module_name& name, const sim::Scope& scope, const Config& config,
        const std::vector<Operator>& operators, roce::DmaPort& host);

  sim::RegisterFile registers;

  void reset();
  [[nodiscard]] bool is_quiet() const { return lines_.is_idle(); }

 private:
  struct Queue {
    Queue(Shell& shell, const Config& config, unsigned first_slot);

    proto::centaur::Ring ring;
    std::vector<unsigned> slots;
    IndexLine produced;
    roce::DmaChannel dma;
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
  LinePort lines_;
  roce::DmaPort control_;
  sim::Process process_{scope_.calendar(), [this] { run(); }};
  std::deque<Place> places_;
  std::deque<Queue> queues_;
  /// When software last wrote STUCK.
  sim::Time watched_from_{};
};

}  // namespace nicsim::centaur
