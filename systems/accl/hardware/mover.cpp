#include "systems/accl/hardware/mover.h"

#include <bit>

namespace nicsim::accl {

bool Job::has_landed(const Peers& peers) const {
  for (std::size_t input = 0; input < landings.size(); ++input) {
    if (!peers.is_written(step.from[input], landings[input].rendezvous)) {
      return false;
    }
  }
  return true;
}

Mover::Mover(const sim::Scope& scope, const Config& config, Peers& peers, Network& network, ports::DmaPort& port,
             sim::Process& process)
    : scope_(scope),
      config_(config),
      clock_(config.clock),
      peers_(peers),
      network_(network),
      process_(process),
      dma_(port, [this](std::uint32_t ticket, const ports::HostReply& reply) { on_reply(ticket, reply); }),
      datapath_(scope.child("mover").rate("datapath", config.params.raise("clock")), clock_, kBeat_B),
      buffer_stall_(scope.window("buffer", sim::WindowDepth::protocol, config.params.raise("buffer"),
                                 sim::Role::payload_buffer)) {
  network.on_delivered = [this](std::uint32_t ticket) {
    if (chunks_.holds(ticket)) {
      --chunks_.at(ticket).outputs_open;
      wake();
    }
  };
}

void Mover::submit(Job& job) {
  job.is_moving = true;
  uncut_.push_back(&job);
}

void Mover::reset() {
  to_gather_ = to_sum_ = to_emit_ = chunks_.next_ticket();
  chunks_.clear();
  uncut_.clear();
  cut_B_ = used_B_ = 0;
  level_.set(scope_.now(), 0);
  buffer_stall_.set(scope_.now(), false);
}

void Mover::on_reply(std::uint32_t ticket, const ports::HostReply& reply) {
  if (!chunks_.holds(ticket)) {
    return;
  }
  Chunk& chunk = chunks_.at(ticket);
  if (reply.status != ports::HostStatus::ok) {
    network_.fail(Status::memory_error, ports::describe_failure(reply));
  } else if (reply.operation == ports::HostOperation::read) {
    --chunk.reads_open;
  } else {
    --chunk.outputs_open;
    --chunk.job->writes_open;
  }
  wake();
}

void Mover::read(std::uint32_t ticket, sim::VirtualAddress address) {
  Chunk& chunk = chunks_.at(ticket);
  const sim::BufferRef& into = chunk.operands.emplace_back(scope_.buffers().take(chunk.length_B));
  chunk.reads_open += dma_.read(clock_.edge_after(scope_.now(), {1}), ticket, address + chunk.offset_B, into);
}

void Mover::give_back(Chunk& chunk, std::uint32_t room_B) {
  chunk.room_B -= room_B;
  used_B_ -= room_B;
}

bool Mover::cut() {
  while (!uncut_.empty()) {
    Job& job = *uncut_.front();
    const auto operands =
        static_cast<std::uint32_t>(std::max<std::size_t>(1, job.landings.size() + (job.source ? 1 : 0)));
    // An eager segment is one message. Otherwise all operands of a chunk must fit, however many peers send one.
    const std::uint32_t most_B =
        job.is_eager ? job.step.length_B
                     : std::min(config_.chunk_B, std::max(kBeat_B, std::bit_floor(config_.buffer_B / operands)));
    const std::uint32_t length_B = std::min(most_B, job.step.length_B - cut_B_);
    const std::uint32_t room_B = operands * sim::round_up(length_B, kBeat_B);
    if (used_B_ > 0 && used_B_ + room_B > config_.buffer_B) {
      return false;
    }
    used_B_ += room_B;
    chunks_.push({&job, cut_B_, length_B, room_B});
    if (job.source) {
      read(chunks_.next_ticket() - 1, *job.source);
    }
    cut_B_ += length_B;
    if (cut_B_ == job.step.length_B) {
      cut_B_ = 0;
      uncut_.pop_front();
    }
  }
  return true;
}

void Mover::gather() {
  for (; to_gather_ != chunks_.next_ticket() && chunks_.at(to_gather_).job->has_landed(peers_); ++to_gather_) {
    for (const Job::Landing& landing : chunks_.at(to_gather_).job->landings) {
      read(to_gather_, landing.address);
    }
  }
}

bool Mover::are_peers_ready(const Chunk& chunk) const {
  const proto::accl::Step& step = chunk.job->step;
  if (chunk.job->is_eager) {
    return std::ranges::all_of(step.from, [this](Rank peer) { return peers_.has_eager(peer); }) &&
           std::ranges::all_of(step.to, [this](Rank peer) { return peers_.has_credit(peer); });
  }
  return chunk.offset_B > 0 || std::ranges::all_of(step.to, [this](Rank peer) { return peers_.has_address(peer); });
}

void Mover::sum(Chunk& chunk) {
  Job& job = *chunk.job;
  for (const Rank peer : job.step.to) {
    if (job.is_eager) {
      peers_.take_credit(peer);
    } else if (chunk.offset_B == 0) {
      job.targets.push_back(peers_.take_address(peer, job.step.length_B));
    }
  }
  for (std::size_t input = 0; job.is_eager && input < job.step.from.size(); ++input) {
    chunk.operands.push_back(peers_.take_eager(job.step.from[input], chunk.length_B));
  }
  for (; chunk.operands.size() > 1; chunk.operands.pop_back()) {
    proto::accl::add_integers(chunk.operands.front()->bytes(), chunk.operands.back()->bytes());
    summed_bytes_ += chunk.length_B;
  }
  const std::int64_t header_beats = job.is_eager ? 1 : 0;
  const sim::Cycles beats{job.step.moves() * (datapath_.beats(chunk.length_B).count + header_beats)};
  chunk.leaves_at = clock_.edge_after(datapath_.occupy(scope_.now(), beats).end, config_.datapath_cycles);
}

void Mover::emit(std::uint32_t ticket) {
  Chunk& chunk = chunks_.at(ticket);
  Job& job = *chunk.job;
  const sim::BufferRef bytes = std::move(chunk.operands.front());
  const bool is_last = chunk.offset_B + chunk.length_B == job.step.length_B;
  give_back(chunk, chunk.room_B - sim::round_up(chunk.length_B, kBeat_B));
  if (job.result) {
    const unsigned parts = dma_.write(scope_.now(), ticket, *job.result + chunk.offset_B, bytes);
    chunk.outputs_open += parts;
    job.writes_open += parts;
  }
  for (std::size_t output = 0; output < job.step.to.size(); ++output) {
    const Rank peer = job.step.to[output];
    ++chunk.outputs_open;
    sent_bytes_ += chunk.length_B;
    if (job.is_eager) {
      peers_.send_eager(peer, bytes->bytes(), ticket);
      continue;
    }
    network_.write(peer, job.targets[output], chunk.offset_B, bytes, ticket);
    if (is_last) {
      peers_.send_done(peer, job.step.length_B);
    }
  }
  for (std::size_t input = 0; job.is_eager && input < job.step.from.size(); ++input) {
    peers_.free_eager(job.step.from[input]);
  }
  job.is_moving = !is_last;
}

void Mover::advance() {
  for (; to_emit_ != to_sum_ && process_.reached(chunks_.at(to_emit_).leaves_at); ++to_emit_) {
    emit(to_emit_);
  }
  while (chunks_.first_ticket() != to_emit_ && chunks_.front().outputs_open == 0) {
    give_back(chunks_.front(), chunks_.front().room_B);
    chunks_.drop_front();
  }
  const bool is_full = !cut();
  gather();
  for (; to_sum_ != to_gather_ && chunks_.at(to_sum_).reads_open == 0 && are_peers_ready(chunks_.at(to_sum_)) &&
         process_.reached(datapath_.free_at());
       ++to_sum_) {
    sum(chunks_.at(to_sum_));
    process_.wake_at(chunks_.at(to_sum_).leaves_at);
  }
  // A buffer that is full of reads ahead, for chunks that wait for a peer, holds nothing back.
  const bool awaits_peer = to_gather_ != chunks_.next_ticket() ||
                           (to_sum_ != chunks_.next_ticket() && !are_peers_ready(chunks_.at(to_sum_)));
  buffer_stall_.set(scope_.now(), is_full && !awaits_peer);
  level_.set(scope_.now(), used_B_);
}

}  // namespace nicsim::accl
