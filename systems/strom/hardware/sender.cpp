#include "systems/strom/hardware/sender.h"

#include <fmt/format.h>

#include "proto/device/descriptors.h"

namespace nicsim::strom {

using slot::first_error;

Sender::Sender(const sim::Scope& scope, const Wiring& wiring)
    : work(sc_core::sc_gen_unique_name("rpc_work"),
           [this](sim::Time /*at*/, const proto::Completion& completion) { on_completion(completion); }),
      scope_(scope),
      wiring_(wiring),
      clock_(wiring.slot.clock()),
      stall_(scope.window("send_buffer", sim::WindowDepth::protocol, wiring.config.params.raise("send_buffer"))),
      gauge_(scope.gauge("send_buffer", "B", wiring.config.send_buffer_B, 8)) {
  wiring.slot.has_network = true;
  wiring.slot.sends.ready(process_);
  scope.on_failure([this](sim::Simulation::Lines& lines) {
    if (lacks_room_) {
      lines.push_back(
          fmt::format("the kernel waits for ACKs, as {} is full", wiring_.config.params.key("send_buffer")));
    }
  });
}

bool Sender::can_send_to(Peer peer) const {
  const std::optional qp = wiring_.qps.ask(peer.qp);
  return qp && qp->generation == peer.generation && qp->is_reliable && qp->state >= proto::QpState::rts;
}

void Sender::send_output(slot::Job& job, const slot::Send& remote) {
  const Peer peer = peer_of(remote.qp);
  const bool has_output = wiring_.slot.traits().has_streams;
  if (has_output) {
    outputs_.push({peer, remote});
    process_.wake_at(clock_.edge_after(scope_.now(), {1}));
  }
  job.on_done = [this, peer, has_output, on_done = std::move(job.on_done)](const slot::Outcome& of_kernel) {
    const auto await_acks = [this, peer, on_done, of_kernel](const slot::Outcome& sent) {
      const slot::Outcome outcome{first_error(of_kernel.status, sent.status), of_kernel.value, sent.output_B};
      add({.peer = peer, .on_end = [on_done, outcome](bool has_failed) {
             on_done({first_error(outcome.status, has_failed ? slot::Status::out_of_reach : slot::Status::ok),
                      outcome.value, outcome.output_B});
           }});
    };
    sequels_.push({wiring_.slot.sends.written(), has_output, await_acks});
    process_.wake();
  };
}

void Sender::send_return(Peer peer, const slot::Send& remote, const proto::slot_registers::ReturnEntry& entry,
                         std::function<void()> on_end) {
  const auto send = [this, peer, remote, entry, on_end = std::move(on_end)](const slot::Outcome& sent) {
    proto::slot_registers::ReturnEntry whole = entry;
    whole.status = static_cast<std::uint16_t>(first_error(static_cast<slot::Status>(entry.status), sent.status));
    const sim::BufferRef data = scope_.buffers().take(sizeof whole);
    proto::store(whole, data->bytes());
    add({peer, remote, data, 0, [on_end](bool /*has_failed*/) { on_end(); }});
  };
  sequels_.push({wiring_.slot.sends.written(), false, send});
  process_.wake();
}

void Sender::forget(proto::QpNumber qp) {
  for (Write& write : writes_) {
    if (write.peer.qp == qp && write.data && !write.has_ended) {
      write.has_ended = write.has_failed = true;
      process_.wake_at(clock_.edge_after(scope_.now(), {1}));
    }
  }
}

void Sender::reset() {
  send_.reset();
  outputs_.clear();
  outputs_taken_.clear();
  sequels_.clear();
  writes_.clear();
  failed_qps_.clear();
  sends_status_ = slot::Status::ok;
  sends_taken_ = used_B_ = 0;
  next_to_post_ = writes_.next_ticket();
  process_.wake_at(clock_.edge_after(scope_.now(), {1}));
}

void Sender::add(Write write) {
  write.ready_at = clock_.edge_after(scope_.now(), wiring_.sync_cycles);
  writes_.push(std::move(write));
}

void Sender::close(Transfer& transfer) {
  if (Write write = std::exchange(transfer.filling, {}); write.data) {
    write.buffer_B = sim::round_up(write.remote.length_B, slot::kBeat_B);
    used_B_ -= sim::round_up(write.data->size(), slot::kBeat_B) - write.buffer_B;
    add(std::move(write));
  }
}

/// Takes at most one beat, and returns whether it was the stream's last.
bool Sender::take_beat(Transfer& transfer, slot::Fifo<slot::Beat>& data, sim::Time& next_at) {
  if (!data.ready(process_) || !process_.reached(next_at)) {
    return false;
  }
  slot::Outcome& outcome = transfer.outcome;
  slot::Send& rest = transfer.remote;
  Write& write = transfer.filling;
  outcome.status = first_error(outcome.status, !can_send_to(transfer.peer)           ? slot::Status::out_of_reach
                                               : data.front().size_B > rest.length_B ? slot::Status::no_room
                                                                                     : slot::Status::ok);
  const std::uint32_t size_B = outcome.status == slot::Status::ok ? data.front().size_B : 0;
  if (write.data && write.remote.length_B + size_B > write.data->size()) {
    close(transfer);
  }
  if (!write.data && size_B > 0) {
    const std::uint32_t room_B = std::min(wiring_.config.write_B, rest.length_B);
    if (used_B_ + sim::round_up(room_B, slot::kBeat_B) > wiring_.config.send_buffer_B) {
      lacks_room_ = true;
      return false;
    }
    used_B_ += sim::round_up(room_B, slot::kBeat_B);
    write = {transfer.peer, {rest.qp, rest.address, 0, rest.key}, scope_.buffers().take(room_B)};
  }
  const slot::Beat beat = data.read(scope_.now());
  if (size_B > 0) {
    std::copy_n(beat.bytes.begin(), size_B, write.data->data() + write.remote.length_B);
    write.remote.length_B += size_B;
    outcome.output_B += size_B;
    rest.address = rest.address + size_B;
    rest.length_B -= size_B;
  }
  if (beat.is_last || (write.data && write.remote.length_B == write.data->size())) {
    close(transfer);
  }
  next_at = clock_.edge_after(scope_.now(), {1});
  process_.wake_at(next_at);
  return beat.is_last;
}

void Sender::take_streams() {
  slot::Slot& slot = wiring_.slot;
  lacks_room_ = false;
  if (!send_ && slot.sends.ready(process_)) {
    const slot::Send remote = slot.sends.read(scope_.now());
    send_ = Transfer{peer_of(remote.qp), remote};
  }
  if (send_ && take_beat(*send_, slot.send_data, next_send_at_)) {
    sends_status_ = first_error(sends_status_, send_->outcome.status);
    send_.reset();
    ++sends_taken_;
  }
  if (!outputs_.empty() && take_beat(outputs_.front(), slot.output(), next_output_at_)) {
    outputs_taken_.push(outputs_.pop().outcome);
  }
  stall_.set(scope_.now(), lacks_room_);
}

void Sender::run_sequels() {
  while (!sequels_.empty() && sequels_.front().sends_before <= sends_taken_ &&
         !(sequels_.front().has_output && outputs_taken_.empty())) {
    const Sequel sequel = sequels_.pop();
    slot::Outcome sent = sequel.has_output ? outputs_taken_.pop() : slot::Outcome{};
    sent.status = first_error(sent.status, std::exchange(sends_status_, slot::Status::ok));
    sequel.run(sent);
  }
}

void Sender::post_writes() {
  while (writes_.holds(next_to_post_) && process_.reached(writes_.at(next_to_post_).ready_at)) {
    const std::uint32_t ticket = next_to_post_++;
    Write& write = writes_.at(ticket);
    if (!write.data || !can_send_to(write.peer)) {
      write.has_ended = true;
      write.has_failed = static_cast<bool>(write.data);
      process_.wake_at(clock_.edge_after(scope_.now(), {1}));
      continue;
    }
    const slot::Send& remote = write.remote;
    const proto::SendRequest request{.id = ticket, .remote_address = remote.address, .remote_key = remote.key};
    bytes_ += remote.length_B;
    work.send(scope_.now(), {write.peer.qp, proto::SendWork{request, 0, remote.length_B, write.data}});
  }
}

void Sender::on_completion(const proto::Completion& completion) {
  Write& write = writes_.at(static_cast<std::uint32_t>(completion.id));
  write.has_ended = true;
  write.has_failed = completion.status != proto::Status::success;
  write.ready_at = clock_.edge_after(scope_.now(), wiring_.sync_cycles);
  process_.wake_at(write.ready_at);
}

void Sender::free_writes() {
  while (writes_.first_ticket() != next_to_post_ && writes_.front().has_ended &&
         process_.reached(writes_.front().ready_at)) {
    const Write write = writes_.pop();
    used_B_ -= write.buffer_B;
    if (write.has_failed) {
      ++failed_;
      failed_qps_.insert(write.peer.qp);
    }
    if (write.on_end) {
      write.on_end(failed_qps_.erase(write.peer.qp) > 0);
    }
  }
}

void Sender::run() {
  free_writes();
  take_streams();
  run_sequels();
  post_writes();
  gauge_.set(scope_.now(), used_B_);
}

}  // namespace nicsim::strom
