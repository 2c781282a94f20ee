#include "models/dma/coalescer.h"

#include <algorithm>

namespace nicsim::dma {

using ports::HostRequest;
using sim::Time;

namespace {

/// Whether two writes may be joined on an unordered link. That keeps order only within a stream, and only for the last
/// line of a request.
bool keeps_order(const HostRequest& held, const HostRequest& next) {
  const std::size_t length_B = held.data.size() + next.data.size();
  return next.stream == held.stream &&
         (held.ordering == ports::Ordering::relaxed ||
          sim::length_to_boundary(held.address.value, length_B, sim::kCacheLine_B) == length_B);
}

}  // namespace

Coalescer::Coalescer(const sc_core::sc_module_name& name, const sim::Scope& scope, const CoalescerConfig& config,
                     const sim::Clock& clock)
    : sc_module(name),
      core("core",
           [this](Time at, HostRequest& request) { requests_.post(clock_.edge_after(at, {1}), std::move(request)); }),
      bus("bus", [this](Time at, const ports::HostReply& reply) { on_reply(at, reply); }),
      scope_(scope),
      config_(config),
      clock_(clock) {}

bool Coalescer::can_join(const HostRequest& request) const {
  return held_ && request.operation == ports::HostOperation::write && request.ordering == held_->ordering &&
         (!is_on_unordered_link || keeps_order(*held_, request)) &&
         request.address.value == held_->address.value + held_->data.size() &&
         request.address.value % sim::kPage_B != 0 && held_->data.size() + request.data.size() <= config_.size_B;
}

void Coalescer::join(const HostRequest& request) {
  if (!held_) {
    held_ = request;
    held_->owner = scope_.buffers().take(config_.size_B);
    held_->data = {};
    held_->tag = ports::own_tag(ports::Interposer::coalescer, next_number_++);
    leaves_at_ = clock_.edge_after(scope_.now(), config_.wait_cycles);
  } else {
    ++joined_;
  }
  std::ranges::copy(request.data, held_->owner->bytes().subspan(held_->data.size()).begin());
  held_->data = held_->owner->bytes().first(held_->data.size() + request.data.size());
  owed_[held_->tag].push_back(ports::reply_to(request));
  if (held_->data.size() == config_.size_B) {
    flush();
  }
}

void Coalescer::flush() {
  if (held_) {
    bus.send(scope_.now(), *std::exchange(held_, std::nullopt));
  }
}

void Coalescer::on_reply(Time at, const ports::HostReply& reply) {
  if (ports::owner_of(reply.tag) != ports::Interposer::coalescer) {
    core.reply(at, reply);
    return;
  }
  const auto owed = owed_.extract(reply.tag);
  for (ports::HostReply part : owed.mapped()) {
    part.status = reply.status;
    core.reply(at, part);
  }
}

void Coalescer::run() {
  while (requests_.ready()) {
    HostRequest request = requests_.pop();
    if (request.keeps_its_place() && !can_join(request)) {
      flush();
    }
    if (request.operation == ports::HostOperation::write && request.data.size() < config_.size_B) {
      join(request);
    } else {
      bus.send(scope_.now(), std::move(request));
    }
  }
  if (held_ && process_.reached(leaves_at_)) {
    flush();
  }
  gauge_.set(scope_.now(), held_ ? held_->data.size() : 0);
}

}  // namespace nicsim::dma
