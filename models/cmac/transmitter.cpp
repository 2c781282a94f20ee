#include "models/cmac/transmitter.h"

#include <algorithm>

#include "systems/suet/formats/esun.h"

namespace nicsim::cmac {
namespace {

namespace reg = proto::cmac_registers;
using sim::Time;

constexpr sim::Cycles kFecCycles{7};
/// A pause request must hold its level this long.
constexpr sim::Cycles kPauseHoldCycles{16};

}  // namespace

Transmitter::Transmitter(const sim::Scope& scope, const Config& config, const link::Config& link,
                         sim::RegisterFile& registers, std::function<void(std::uint16_t)> on_starved)
    : user("user_tx", [this](Time at, ports::Frame& frame) { on_frame(at, frame); }),
      line("line_tx"),
      statistics(scope, registers, FrameStatistics::Direction::tx),
      scope_(scope),
      config_(config),
      registers_(registers),
      line_clock_(link.rate.byte_rate()),
      wire_(scope.in_group("link").rate("tx_line", "link.rate --mtu"), line_clock_),
      link_layer_(link::LinkLayer::make(scope, link, {[this](proto::OrderedSet set) { send_set(set); }, process_})),
      on_starved_(std::move(on_starved)) {
  registers.add(reg::kTxFlowControl);
  for (unsigned i = 0; i < reg::kPauseWords; ++i) {
    registers.add(reg::word(reg::kPauseRefresh, i));
    registers.add(reg::word(reg::kPauseQuanta, i));
  }
  starter_.wake_at({});
  scope.on_stall([this](sim::Simulation::Lines& lines) {
    if (!fifo_.empty()) {
      lines.emplace_back(control_.is_enabled ? "frames wait for credits"
                                             : "frames wait for software to enable the transmitter");
    }
  });
}

void Transmitter::set_control(Control control) {
  const bool is_news = control.state != control_.state || !control.loopback != !control_.loopback;
  control_ = std::move(control);
  latency_ = clock_.time_of(config_.tx_cycles + (control_.state.has_fec ? kFecCycles : sim::Cycles{})) +
             config_.serdes_latency();
  if (is_news) {
    emit(std::max(scope_.now(), wire_.free_at()) + latency_, {{}, control_.state});
  }
  process_.wake();
}

void Transmitter::emit(Time at, ports::LineSignal&& signal) {
  if (control_.loopback) {
    control_.loopback(at, std::move(signal));
  } else {
    line.send(at, std::move(signal));
  }
}

// The line never waits in mid-frame, so a frame from a slower user starts only once it cannot run dry.
[[gnu::flatten]] void Transmitter::on_frame(Time at, ports::Frame& frame) {
  const Time safe_start = std::max(at, at + frame.duration - bytes_time(frame.buffer->size()));
  const Time ready = clock_.edge_after(safe_start, config_.sync_cycles);
  scope_.spans().add(sim::Activity::mac, frame.subject, safe_start, ready);
  fifo_gauge_.add(ready, frame.buffer->size());
  fifo_.post(ready, std::move(frame));
}

void Transmitter::request_pause(Time at, std::uint16_t classes) {
  const Time seen = std::max(clock_.edge_after(at, config_.sync_cycles), next_pause_request_);
  next_pause_request_ = clock_.edge_after(seen, kPauseHoldCycles);
  pause_requests_.post(seen, classes);
}

std::uint16_t Transmitter::pause_field(const sim::RegisterSpec& first, unsigned pause_class) {
  return static_cast<std::uint16_t>(registers_[reg::word(first, pause_class / 2)] >> (16 * (pause_class % 2)));
}

void Transmitter::update_pause() {
  while (pause_requests_.ready()) {
    const auto wanted = static_cast<std::uint16_t>(pause_requests_.pop() & registers_[reg::kTxFlowControl]);
    if (link_layer_ && link_layer_->credits) {
      link_layer_->credits->withhold(wanted);
    } else {
      to_announce_ |= static_cast<std::uint16_t>(wanted ^ std::exchange(pausing_, wanted));
    }
  }
  if (process_.reached(refresh_at_)) {
    to_announce_ |= pausing_;
    refresh_at_ = sim::kNever;
  }
}

// Each frame speaks for every class that is paused, and gives those that have been let go a time of zero.
[[gnu::noinline]] void Transmitter::send_pause() {
  const bool is_global = (to_announce_ & proto::kGlobalPauseMask) != 0;
  proto::PauseFrame pause;
  pause.classes = is_global ? proto::kGlobalPauseMask : (to_announce_ | pausing_) & 0xFFU;
  to_announce_ &= static_cast<std::uint16_t>(~pause.classes);
  refresh_at_ = sim::kNever;
  for (unsigned i = 0; i < proto::kPauseClasses; ++i) {
    if ((pausing_ >> i & 1U) == 0) {
      continue;
    }
    pause.quanta.at(i) = pause_field(reg::kPauseQuanta, i);
    if (const std::uint16_t refresh = pause_field(reg::kPauseRefresh, i); refresh != 0) {
      refresh_at_ = std::min(refresh_at_, scope_.now() + bytes_time(refresh * proto::kPauseQuantum_B));
    }
  }
  process_.wake_at(refresh_at_);
  sim::BufferRef buffer = scope_.buffers().take(proto::kShortestFrame_B);
  proto::build_pause_frame(pause, {}, buffer->bytes());
  statistics.count_pause(is_global);
  send({std::move(buffer)});
}

void Transmitter::send_set(proto::OrderedSet set) {
  if (control_.is_enabled && !control_.loopback) {
    wire_.occupy(scope_.now(), {proto::kOrderedSet_B});
    line.send(scope_.now() + latency_, {{}, control_.state, set});
  }
}

/// False if the frame has to wait.
[[gnu::noinline]] bool Transmitter::pass_link_layer(ports::Frame& frame) {
  const unsigned priority = proto::priority_of(frame.buffer->bytes());
  const auto starved = static_cast<std::uint16_t>(link_layer_->has_credits(priority, frame) ? 0 : 1U << priority);
  if (std::exchange(starved_, starved) != starved) {
    on_starved_(starved);
  }
  if (starved != 0 || !link_layer_->has_room(frame)) {
    return false;
  }
  link_layer_->send(priority, frame);
  return true;
}

void Transmitter::send(ports::Frame frame) {
  if (const std::uint32_t length_B = frame.buffer->size(); length_B < proto::kShortestFrame_B) {
    frame.buffer->resize(proto::kShortestFrame_B);
    std::ranges::fill(frame.buffer->bytes().subspan(length_B), 0);
  }
  statistics.count(frame.buffer->bytes(), true);
  const std::int64_t framed_B = proto::kPreamble_B + frame.buffer->size() + proto::kFcs_B;
  const Time start = wire_.occupy(scope_.now(), {framed_B + proto::kFrameGap_B}).begin;
  frame.duration = bytes_time(framed_B);
  scope_.spans().add(sim::Activity::mac, frame.subject, scope_.now(), start + latency_);
  const Time last_bit = start + latency_ + frame.duration;
  emit(last_bit, {std::move(frame), control_.state});
}

[[gnu::flatten]] void Transmitter::run() {
  update_pause();
  const bool has_link_layer = link_layer_ && !control_.loopback;
  while (control_.is_enabled) {
    const bool has_own_frame = to_announce_ != 0 || (has_link_layer && link_layer_->has_own_frame());
    if (!process_.reached(std::max(wire_.free_at(), has_own_frame ? Time{} : fifo_.next_arrival()))) {
      return;
    }
    if (has_own_frame) {
      to_announce_ != 0 ? send_pause() : send(link_layer_->take_own_frame());
      continue;
    }
    if (has_link_layer && !pass_link_layer(fifo_.front())) {
      return;
    }
    auto [ready, frame] = fifo_.pop_timed();
    scope_.spans().add(sim::Activity::mac_queue, frame.subject, ready, scope_.now());
    fifo_gauge_.add(scope_.now(), -std::int64_t{frame.buffer->size()});
    user.reply(scope_.now(), {static_cast<std::int32_t>(frame.buffer->size())});
    send(std::move(frame));
  }
}

}  // namespace nicsim::cmac
