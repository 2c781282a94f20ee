#pragma once

#include "models/attach/clocked.h"
#include "systems/opencapi/hardware/device_memory.h"
#include "systems/opencapi/hardware/requester.h"

namespace nicsim::opencapi {

/// The device's end of the link: its commands, and its answers to the host's from the NIC's BAR and its memory.
class Device : attach::Clocked {
  sim::Process process_{scope_.calendar(), [this] { run(); }};

 public:
  /// `core` names the resources that are the NIC's own.
  Device(const sim::Scope& link, const sim::Scope& core, const Config& config, const attach::Clocks& clocks);

  Port port;
  Requester requester;
  DeviceMemory memory;
  sim::MemoryInitiator bar{"bar", scope_.calendar(), [this](sim::Payload& payload, sim::Time at) {
                             answer(at, sim::PayloadPool<Message>::of(payload).context, payload.is_response_ok());
                             payload.release();
                           }};

 private:
  struct Answer : Message {
    [[nodiscard]] int rank() const { return tag; }
  };

  void run();
  void execute(Message command);
  void answer(sim::Time at, Message command, bool is_ok);

  sim::AddressRange memory_range_;
  sim::PayloadPool<Message> accesses_;
  sim::Inbox<Answer> answers_{process_};
  sim::Time next_command_at_{};
};

}  // namespace nicsim::opencapi
