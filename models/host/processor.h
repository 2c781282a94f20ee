#pragma once

#include <string>

#include "models/host/config.h"
#include "sim/credit_pool.h"
#include "sim/memory_socket.h"
#include "software/cpu.h"

namespace nicsim::host {

/// One core, which runs one program as a SystemC thread.
class Processor : public sc_core::sc_module, public software::Cpu {
 public:
  Processor(const sc_core::sc_module_name& name, const sim::Scope& scope, const Config& config, sim::Storage& memory);

  sim::MemoryInitiator mmio;
  sim::MemoryTarget interrupts;

  /// Call this before the simulation starts.
  void load(std::function<void()> program) { program_ = std::move(program); }
  [[nodiscard]] bool has_finished() const { return finished_at_ != sim::kNever; }
  [[nodiscard]] sim::Time finished_at() const { return finished_at_; }
  /// Since when the program has been waiting for something other than time, or kNever.
  [[nodiscard]] sim::Time blocked_since() const { return blocked_since_; }

  [[nodiscard]] sim::Time now() const override { return sim::kernel_time(); }
  void sleep(sim::Time duration) override;
  void work(sim::Time duration, sim::Activity activity) override;
  void write_register(sim::BusAddress address, std::uint64_t value, std::uint32_t size_B, bool is_traced) override;
  std::uint64_t read_register(sim::BusAddress address, std::uint32_t size_B) override;
  void poll_until(sim::AddressRange watched, const std::function<bool()>& is_ready, std::string_view what) override;
  void wait_for_interrupt(std::string_view what) override;
  void wait_for(sc_core::sc_event& event, std::string_view what) override;

 private:
  SC_HAS_PROCESS(Processor);
  using Word = std::array<std::uint8_t, sizeof(std::uint64_t)>;

  void run();
  void sleep_until(sim::Time time);
  void on_response(sim::Payload& payload, sim::Time at);
  void on_interrupt(sim::Payload& payload, sim::Time at);

  sim::Scope scope_;
  Config config_;
  sim::Storage& memory_;
  std::function<void()> program_;
  sim::Time finished_at_ = sim::kNever;
  sim::Time blocked_since_ = sim::kNever;
  std::string_view awaited_;

  sim::PayloadPool<Word> accesses_;
  sim::CreditPool<> write_buffers_{scope_.window("mmio_buffers", sim::WindowDepth::buffer), config_.mmio_buffers};
  bool lacks_write_buffer_ = false;
  sc_core::sc_event responded_;
  sc_core::sc_event memory_changed_;
  sim::Ring<sim::Time> interrupts_due_;
  sc_core::sc_event interrupted_;
  sim::Load& busy_ = scope_.rate("core");
};

}  // namespace nicsim::host
