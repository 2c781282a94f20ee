#include "systems/suet/hardware/mac.h"

#include "systems/suet/formats/esun.h"

namespace nicsim::xpu {

using sim::Time;

Mac::Mac(const Context& context, Client client)
    : line_tx("line_tx"),
      line_rx("line_rx", [this](Time at, ports::LineSignal& signal) { on_signal(at, std::move(signal)); }),
      context_(context),
      client_(std::move(client)),
      pauses_(scope_, context.link.pause_classes(), context.link.rate, address_of(context.self), transmitter_),
      link_layer_(link::LinkLayer::make(scope_, context.link,
                                        {[this](proto::OrderedSet set) { send_set(set); }, transmitter_})),
      xoff_B_(context.link.flow_control == link::FlowControl::pfc ? capacity_B_ - headroom_B(context.link)
                                                                  : capacity_B_) {
  scope_.on_stall([this](sim::Simulation::Lines& lines) {
    if (staged_[kRequests].buffer || staged_[kResponses].buffer) {
      lines.emplace_back("a frame waits for credits");
    }
  });
}

Time Mac::next_choice() const {
  return context_.clock.edge_after(
      std::max({scope_.now(), packer_.free_at(), wire_.free_at() - cycle_ + sim::kInstant}));
}

Time Mac::occupy_line(std::uint32_t length_B) {
  recent_line_B_ += length_B;
  return wire_.occupy(scope_.now(), {length_B}).begin;
}

void Mac::send_set(proto::OrderedSet set) {
  occupy_line(proto::kOrderedSet_B);
  line_tx.send(scope_.now() + tx_latency_, {{}, {}, set});
}

void Mac::send(ports::Frame frame) {
  packer_.occupy(scope_.now(), {1});
  const Time first_bit = occupy_line(frame.buffer->size() + proto::kFraming_B) + tx_latency_;
  frame.duration = line_clock_.time_of({proto::kPreamble_B + frame.buffer->size() + proto::kFcs_B});
  scope_.spans().add(sim::Activity::mac, frame.subject, scope_.now(), first_bit);
  ++sent_;
  const Time last_bit = first_bit + frame.duration;
  line_tx.send(last_bit, {std::move(frame), {}});
  wake();
}

bool Mac::is_held(TrafficClass traffic) const {
  const unsigned priority = context_.priority_of(traffic);
  const ports::Frame& staged = staged_.at(traffic);
  return (pauses_.paused() >> priority & 1U) != 0 || (staged.buffer && !link_layer_->has_credits(priority, staged));
}

bool Mac::send_next(TrafficClass traffic) {
  if (is_held(traffic)) {
    return false;
  }
  ports::Frame& staged = staged_.at(traffic);
  if (!staged.buffer) {
    staged = client_.pull(traffic);
  }
  if (!staged.buffer || (link_layer_ && (is_held(traffic) || !link_layer_->has_room(staged)))) {
    return false;
  }
  if (link_layer_) {
    link_layer_->send(context_.priority_of(traffic), staged);
  }
  send(std::exchange(staged, {}));
  return true;
}

void Mac::transmit() {
  pauses_.expire();
  if (!transmitter_.reached(next_choice())) {
    return;
  }
  const TrafficClass other = turn_ == kRequests ? kResponses : kRequests;
  if (pauses_.has_frame()) {
    send(pauses_.take_frame());
  } else if (link_layer_ && link_layer_->has_own_frame()) {
    send(link_layer_->take_own_frame());
  } else if (send_next(turn_)) {
    turn_ = other;
  } else {
    send_next(other);
  }
  held_.set(scope_.now(), is_held(kRequests) || is_held(kResponses));
}

void Mac::on_signal(Time at, ports::LineSignal&& signal) {
  const Time out = context_.clock.edge_after(at, context_.config.mac_rx_cycles);
  scope_.spans().add(sim::Activity::mac, signal.frame.subject, at, out);
  signals_.post(out, std::move(signal));
}

void Mac::admit(unsigned priority, ports::Frame&& frame) {
  const TrafficClass traffic = priority == context_.priority_of(kResponses) ? kResponses : kRequests;
  const std::uint32_t frame_B = frame.buffer->size();
  std::uint64_t& fill_B = fill_B_.at(traffic);
  if (fill_B + frame_B > capacity_B_) {
    ++overflows_;
    overflow_.time += frame.duration;
    if (link_layer_) {
      link_layer_->free(priority, frame_B);
    }
    return;
  }
  peak_B_.raise_to(fill_B += frame_B);
  fill_.add(scope_.now(), frame_B);
  if (fill_B > xoff_B_) {
    pauses_.ask(priority, true);
  }
  client_.deliver(traffic, std::move(frame));
}

void Mac::take(ports::Frame&& frame) {
  const bool is_damaged = frame.damage != ports::Damage::none;
  const unsigned priority = proto::priority_of(frame.buffer->bytes());
  ++received_;
  damaged_ += is_damaged ? 1 : 0;
  if ((link_layer_ && link_layer_->receive(priority, frame, scope_.now()) != link::LinkLayer::Verdict::taken) ||
      is_damaged) {
    return;
  }
  if (const std::optional pause = proto::parse_pause_frame(frame.buffer->bytes())) {
    pauses_.obey(*pause);
  } else {
    admit(priority, std::move(frame));
  }
}

void Mac::release(TrafficClass traffic, std::uint32_t frame_B, Time at) {
  if (at > scope_.now()) {
    releases_.post(at, {traffic, frame_B});
  } else {
    free({traffic, frame_B});
  }
}

void Mac::free(Release release) {
  const unsigned priority = context_.priority_of(release.traffic);
  fill_.add(scope_.now(), -std::int64_t{release.frame_B});
  fill_B_.at(release.traffic) -= release.frame_B;
  if (2 * fill_B_.at(release.traffic) <= xoff_B_) {
    pauses_.ask(priority, false);
  }
  if (link_layer_) {
    link_layer_->free(priority, release.frame_B);
  }
}

void Mac::receive() {
  while (releases_.ready()) {
    free(releases_.pop());
  }
  while (signals_.ready()) {
    ports::LineSignal signal = signals_.pop();
    if (signal.set) {
      link_layer_->receive(signal.set);
    } else if (signal.frame.buffer) {
      take(std::move(signal.frame));
    }
  }
}

}  // namespace nicsim::xpu
