#pragma once

#include <array>
#include <functional>
#include <map>

#include "models/ports/dma_port.h"
#include "models/roce/config.h"
#include "proto/wire/ids.h"
#include "sim/register_file.h"
#include "sim/serialiser.h"
#include "systems/ernic/formats/registers.h"

namespace nicsim::ernic {

inline sim::BusAddress address_in(const sim::RegisterFile& registers, const proto::ernic::AddressRegisters& address) {
  return {registers.peek(address.high) << 32U | registers.peek(address.low)};
}

/// How an ERNIC tells software: by its counters, its logs and other writes to memory, and its interrupt.
class Reporter {
 public:
  /// `shell` has the registers of the interrupt's message.
  Reporter(const sim::Scope& scope, const roce::Config& config, ports::DmaPort& port, sim::RegisterFile& registers,
           sim::RegisterFile& shell);

  /// The bytes lie within a page. `then` runs when they have left the NIC, or are in card memory.
  void write(sim::BusAddress address, std::span<const std::uint8_t> bytes, sim::Subject subject = {},
             std::function<void()> then = {});

  /// Adds 1 to the counter's field that begins at this bit.
  void count(const sim::RegisterSpec& counter, unsigned low_bit = 0) { ++counts_[{counter.offset, low_bit}]; }
  void interrupt(proto::ernic::Interrupt cause, unsigned qp = 0);

  void log_packet(proto::ernic::Syndrome syndrome, std::span<const std::uint8_t> frame);
  void log(const proto::ernic::FatalEntry& entry);
  void log(const proto::ernic::ResponseError& entry);

  void reset() {
    state_ = {};
    counts_.clear();
    waiting_.clear();
  }

 private:
  struct State {
    std::uint32_t causes = 0;
    std::array<std::uint32_t, proto::ernic::kStatusWords> received{}, completed{};
    std::uint32_t error_index = 0, fatal_index = 0, response_error_index = 0;
    bool has_interrupted = false;
  };

  void append(sim::BusAddress base, std::uint64_t entries, std::uint64_t entry_B, std::uint32_t& index,
              std::span<const std::uint8_t> bytes);
  void update_interrupt();
  void on_reply(std::uint32_t ticket, const ports::HostReply& reply);

  sim::Scope scope_;
  sim::RegisterFile& registers_;
  sim::RegisterFile& shell_;
  ports::DmaChannel dma_;
  sim::Pipeline stage_;
  State state_;
  std::map<std::pair<std::uint32_t, unsigned>, std::uint64_t> counts_;
  /// What runs when a write has been done, by its ticket. Ticket 0 has nothing to run.
  std::map<std::uint32_t, std::function<void()>> waiting_;
  std::uint32_t last_ticket_ = 0;
  sim::Counter interrupts_ = scope_.counter("interrupts", "messages", "MSI-X messages sent");
};

}  // namespace nicsim::ernic
