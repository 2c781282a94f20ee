#pragma once

#include <vector>

#include "models/iommu/stream_detector.h"
#include "systems/opencapi/hardware/port.h"

namespace nicsim::opencapi {

/// The device's commands: the NIC's DMA and interrupts, and touches ahead of its streams. A command that the host
/// refuses keeps its tag, and is sent again.
class Requester {
 public:
  /// Construct it inside a module. `core` names the resources that are the NIC's own.
  Requester(const sim::Scope& scope, const sim::Scope& core, const Config& config, const attach::Clocks& clocks,
            Port& port);

  attach::DmaEngine engine;

  void on_response(Message& response);

 private:
  using Tag = attach::DmaEngine::Tag;
  static constexpr std::size_t kTouches = 8;

  struct Command {
    std::uint32_t received_B = 0;
    bool was_refused = false;
    bool found_no_thread = false;
  };

  struct Touch {
    Message command;
    proto::opencapi::Pasid pasid{};
  };

  void run() {
    while (due_.ready()) {
      send_piece(due_.pop());
    }
  }
  void send(Message& command, proto::opencapi::Pasid pasid);
  void send_piece(Tag tag);
  void touch_ahead(const attach::DmaEngine::Piece& piece);
  void on_touch_response(const Packet& response);
  void on_refusal(const Packet& response);
  void finish(const Packet& response, ports::HostStatus status);

  sim::Scope scope_;
  DeviceConfig config_;
  Port& port_;
  sim::Process process_{scope_.calendar(), [this] { run(); }};
  sim::Inbox<Tag> due_{process_};
  std::vector<Command> commands_ = std::vector<Command>(config_.read_tags + config_.write_tags);  // by tag
  /// Writes and atomics that were refused, and have not yet succeeded.
  std::uint32_t refused_writes_ = 0;
  std::vector<std::optional<proto::opencapi::Pasid>> assigned_;  // by acTag
  iommu::StreamDetector streams_;
  /// The touches in flight. Their tags follow those of the engine.
  std::array<std::optional<Touch>, kTouches> touches_;
  sim::Resource& backing_off_ =
      scope_.window("backoff", sim::WindowDepth::paging,
                    {sim::raise("opencapi.host.faults"), config_.params.lower("long_backoff", "short_backoff")});
  sim::Time backs_off_until_{};
  sim::Counter assignments_ = scope_.counter("actag_assignments", "commands", "assign_actag commands sent");
  sim::Counter reissues_ = scope_.counter("reissues", "commands", "Commands that were sent again after a page fault");
  sim::Counter retries_ =
      scope_.counter("retries", "commands", "Commands that must retry because the host had no room for their fault");
  sim::Counter light_retries_ = scope_.counter("light_retries", "commands",
                                               "Writes that must retry because they would have passed a refused one");
  sim::Counter touch_count_ = scope_.counter("touches", "commands", "xlate_touch commands");
  sim::Counter wake_ups_ = scope_.counter("wake_ups", "commands", "Threads that were woken without an interrupt");
};

}  // namespace nicsim::opencapi
