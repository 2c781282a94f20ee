#pragma once

#include <array>

#include "models/roce/udp_sender.h"

namespace nicsim::roce {

/// The receiving half of the UDP path. It writes each channel to a ring, through the NIC's TLB. Nothing
/// pushes back: a datagram that finds its ring or the buffer full is dropped.
class UdpReceiver {
 public:
  UdpReceiver(const sim::Scope& scope, const Config& config, sim::RegisterFile& registers, ports::DmaPort& port,
              UdpSender& sender);

  /// False for a frame that is not for a channel, and while the path is off.
  bool take(proto::ConstBytes frame, sim::Time arrived);
  /// Zeroes the counts.
  void restart() {
    counts_ = {};
    is_armed_ = false;
    sender_.restart();
  }

 private:
  struct Arrival {
    /// A SlotHeader and the payload.
    sim::BufferRef slot;
    unsigned channel = 0;
  };

  struct Counts {
    std::uint32_t received = 0, wrong = 0, dropped = 0, filled = 0;
    sim::Time first_at{}, last_at{};
    std::array<std::uint32_t, proto::udp_registers::kChannels> by_channel{};
  };

  [[nodiscard]] proto::udp_registers::Mode mode() const;
  void drop() {
    ++counts_.dropped;
    ++dropped_;
  }
  void check(unsigned channel, proto::ConstBytes payload);
  bool store(const Arrival& arrival);
  void interrupt_if_asked();
  void on_reply(std::uint32_t ticket, const ports::HostReply& reply);
  void run();

  sim::Scope scope_;
  sim::RegisterFile& registers_;
  UdpSender& sender_;
  ports::DmaChannel dma_;
  sim::Pipeline stack_;
  std::uint32_t room_B_;
  sim::Gauge fill_ = scope_.gauge("rx_buffer", "B", room_B_, 8);
  Counts counts_;
  bool is_armed_ = false;
  sim::Process process_{scope_.calendar(), [this] { run(); }};
  sim::Inbox<Arrival> arrivals_{process_};
  sim::Counter datagrams_ = scope_.counter("received", "datagrams", "UDP datagrams for a channel");
  sim::Counter dropped_ =
      scope_.mishap("dropped", "datagrams", "Datagrams that found a ring or buffer full, or whose DMA failed");
};

}  // namespace nicsim::roce
