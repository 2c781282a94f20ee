#pragma once

#include <deque>
#include <map>

#include "models/attach/clocked.h"
#include "systems/opencapi/hardware/mmu.h"
#include "systems/opencapi/hardware/port.h"

namespace nicsim::opencapi {

/// The host's work on the device's commands: each takes a machine, is translated, and goes to memory or to the
/// processor. Once a write has been refused, later ones to its page are refused too until it has come again.
class Completer : attach::Clocked {
 public:
  /// `process` must call `run`.
  Completer(const sim::Scope& link, const Config& config, const sim::Clock& clock, Port& port, sim::Process& process);

  sim::MemoryInitiator memory{"memory", scope_.calendar(),
                              [this](sim::Payload& payload, sim::Time at) { on_response(payload, at); }};
  sim::MemoryInitiator interrupts{"interrupts", scope_.calendar(),
                                  [this](sim::Payload& payload, sim::Time at) { on_response(payload, at); }};
  Mmu mmu;

  void run();

  // The MMU calls these. `Mmu::on_read` follows a read, and `Mmu::end_access` an access that was translated.
  void read_table(std::uint32_t reader, std::uint64_t address, std::span<std::uint8_t> into) {
    send(memory, transactions_.take(tlm::TLM_READ_COMMAND, address, into), {Purpose::Kind::table, reader});
  }
  void on_translated(const Mmu::Lookup& lookup, Code code, const iommu::Mapping& mapping);
  /// Ends a lookup that was answered with `pending`.
  void on_fault_served(const Mmu::Lookup& lookup, Code code);
  void announce_fault(std::uint64_t handler) {
    send(interrupts, transactions_.take(tlm::TLM_WRITE_COMMAND, handler, interrupt_message_),
         {Purpose::Kind::fault_interrupt});
  }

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

  [[nodiscard]] Pool make_pool(const char* name) const {
    const sim::Remedies remedies = {config_.params.raise(name), sim::lower("host.memory.latency")};
    return {{}, sim::StallTimer(scope_.window(name, sim::WindowDepth::host_tables, remedies))};
  }
  Pool& pool_of(const Packet& command);
  void begin(std::uint32_t id);
  Code keep_order(const Mmu::Lookup& lookup, Code code);
  void send(sim::MemoryInitiator& socket, Transaction& transaction, Purpose purpose);
  void on_response(sim::Payload& payload, sim::Time at);
  void end_transaction(const Purpose& purpose);
  void respond(std::uint32_t id, Code code);

  HostConfig config_;
  Port& port_;
  sim::Process& process_;
  std::vector<proto::opencapi::Pasid> contexts_;  // by acTag
  std::vector<Machine> machines_;
  Pool reads_ = make_pool("reads"), writes_ = make_pool("writes");
  /// By address space and page, the tags of the writes that were refused, the oldest first.
  std::map<std::pair<proto::opencapi::Pasid, std::uint64_t>, std::deque<std::uint16_t>> refused_;
  sim::PayloadPool<Purpose> transactions_;
  std::uint64_t next_number_ = 0;
  sim::Inbox<Purpose> ended_{process_};
  std::array<std::uint8_t, 4> interrupt_message_{};
};

}  // namespace nicsim::opencapi
