#include "systems/centaur/hardware/rings.h"

#include <bit>

#include "proto/device/descriptors.h"
#include "sim/fail_if.h"

namespace nicsim::centaur {

using ports::HostOperation;
using slot::kBeat_B;

IndexLine::IndexLine(const sim::Scope& scope, const Config& config, ports::DmaPort& port, sim::Process& owner)
    : scope_(scope),
      clock_(config.slot.clock),
      poll_cycles_(config.poll_cycles),
      owner_(owner),
      dma_(port, [this](std::uint32_t /*ticket*/, const ports::HostReply& reply) { on_reply(reply); }) {}

void IndexLine::poll(sim::VirtualAddress address) {
  if (!is_busy_ && owner_.reached(next_poll_at_)) {
    is_busy_ = true;
    polled_at_ = scope_.now();
    polled_ = scope_.buffers().take(sim::kCacheLine_B);
    dma_.read(clock_.edge_after(scope_.now(), {1}), 0, address, polled_);
  }
}

void IndexLine::publish(sim::VirtualAddress address, Index index) {
  if (!is_busy_ && index != value) {
    is_busy_ = true;
    value = index;
    dma_.post(clock_.edge_after(scope_.now(), {1}), 0, HostOperation::write, {address.value}, proto::bytes_of(value));
  }
}

void IndexLine::on_reply(const ports::HostReply& reply) {
  ports::require_success(scope_, reply);
  if (polled_ && reply.status == ports::HostStatus::ok) {
    const Index before = std::exchange(value, proto::load<Index>(polled_->bytes()));
    unchanged_at_ = value == before ? std::optional(polled_at_) : std::nullopt;
  }
  polled_.reset();
  is_busy_ = false;
  next_poll_at_ = clock_.edge_after(scope_.now(), poll_cycles_);
  owner_.wake();
}

RingEnd::RingEnd(const Wiring& wiring, sim::Process& watcher)
    : scope_(wiring.scope),
      clock_(wiring.config.slot.clock),
      burst_B_(wiring.config.slot.burst_B),
      own_(scope_, wiring.config, wiring.control, process_),
      other_(scope_, wiring.config, wiring.control, process_),
      watcher_(watcher),
      dma_(wiring.data, [this](std::uint32_t ticket, const ports::HostReply& reply) {
        ports::require_success(scope_, reply);
        bursts_.at(ticket).is_done = true;
        process_.wake();
      }) {}

void RingEnd::start(const StreamEnd& ring) {
  sim::fail_if(
      !std::has_single_bit(ring.length_B) || ring.length_B < 2 * sim::kPage_B || ring.address % sim::kPage_B != 0,
      "{}: a ring must begin a page, and hold a power of two from 8 KiB on", scope_.path());
  ring_ = {ring.address};
  capacity_B_ = ring.length_B;
  own_.value = other_.value = asked_ = done_ = {};
  is_open_ = true;
  process_.wake_at(clock_.edge_after(scope_.now(), {1}));
}

void RingEnd::stop() {
  is_open_ = false;
  filling_.reset();
  process_.wake();
}

void RingEnd::move(Burst burst, HostOperation operation) {
  burst.is_done = burst.bytes->size() == 0;
  dma_.transfer(clock_.edge_after(scope_.now(), {1}), bursts_.next_ticket(), operation,
                ring_.data() + (asked_.count % capacity_B_), burst.bytes);
  asked_ = {asked_.count + burst.bytes->size(), burst.state};
  if (bursts_.push(std::move(burst)).is_done) {
    process_.wake_at(clock_.edge_after(scope_.now(), {1}));
  }
}

RingEnd::Burst RingEnd::retire() {
  done_ = {done_.count + bursts_.front().bytes->size(), bursts_.front().state};
  return bursts_.pop();
}

void RingEnd::run() {
  if (is_open_) {
    advance();
  }
  while (!is_open_ && !bursts_.empty() && bursts_.front().is_done) {
    retire();
  }
  if (is_idle()) {
    watcher_.wake_at(clock_.edge_after(scope_.now(), {1}));
  }
}

void RingReader::deliver(const Burst& burst) {
  std::span<const std::uint8_t> rest = burst.bytes->bytes();
  const bool has_failed = burst.state == Index::State::failed;
  do {
    slot::Beat beat{.size_B = std::min(kBeat_B, static_cast<std::uint32_t>(rest.size())), .has_failed = has_failed};
    std::ranges::copy(rest.first(beat.size_B), beat.bytes.begin());
    rest = rest.subspan(beat.size_B);
    beat.is_last = rest.empty() && burst.state != Index::State::open;
    into_.write(scope_.now(), beat);
  } while (!rest.empty());
}

void RingReader::advance() {
  while (!bursts_.empty() && bursts_.front().is_done) {
    deliver(retire());
  }
  // The consumer's index is of no use once the producer has ended.
  if (other_.value.state == Index::State::open) {
    own_.publish(ring_.consumer(), done_);
  }
  is_open_ = done_.state == Index::State::open;
  while (asked_.state == Index::State::open) {
    const Index known = other_.value;
    const bool is_open = known.state == Index::State::open;
    // Any line may turn out to be the last, which the kernel must be told with it. So the newest one stays.
    const std::uint64_t end_B = is_open && known.count > 0 ? (known.count - 1) / kBeat_B * kBeat_B : known.count;
    const std::uint64_t left_B = known.state == Index::State::failed ? 0 : end_B - asked_.count;
    if (is_open && left_B == 0) {
      other_.poll(ring_.producer());
      return;
    }
    const auto length_B = static_cast<std::uint32_t>(sim::length_to_boundary(asked_.count, left_B, burst_B_));
    const auto reserved_B = static_cast<std::uint32_t>(asked_.count - done_.count);
    if (!into_.has_room(process_, (reserved_B / kBeat_B) + std::max(1U, sim::divide_up(length_B, kBeat_B)))) {
      return;
    }
    move({scope_.buffers().take(length_B), length_B == left_B ? known.state : Index::State::open}, HostOperation::read);
  }
}

void RingWriter::take(const slot::Beat& line) {
  if (!filling_) {
    filling_ = scope_.buffers().take(burst_B_);
    filling_->resize(0);
  }
  const std::uint32_t filled_B = filling_->size();
  filling_->resize(filled_B + line.size_B);
  std::copy_n(line.bytes.begin(), line.size_B, filling_->data() + filled_B);
  if (line.is_last || filling_->size() == burst_B_) {
    const Index::State end = line.has_failed ? Index::State::failed : Index::State::closed;
    move({std::exchange(filling_, nullptr), line.is_last ? end : Index::State::open}, HostOperation::write);
  }
}

void RingWriter::advance() {
  while (!bursts_.empty() && bursts_.front().is_done) {
    retire();
  }
  own_.publish(ring_.producer(), done_);
  is_open_ = own_.value.state == Index::State::open;
  const auto room_B = [this] { return capacity_B_ - (asked_.count - other_.value.count); };
  const auto goes_on = [this] { return asked_.state == Index::State::open; };
  while (goes_on() && room_B() >= burst_B_ && bursts_.size() < most_bursts_ && lines.ready(process_) &&
         process_.reached(next_at_)) {
    next_at_ = clock_.edge_after(scope_.now(), {1});
    take(lines.read(scope_.now()));
  }
  // It asks for more room before it has run out.
  if (goes_on() && room_B() < capacity_B_ / 2) {
    other_.poll(ring_.consumer());
  }
}

}  // namespace nicsim::centaur
