#pragma once

#include "models/ports/attention.h"
#include "models/roce/transport.h"
#include "sim/register_file.h"

namespace nicsim::roce {

/// The events and the received packets that wait for firmware's verdict, each in order behind its registers.
class FirmwareQueues final : PacketWatcher {
 public:
  /// Packets wait only if `packets_wait` is set.
  FirmwareQueues(Transport& transport, sim::RegisterFile& registers, ports::Attention events_wait,
                 ports::Attention packets_wait);

  /// Drops all events and packets that wait.
  void clear();

 private:
  struct Header {
    proto::Transport transport;
    std::uint32_t payload_B = 0;
  };

  void judge_packet(Verdict verdict);
  Verdict on_parsed(const proto::Packet& packet) override;
  Verdict take_verdict() override { return verdicts_.empty() ? Verdict::wait : verdicts_.pop(); }

  Transport& transport_;
  ports::Attention events_wait_;
  ports::Attention packets_wait_;
  /// Each queue raises an event once, so the queues limit these. The receiver's lookahead limits the packets.
  sim::Ring<proto::Event> events_;
  sim::Ring<Header> packets_;
  sim::Ring<Verdict> verdicts_;
};

}  // namespace nicsim::roce
