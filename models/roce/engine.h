#pragma once

#include <memory>
#include <optional>

#include "models/roce/dma_tester.h"
#include "models/roce/firmware_queues.h"
#include "models/roce/transport.h"
#include "models/roce/udp_receiver.h"

namespace nicsim::roce {

/// The RoCE engine: the transport with a front end, the DMA test engine and the UDP path.
class Engine : public sc_core::sc_module {
 public:
  using FrontEndMaker = std::function<std::unique_ptr<FrontEnd>(ports::DmaPort&, sim::RegisterFile&)>;

  Engine(const sc_core::sc_module_name& name, const sim::Scope& scope, const Config& config,
         const FrontEndMaker& make_front_end);

  sim::RegisterFile registers;
  sim::Initiator<ports::HostPort>& host() { return dma_.socket; }
  sim::Initiator<ports::TransmitStream>& mac_tx() { return transport_.transmitter.mac; }
  sim::Target<ports::ReceiveStream>& mac_rx() { return transport_.receiver.mac; }
  sim::Initiator<ports::PauseSignals>& pause() { return transport_.pause; }
  Congestion& congestion() { return transport_.congestion; }
  ports::DmaPort& dma_port() { return dma_; }
  Transport& transport() { return transport_; }

  /// Events go through firmware from now on, and so do packets if `packets_wait` is set.
  void add_firmware(ports::Attention events_wait, ports::Attention packets_wait) {
    firmware_queues_.emplace(transport_, registers, std::move(events_wait), std::move(packets_wait));
  }
  /// Sets the register ENABLE, for a NIC that has no firmware to do it.
  void enable() { registers[proto::nic_registers::kEnable] = 1; }

  /// The engine is as at power-on once `is_quiet` holds. Until then it may still ask for DMA.
  void reset();
  [[nodiscard]] bool is_quiet() const { return dma_.is_idle(); }

  [[nodiscard]] Transport::Outlook outlook() const { return transport_.outlook(); }

 private:
  ports::DmaPort dma_;
  std::unique_ptr<FrontEnd> front_end_;
  Transport transport_;
  DmaTester tester_;
  UdpSender udp_sender_;
  UdpReceiver udp_receiver_;
  std::optional<FirmwareQueues> firmware_queues_;
};

}  // namespace nicsim::roce
