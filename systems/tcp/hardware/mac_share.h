#pragma once

#include <array>

#include "models/link/config.h"
#include "models/ports/ethernet_ports.h"
#include "sim/clock.h"
#include "sim/simulation.h"

namespace nicsim::tcp {

/// Lets the TCP engine and the RoCE engine use one MAC. They send a frame each in turn, and TCP gets the frames of
/// ARP and TCP. The choice takes no cycle.
class MacShare {
 public:
  MacShare(const sim::Scope& scope, const sim::Clock& clock, const link::Config& link,
           sim::MessageHandler<ports::Frame> on_frame, std::function<void(std::uint32_t length_B)> on_sent);

  sim::Initiator<ports::TransmitStream> mac_tx;
  sim::Target<ports::ReceiveStream> mac_rx;
  sim::Initiator<ports::PauseSignals> mac_pause;
  sim::Target<ports::TransmitStream> roce_tx;
  sim::Initiator<ports::ReceiveStream> roce_rx;
  sim::Target<ports::PauseSignals> roce_pause;

  /// Queues a frame of the TCP engine, which must limit its queued frames itself by means of `on_sent`.
  void send(sim::Time first_beat, ports::Frame frame) { sources_[kTcp].frames.post(first_beat, std::move(frame)); }

 private:
  static constexpr std::size_t kRoce = 0, kTcp = 1;

  struct Source {
    sim::Inbox<ports::Frame> frames;
    /// The classes of pause that stop it.
    unsigned classes;
  };

  void on_space(sim::Time at, ports::FifoSpace space);
  [[nodiscard]] sim::Time ready_at(std::size_t source) const {
    return (paused_ & sources_.at(source).classes) != 0 ? sim::kNever : sources_.at(source).frames.next_arrival();
  }
  void run();

  sim::Clock clock_;
  std::function<void(std::uint32_t)> on_sent_;
  sim::Process process_;
  std::array<Source, 2> sources_;
  sim::Inbox<std::int32_t> spaces_{process_};
  sim::Inbox<unsigned> pauses_{process_};
  bool has_first_space_ = false;
  std::int64_t space_B_ = 0;
  unsigned paused_ = 0;
  std::size_t last_ = kTcp;
  sim::Time free_at_{};
};

}  // namespace nicsim::tcp
