#pragma once

#include "systems/suet/hardware/transport.h"

namespace nicsim::xpu {

/// An XPU's SUE-T endpoint. Its cores' transactions come to `bus.socket`, those of other XPUs leave by
/// `executor.memory`, and `mac` has the line.
class Endpoint : public sc_core::sc_module {
  Context context_;

 public:
  Endpoint(const sc_core::sc_module_name& name, Context context)
      : sc_module(name),
        context_(std::move(context)),
        bus(context_, [this](sim::Time at, Piece piece) { transport_.enqueue(at, piece); }),
        executor(context_, {[this](std::uint32_t frame_B, sim::Time at) { mac.release(kRequests, frame_B, at); },
                            [this](const Executor::Request& request, const proto::suet::Responses& responses) {
                              return transport_.on_finished(request, responses);
                            }}),
        mac(context_,
            {[this](TrafficClass traffic) { return transport_.pull(traffic); },
             [this](TrafficClass traffic, ports::Frame&& frame) { transport_.deliver(traffic, std::move(frame)); }}) {}

  BusInterface bus;
  Executor executor;
  Mac mac;

  software::XpuUsage take_usage() {
    software::XpuUsage usage = transport_.take_usage();
    usage.line_B = mac.take_line_B();
    usage.replay_peak_B = mac.take_replay_peak_B();
    return usage;
  }

 private:
  Transport transport_{context_, bus, executor, mac};
};

}  // namespace nicsim::xpu
