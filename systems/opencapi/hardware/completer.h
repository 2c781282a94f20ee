#pragma once

#include <deque>
#include <map>

#include "systems/opencapi/hardware/mmu.h"
#include "systems/opencapi/hardware/port.h"

namespace nicsim::opencapi {

/// The host's work on the device's commands: each takes a machine, is translated, and goes to memory or to the
/// processor. Once a write has been refused, later ones to its page are refused too until it has come again.
class Completer {
 public:
  /// Construct it inside a module. `process` must call `run`.
  Completer(const sim::Scope& link, const Config& config, const sim::Clock& clock, Port& port, sim::Process& process);

  sim::MemoryInitiator memory;
  sim::MemoryInitiator interrupts;
  Mmu mmu;

  void run();

 private:
  struct Machine {
    Message command;
    std::uint64_t epoch = 0;
  };
  struct Pool {
    std::vector<std::uint32_t> free;
    sim::StallTimer is_short;
  };
  /// What a transaction is for.
  struct Purpose {
    enum class Kind : std::uint8_t { command, table, fault_interrupt } kind{};
    /// The machine, or the MMU's reader.
    std::uint32_t id = 0;
    std::uint64_t number = 0;
    bool is_ok = false;

    [[nodiscard]] std::uint64_t rank() const { return number; }
  };
  using Transaction = sim::PayloadPool<Purpose>::Transaction;

  Mmu::Host mmu_host();
  Pool& pool_of(const Packet& command);
  void begin(std::uint32_t id);
  void on_translated(const Mmu::Lookup& lookup, Code code, const iommu::Mapping& mapping);
  Code keep_order(const Mmu::Lookup& lookup, Code code);
  void send(sim::MemoryInitiator& socket, Transaction& transaction, Purpose purpose);
  void on_response(sim::Payload& payload, sim::Time at);
  void end_transaction(const Purpose& purpose);
  void respond(std::uint32_t id, Code code);

  sim::Scope scope_;
  HostConfig config_;
  sim::Clock clock_;
  Port& port_;
  sim::Process& process_;
  std::vector<proto::opencapi::Pasid> contexts_;  // by acTag
  std::vector<Machine> machines_;
  Pool reads_, writes_;
  /// By address space and page, the tags of the writes that were refused, the oldest first.
  std::map<std::pair<proto::opencapi::Pasid, std::uint64_t>, std::deque<std::uint16_t>> refused_;
  sim::PayloadPool<Purpose> transactions_;
  std::uint64_t next_number_ = 0;
  sim::Inbox<Purpose> ended_{process_};
  std::array<std::uint8_t, 4> interrupt_message_{};
};

}  // namespace nicsim::opencapi
