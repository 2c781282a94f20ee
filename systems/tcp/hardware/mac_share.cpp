#include "systems/tcp/hardware/mac_share.h"

#include "systems/tcp/formats/segment.h"

namespace nicsim::tcp {

MacShare::MacShare(const sim::Scope& scope, const sim::Clock& clock, const link::Config& link,
                   sim::MessageHandler<ports::Frame> on_frame, std::function<void(std::uint32_t)> on_sent)
    : mac_tx("tcp_mac_tx", [this](sim::Time at, ports::FifoSpace space) { on_space(at, space); }),
      mac_rx("tcp_mac_rx",
             [this, on_frame = std::move(on_frame)](sim::Time at, ports::Frame& frame) {
               const proto::ConstBytes bytes = frame.buffer->bytes();
               if (proto::tcp::parse_segment(bytes) || proto::tcp::parse_arp(bytes)) {
                 on_frame(at, frame);
               } else {
                 roce_rx.send(at, std::move(frame));
               }
             }),
      mac_pause("tcp_mac_pause",
                [this](sim::Time at, ports::PauseSignals::Reply paused) {
                  pauses_.post(clock_.edge_after(at, {1}), paused.classes);
                  roce_pause.reply(at, paused);
                }),
      roce_tx("from_roce",
              [this](sim::Time at, ports::Frame& frame) { sources_[kRoce].frames.post(at, std::move(frame)); }),
      roce_rx("to_roce"),
      roce_pause("roce_xoff",
                 [this](sim::Time at, ports::PauseSignals::Request request) { mac_pause.send(at, {request.classes}); }),
      clock_(clock),
      on_sent_(std::move(on_sent)),
      process_(scope.calendar(), [this] { run(); }),
      sources_{Source{sim::Inbox<ports::Frame>(process_),
                      1U << link.priority | link.pause_classes() | proto::kGlobalPauseMask},
               Source{sim::Inbox<ports::Frame>(process_), 1U | proto::kGlobalPauseMask}} {}

void MacShare::on_space(sim::Time at, ports::FifoSpace space) {
  spaces_.post(clock_.edge_after(at, {1}), space.bytes);
  // The RoCE engine gets a FIFO here as large as the MAC's.
  if (!std::exchange(has_first_space_, true)) {
    roce_tx.reply(at, space);
  }
}

void MacShare::run() {
  while (spaces_.ready()) {
    space_B_ += spaces_.pop();
  }
  while (pauses_.ready()) {
    paused_ = pauses_.pop();
  }
  while (space_B_ > 0 && process_.reached(std::max(free_at_, std::min(ready_at(kRoce), ready_at(kTcp))))) {
    const sim::Time now = process_.now();
    last_ = ready_at(1 - last_) <= now ? 1 - last_ : last_;
    ports::Frame frame = sources_.at(last_).frames.pop();
    const std::uint32_t length_B = frame.buffer->size();
    space_B_ -= length_B;
    free_at_ = now + frame.duration;
    mac_tx.send(now, std::move(frame));
    if (last_ == kRoce) {
      roce_tx.reply(now, {static_cast<std::int32_t>(length_B)});
    } else {
      on_sent_(length_B);
    }
  }
}

}  // namespace nicsim::tcp
