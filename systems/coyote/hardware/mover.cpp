#include "systems/coyote/hardware/mover.h"

#include <fmt/format.h>

#include "proto/device/descriptors.h"
#include "sim/fail_if.h"

namespace nicsim::coyote {

namespace reg = proto::coyote_registers;

Mover::Mover(const sim::Scope& scope, const Config& config, Crossbar& crossbar, sim::RegisterFile& registers,
             std::uint32_t base, std::optional<Port> port)
    : scope_(scope),
      clock_(config.slot.clock),
      // Half of the chunks are being read, and half written.
      most_chunks_(2 * config.packets),
      crossbar_(crossbar),
      client_(crossbar.add_client([this](const ports::HostReply& reply) { on_reply(reply); })),
      registers_(registers),
      base_(base),
      port_(std::move(port)),
      stall_(
          scope.window("buffer", sim::WindowDepth::buffer, config.params.raise("packets"), sim::Role::payload_buffer)) {
  for (const sim::RegisterSpec& spec : {reg::kMoveHost, reg::kMoveTarget, reg::kMoveInterrupt}) {
    registers.add(spec.moved(base));
  }
  registers.add(reg::kMove.moved(base), [this](std::uint64_t command) { queue(command); });
}

void Mover::reset() {
  moves_.clear();
  asked_B_ = 0;
  for (Chunk& chunk : chunks_) {
    chunk.is_void = true;
  }
}

void Mover::queue(std::uint64_t command) {
  const Move move{registers_[reg::kMoveHost.moved(base_)], registers_[reg::kMoveTarget.moved(base_)],
                  static_cast<std::uint32_t>(command), !port_ && (command & reg::kToHost) != 0,
                  (command & reg::kInterrupts) != 0};
  sim::fail_if(moves_.size() == reg::kMostMoves || move.length_B < sizeof header_ || move.host % sim::kPage_B != 0,
               "{}: MOVE takes 8 B or more from the start of a page, and holds {} moves", scope_.path(),
               reg::kMostMoves);
  if (port_) {
    port_->begin(move.target);
  }
  moves_.push(move);
  process_.wake();
}

void Mover::access(std::uint32_t ticket, ports::HostOperation operation) {
  const Chunk& chunk = chunks_.at(ticket);
  const bool is_host = chunk.move.is_to_host == is_posted(operation);
  const sim::BusAddress address{(is_host ? chunk.move.host : chunk.move.target) + chunk.offset_B};
  crossbar_.submit(client_, is_host ? Location::host : Location::card,
                   {address, chunk.bytes->bytes(), chunk.bytes, ticket, {}, operation, ports::Ordering::relaxed});
}

void Mover::on_reply(const ports::HostReply& reply) {
  Chunk& chunk = chunks_.at(static_cast<std::uint32_t>(reply.tag));
  chunk.is_void = chunk.is_void || reply.status == ports::HostStatus::aborted;
  if (!chunk.is_void && reply.status != ports::HostStatus::ok) {
    throw sim::RunError(fmt::format("{}: {}", scope_.path(), ports::describe_failure(reply)));
  }
  chunk.done_at = std::exchange(chunk.is_read, true) ? scope_.now() : sim::kNever;
  process_.wake_at(clock_.edge_after(scope_.now()));
}

void Mover::pass_on(std::uint32_t ticket) {
  Chunk& chunk = chunks_.at(ticket);
  if (chunk.is_void) {
    chunk.done_at = scope_.now();
    return;
  }
  (chunk.move.is_to_host ? to_host_ : from_host_) += chunk.bytes->size();
  if (port_) {
    chunk.done_at = port_->input.send(scope_.now(), chunk.bytes->size()).end;
  } else {
    access(ticket, ports::HostOperation::write);
  }
}

void Mover::end(const Move& move) {
  if (port_) {
    port_->end(move.target, header_);
  }
  if (move.interrupts) {
    crossbar_.interrupt({registers_[reg::kMoveInterrupt.moved(base_)]});
  }
}

void Mover::run() {
  while (chunks_.holds(to_pass_on_) && chunks_.at(to_pass_on_).is_read) {
    pass_on(to_pass_on_++);
  }
  while (!chunks_.empty() && process_.reached(chunks_.front().done_at)) {
    const Chunk chunk = chunks_.pop();
    chunks_gauge_.set(scope_.now(), chunks_.size());
    header_ = chunk.offset_B == 0 ? proto::load<reg::BitstreamHeader>(chunk.bytes->bytes()) : header_;
    if (!chunk.is_void && chunk.offset_B + chunk.bytes->size() == chunk.move.length_B) {
      end(chunk.move);
    }
  }
  while (!moves_.empty() && chunks_.size() < most_chunks_) {
    const std::uint32_t length_B = std::min(sim::kPage_B, moves_.front().length_B - asked_B_);
    chunks_.push({moves_.front(), asked_B_, scope_.buffers().take(length_B)});
    chunks_gauge_.set(scope_.now(), chunks_.size());
    access(chunks_.next_ticket() - 1, ports::HostOperation::read);
    asked_B_ += length_B;
    if (asked_B_ == moves_.front().length_B) {
      moves_.drop_front();
      asked_B_ = 0;
    }
  }
  stall_.set(scope_.now(), !moves_.empty());
}

}  // namespace nicsim::coyote
