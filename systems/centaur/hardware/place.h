#pragma once

#include "models/slot/slot.h"
#include "systems/centaur/hardware/rings.h"

namespace nicsim::centaur {

/// A slot with its operator, which runs one FThread at a time.
class Place : public sc_core::sc_module {
 public:
  /// `manager` is woken when this place becomes free.
  Place(const sc_core::sc_module_name& name, const sim::Scope& scope, const Config& config, ports::DmaPort& control,
        unsigned number, const slot::KernelMaker& make, sim::Process& manager);

  ports::DmaPort port;
  /// The neighbouring slots, which are null at the ends of the row.
  Place* previous = nullptr;
  Place* next = nullptr;

  [[nodiscard]] bool is_free() const { return !job_ && reader_.is_idle() && writer_.is_idle(); }
  /// Only its polls move, and those from `since` on have found nothing new.
  [[nodiscard]] bool is_at_rest(sim::Time since) const;
  void start(const proto::centaur::JobEntry& job);
  /// Drops its FThread.
  void stop();

 private:
  /// Where the output goes as whole lines. Null while the next slot is not ready for it.
  slot::Fifo<slot::Beat>* sink();
  void give_line(slot::Fifo<slot::Beat>& into);
  void pack();
  void write_status(proto::centaur::StatusLine::State state);
  void run();

  sim::Scope scope_;
  std::uint8_t number_;
  sim::Process& manager_;
  slot::Slot slot_;
  sim::Process process_{scope_.calendar(), [this] { run(); }};
  RingReader reader_;
  RingWriter writer_;
  ports::DmaChannel status_;
  std::optional<proto::centaur::JobEntry> job_;
  std::optional<slot::Outcome> outcome_;
  /// The slot before may write to this one's input.
  bool awaits_fifo_ = false;

  /// Packs the kernel's beats, so that the next kernel sees the same through a FIFO as through memory.
  struct Packer {
    bool is_on = false, has_ended = false, has_failed = false;
    std::uint32_t held_B = 0;
    std::array<std::uint8_t, std::size_t{2} * slot::kBeat_B> held{};
  } packer_;
  sim::Time next_at_{};
  sim::Counter fifo_bytes_ = scope_.counter("fifo_bytes", "B", "Bytes passed to the next slot on the chip");
};

}  // namespace nicsim::centaur
