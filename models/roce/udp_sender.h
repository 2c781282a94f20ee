#pragma once

#include <array>

#include "models/roce/transmitter.h"
#include "proto/device/udp_registers.h"
#include "sim/random.h"
#include "sim/register_file.h"

namespace nicsim::roce {

/// The sending half of the UDP path, with a generator that stands for a detector or a test kernel.
class UdpSender {
 public:
  UdpSender(const sim::Scope& scope, const Config& config, sim::RegisterFile& registers, Transmitter& transmitter);

  /// False if the buffer has no room for the datagram.
  bool send(unsigned channel, proto::ConstBytes payload);
  void stop() { channels_.clear(); }
  /// The generator counts its datagrams from 0 again.
  void restart() { sent_ = {}; }

 private:
  struct Channel {
    std::uint64_t left = 0;
    sim::Time period_start{};
    sim::Time due{};
  };

  void start(unsigned channels);
  void draw_moment(Channel& channel);
  void run();

  sim::Scope scope_;
  sim::RegisterFile& registers_;
  Transmitter& transmitter_;
  sim::Clock clock_;
  sim::Pipeline stack_;
  std::uint32_t room_B_;
  sim::Gauge fill_ = scope_.gauge("tx_buffer", "B", room_B_, 8);
  std::vector<Channel> channels_;
  std::array<std::uint32_t, proto::udp_registers::kChannels> sent_{};
  sim::Random random_{0};
  sim::Time sent_at_{};
  std::uint16_t next_ip_id_ = 0;
  sim::Process process_{scope_.calendar(), [this] { run(); }};
  sim::StallTimer buffer_stall_{scope_.window("buffer", sim::WindowDepth::protocol,
                                              {sim::raise("nic.udp.buffer"), sim::lower("nic.udp.stack_cycles")},
                                              sim::Role::payload_buffer)};
  sim::Counter datagrams_ = scope_.counter("sent", "datagrams", "UDP datagrams sent");
};

}  // namespace nicsim::roce
