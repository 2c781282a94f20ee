#pragma once

#include <array>

#include "models/cmac/config.h"
#include "models/cmac/statistics.h"
#include "models/link/link_layer.h"
#include "models/ports/ethernet_ports.h"
#include "proto/wire/ethernet.h"
#include "sim/serialiser.h"

namespace nicsim::cmac {

/// The transmit half: a FIFO, pause frames, padding, and the line's time.
class Transmitter {
 public:
  /// `on_starved` gets the class whose frame waits for credits, as a mask, whenever that changes.
  Transmitter(const sim::Scope& scope, const Config& config, const link::Config& link, sim::RegisterFile& registers,
              std::function<void(std::uint16_t)> on_starved);

  sim::Target<ports::TransmitStream> user;
  sim::Initiator<ports::Line> line;
  FrameStatistics statistics;

  void request_pause(sim::Time at, std::uint16_t classes);
  [[nodiscard]] link::LinkLayer* link_layer() const { return link_layer_.get(); }

  struct Control {
    ports::LineState state;
    bool is_enabled = false;
    /// Where the signal goes instead of the line, in loopback.
    std::function<void(sim::Time, ports::LineSignal&&)> loopback;
  };
  void set_control(Control control);

 private:
  [[nodiscard]] sim::Time bytes_time(std::int64_t length_B) const { return line_clock_.time_of({length_B}); }
  std::uint16_t pause_field(const sim::RegisterSpec& first, unsigned pause_class);
  void on_frame(sim::Time at, ports::Frame& frame);
  void update_pause();
  void send_pause();
  void send_set(proto::OrderedSet set);
  bool pass_link_layer(ports::Frame& frame);
  void send(ports::Frame frame);
  void emit(sim::Time at, ports::LineSignal&& signal);
  void run();

  sim::Scope scope_;
  Config config_;
  sim::RegisterFile& registers_;
  sim::Clock clock_{kCoreClock};
  sim::Clock line_clock_;
  sim::Serialiser wire_;
  sim::Time latency_{};
  Control control_;

  // It takes a frame while it is not full, so it needs room for the longest besides.
  sim::Gauge fifo_gauge_ = scope_.gauge("tx_fifo", "B", config_.tx_fifo_B + sim::BufferPool::kLarge_B, 8);
  sim::Process process_{scope_.calendar(), [this] { run(); }};
  sim::Process starter_{scope_.calendar(),
                        [this] { user.reply(scope_.now(), {static_cast<std::int32_t>(config_.tx_fifo_B)}); }};
  sim::Inbox<ports::Frame> fifo_{process_};
  sim::Inbox<std::uint16_t> pause_requests_{process_};
  sim::Time next_pause_request_{};
  std::uint16_t pausing_ = 0;
  std::uint16_t to_announce_ = 0;
  sim::Time refresh_at_ = sim::kNever;

  std::unique_ptr<link::LinkLayer> link_layer_;
  std::function<void(std::uint16_t)> on_starved_;
  std::uint16_t starved_ = 0;
};

}  // namespace nicsim::cmac
