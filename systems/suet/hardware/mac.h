#pragma once

#include "models/link/mac.h"
#include "systems/suet/hardware/parts.h"

namespace nicsim::xpu {

/// The XPU's port: a MAC with PFC, LLR and CBFC, and a receive buffer for each class. It has no queue of its own, but
/// asks for a packet in the last cycle before the line falls free. The classes take turns.
class Mac {
 public:
  struct Client {
    /// The frame has no buffer if that class has nothing to send.
    std::function<ports::Frame(TrafficClass)> pull;
    /// The frame stays in the receive buffer until `release`.
    std::function<void(TrafficClass, ports::Frame&&)> deliver;
  };

  Mac(const Context& context, Client client);

  sim::Initiator<ports::Line> line_tx;
  sim::Target<ports::Line> line_rx;

  /// Call this when there may be a packet to pull.
  void wake() { mac_.transmitter.wake_at(next_choice()); }
  void release(TrafficClass traffic, std::uint32_t frame_B, sim::Time at);

  [[nodiscard]] const sim::Resource& line_resource() const { return line_load_; }
  // For untimed observers: what the port has used since the last call.
  std::uint64_t take_line_B() { return std::exchange(mac_.used_B, 0); }
  std::uint64_t take_replay_peak_B() { return mac_.retry ? mac_.retry->take_peak_B() : 0; }

 private:
  friend link::Mac;

  struct Release {
    TrafficClass traffic;
    std::uint32_t frame_B;
  };

  [[nodiscard]] sim::Time next_choice() const;
  [[nodiscard]] bool is_held(TrafficClass traffic) const;
  ports::Frame take_frame_of(TrafficClass traffic);
  ports::Frame take_frame();
  void on_start(const ports::Frame& frame, sim::Time first_bit);
  void transmit();

  void on_signal(sim::Time at, ports::LineSignal&& signal);
  void admit(unsigned priority, ports::Frame&& frame);
  void take(ports::Frame&& frame);
  void free(Release release);
  void receive();

  const Context& context_;
  const sim::Scope& scope_ = context_.scope;
  Client client_;
  sim::Time cycle_ = context_.clock.time_of({1});
  sim::Resource& line_load_ =
      scope_.in_group("link").rate("tx_line", {sim::raise("link.rate"), sim::Lever::packet_size}, sim::Role::line);
  sim::Serialiser packer_{scope_.rate("packer", sim::raise("xpu.clock", "suet.commands")), context_.clock};
  sim::Process receiver_{scope_.calendar(), [this] { receive(); }};
  link::PlainMac mac_;
  /// For each class, a frame that waits for credits, or for room in the replay buffer.
  std::array<ports::Frame, kClasses.size()> staged_;
  TrafficClass turn_ = kResponses;

  sim::Inbox<ports::LineSignal> signals_{receiver_};
  sim::Inbox<Release> releases_{receiver_};
  std::uint64_t capacity_B_ = context_.config.receive_buffer_B(context_.link);
  /// With PFC, a class is paused from above this fill until it has fallen to half.
  std::uint64_t xoff_B_;
  std::array<std::uint64_t, kClasses.size()> fill_B_{};

  sim::Gauge fill_ = scope_.gauge("rx_buffer", "B", kClasses.size() * capacity_B_, 8);
  sim::StallTimer held_{scope_.window("paused", sim::WindowDepth::buffer,
                                      {sim::Lever::link_credits, sim::change("link.flow_control")}, sim::Role::paused)};
  sim::Resource& overflow_ = scope_.window("rx_buffer", sim::WindowDepth::overflow,
                                           {sim::change("link.flow_control"), sim::raise("xpu.rx_buffer")});
  sim::Counter sent_ = scope_.counter("tx_frames", "frames", "Frames of every kind that the XPU sent");
  sim::Counter received_ = scope_.counter("rx_frames", "frames", "Frames of every kind that the XPU received");
  sim::Counter damaged_ = scope_.mishap("rx_crc_errors", "frames", "Frames dropped for their FCS");
  sim::Counter overflows_ = scope_.mishap("rx_dropped_buffer_full", "frames", "Frames that found their buffer full");
  sim::Counter peak_B_ = scope_.peak("rx_peak_bytes", "B", "The most that the buffer of one class held");
};

}  // namespace nicsim::xpu
