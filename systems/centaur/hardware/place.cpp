#include "systems/centaur/hardware/place.h"

#include "proto/device/descriptors.h"
#include "sim/fail_if.h"

namespace nicsim::centaur {
namespace {

using proto::centaur::StatusLine;

std::optional<ports::HostAddress> within_space(const slot::Transfer& transfer, slot::Direction /*direction*/) {
  constexpr sim::AddressRange kSpace{0, proto::centaur::kSharedPages * proto::centaur::kSharedPage_B};
  if (!kSpace.contains(transfer.address.value, transfer.length_B)) {
    return std::nullopt;
  }
  return transfer.address;
}

std::optional<slot::Transfer> transfer_of(const StreamEnd& end) {
  if (end.kind != StreamEnd::Kind::buffer) {
    return std::nullopt;
  }
  return slot::Transfer{{}, {end.address}, end.length_B};
}

}  // namespace

Place::Place(const sc_core::sc_module_name& name, const sim::Scope& scope, const Config& config,
             ports::DmaPort& control, unsigned number, const slot::KernelMaker& make, sim::Process& manager)
    : sc_module(name),
      port(scope),
      scope_(scope),
      number_(static_cast<std::uint8_t>(number)),
      manager_(manager),
      slot_(scope, config.slot, port, within_space),
      reader_({scope, config, port, control}, process_, slot_.input()),
      writer_({scope, config, port, control}, process_),
      status_(control,
              [this](std::uint32_t, const ports::HostReply& reply) { ports::require_success(scope_, reply); }) {
  slot_.load(make);
}

void Place::start(const proto::centaur::JobEntry& job) {
  using enum StreamEnd::Kind;
  sim::fail_if(std::max(job.source.kind, job.destination.kind) > (slot_.traits().has_streams ? fifo : buffer) ||
                   (job.source.kind == fifo && previous == nullptr) ||
                   (job.destination.kind == fifo && next == nullptr),
               "{}: an FThread names a pipe that this slot, or its operator, does not have", scope_.path());
  job_ = job;
  outcome_.reset();
  packer_ = {job.destination.kind != buffer};
  awaits_fifo_ = job.source.kind == fifo;
  if (job.source.kind == ring) {
    reader_.start(job.source);
  }
  if (job.destination.kind == ring) {
    writer_.start(job.destination);
  }
  slot_.submit({{{}, job.arguments},
                transfer_of(job.source),
                transfer_of(job.destination),
                [this](const slot::Outcome& outcome) {
                  outcome_ = outcome;
                  process_.wake();
                }});
  write_status(StatusLine::State::running);
  process_.wake();
  if (awaits_fifo_) {
    previous->process_.wake();
  }
}

bool Place::is_at_rest(sim::Time since) const {
  return port.is_idle() && slot_.is_at_rest() && reader_.has_no_news(since) && writer_.has_no_news(since) &&
         scope_.now() - std::max(next_at_, writer_.moved_at()) > slot_.clock().time_of(slot::kHandOverCycles);
}

void Place::stop() {
  job_.reset();
  packer_ = {};
  awaits_fifo_ = false;
  reader_.stop();
  writer_.stop();
  writer_.lines.clear(scope_.now());
  slot_.reset();
}

slot::Fifo<slot::Beat>* Place::sink() {
  if (job_->destination.kind == StreamEnd::Kind::ring) {
    return &writer_.lines;
  }
  return next->awaits_fifo_ ? &next->slot_.input() : nullptr;
}

void Place::give_line(slot::Fifo<slot::Beat>& into) {
  slot::Beat line{.size_B = packer_.has_failed ? 0 : std::min(packer_.held_B, slot::kBeat_B),
                  .is_last = packer_.has_failed || packer_.held_B <= slot::kBeat_B,
                  .has_failed = packer_.has_failed};
  std::copy_n(packer_.held.begin(), slot::kBeat_B, line.bytes.begin());
  std::fill(line.bytes.begin() + line.size_B, line.bytes.end(), 0);
  std::shift_left(packer_.held.begin(), packer_.held.end(), slot::kBeat_B);
  packer_.held_B -= line.size_B;
  packer_.is_on = !line.is_last;
  into.write(scope_.now(), line);
  if (job_->destination.kind == StreamEnd::Kind::fifo) {
    fifo_bytes_ += line.size_B;
    next->awaits_fifo_ = !line.is_last;
  }
}

// In a cycle it gives one line and takes one beat. A whole line stays until it is known whether it is the last.
void Place::pack() {
  const auto is_due = [this] { return packer_.has_ended || packer_.held_B > slot::kBeat_B; };
  while (packer_.is_on && process_.reached(next_at_)) {
    slot::Fifo<slot::Beat>* into = sink();
    const bool gives = is_due() && into != nullptr && into->has_room(process_);
    if (gives) {
      give_line(*into);
    }
    const bool takes = !is_due() && slot_.output().ready(process_);
    if (takes) {
      const slot::Beat beat = slot_.output().read(scope_.now());
      std::copy_n(beat.bytes.begin(), beat.size_B, packer_.held.begin() + packer_.held_B);
      packer_.held_B += beat.size_B;
      packer_.has_ended = beat.is_last;
      packer_.has_failed = beat.is_last && beat.has_failed;
    }
    if (!gives && !takes) {
      return;
    }
    next_at_ = slot_.clock().edge_after(scope_.now(), {1});
  }
}

void Place::write_status(StatusLine::State state) {
  const slot::Outcome outcome = outcome_.value_or(slot::Outcome{});
  const StatusLine line{outcome.value, outcome.output_B, static_cast<std::uint16_t>(outcome.status), number_, state};
  status_.post(slot_.clock().edge_after(scope_.now(), {1}), 0, ports::HostOperation::write, {job_->status_address},
               proto::bytes_of(line));
}

void Place::run() {
  pack();
  if (job_ && outcome_ && !packer_.is_on && reader_.is_idle() && writer_.is_idle()) {
    write_status(StatusLine::State::done);
    job_.reset();
  }
  if (is_free()) {
    manager_.wake_at(slot_.clock().edge_after(scope_.now(), {1}));
  }
}

}  // namespace nicsim::centaur
