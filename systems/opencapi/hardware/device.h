#pragma once

#include "systems/opencapi/hardware/device_memory.h"
#include "systems/opencapi/hardware/requester.h"

namespace nicsim::opencapi {

/// The device's end of the link: its commands, and its answers to the host's from the NIC's BAR and its memory.
class Device {
 public:
  /// Construct it inside a module. `core` names the resources that are the NIC's own.
  Device(const sim::Scope& link, const sim::Scope& core, const Config& config, const sim::Clock& clock,
         std::uint32_t width_B);

 private:
  sim::Scope scope_;
  sim::Process process_{scope_.calendar(), [this] { run(); }};

 public:
  Port port;
  Requester requester;
  DeviceMemory memory;
  sim::MemoryInitiator bar;

 private:
  struct Answer : Message {
    [[nodiscard]] int rank() const { return tag; }
  };

  void run();
  void execute(Message command);
  void answer(sim::Time at, Message command, bool is_ok);

  sim::Clock clock_;
  sim::AddressRange memory_range_;
  sim::PayloadPool<Message> accesses_;
  sim::Inbox<Answer> answers_{process_};
  sim::Time next_command_at_{};
};

}  // namespace nicsim::opencapi
