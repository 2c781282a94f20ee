#pragma once

#include <algorithm>
#include <array>
#include <functional>

#include "models/firmware/local_memory.h"
#include "models/ports/host_port.h"
#include "sim/register_file.h"

namespace nicsim::firmware {

/// Firmware's way to host memory. It joins the host port behind the TLB, so it also sees other blocks' reads fail.
class DmaEngine {
 public:
  struct Hooks {
    std::function<void(const std::string&)> mistake;
    std::function<void()> interrupt;
    /// A read of the NIC was refused, or timed out.
    std::function<void(sim::BusAddress)> completion_error;
  };

  DmaEngine(const sim::Scope& scope, const sim::Clock& clock, sim::RegisterFile& registers, LocalMemory& memory,
            Hooks hooks);

  sim::Target<ports::HostPort> core;
  sim::Initiator<ports::HostPort> bus;

  /// Reads a table entry for the page-walk instructions. A read that fails gives `TableEntry::kUnreadable`.
  void read_entry(sim::BusAddress address, sim::Time at, std::function<void(std::uint64_t)> on_entry);

  [[nodiscard]] bool is_idle() const {
    return std::ranges::none_of(transfers_, [](const Transfer& transfer) { return transfer.buffer != nullptr; });
  }
  [[nodiscard]] bool is_writing() const { return writes_in_flight_ > 0; }

 private:
  using Descriptor = proto::system_registers::DmaDescriptor;

  struct Transfer {
    /// Null while the slot is free.
    sim::BufferRef buffer;
    std::function<void(const Transfer&, bool)> on_end;
  };

  [[nodiscard]] std::string find_mistake(std::uint32_t address, const Descriptor& descriptor) const;
  void on_doorbell(std::uint32_t address);
  void end(std::uint32_t address, std::uint32_t flags, bool has_succeeded);
  void start(std::size_t slot, Transfer transfer, ports::HostOperation operation, sim::BusAddress address,
             sim::Time at);
  void run();

  sim::Scope scope_;
  sim::Clock clock_;
  sim::RegisterFile& registers_;
  LocalMemory& memory_;
  Hooks hooks_;
  /// The last transfer belongs to the page-walk instructions.
  std::array<Transfer, proto::system_registers::kDmaTransfers + 1> transfers_;
  unsigned writes_in_flight_ = 0;
  sim::Process process_{scope_.calendar(), [this] { run(); }};
  sim::Inbox<ports::HostReply> replies_{process_};
};

}  // namespace nicsim::firmware
