#include "systems/accl/hardware/peers.h"

#include <fmt/format.h>

#include "proto/device/descriptors.h"

namespace nicsim::accl {

using proto::accl::kHeader_B;
using proto::accl::MessageType;

Peers::Peers(const sim::Scope& scope, const Config& config, Network& network, sim::Process& process)
    : scope_(scope), tuning_(config.tuning), clock_(config.clock), network_(network), arrivals_(process) {
  network.on_message = [this](Rank peer, sim::BufferRef message) {
    constexpr sim::Cycles kCrossing{3};
    arrivals_.post(clock_.edge_after(scope_.now(), kCrossing), {peer, std::move(message)});
  };
}

void Peers::add(Rank peer) {
  channels_.try_emplace(peer);
  buffers_.grow(tuning_.rx_buffers);
}

void Peers::reset() {
  channels_.clear();
  while (!arrivals_.empty()) {
    arrivals_.pop();
  }
  buffers_.add(scope_.now(), -std::exchange(buffers_taken_, 0));
  call = 0;
}

void Peers::take_messages() {
  while (arrivals_.ready()) {
    auto [peer, message] = arrivals_.pop();
    if (message->size() < kHeader_B) {
      network_.fail(Status::mismatch, fmt::format("rank {} sent a message without a header", peer));
      continue;
    }
    Channel& channel = channels_.at(peer);
    const auto header = proto::load<Header>(message->bytes());
    channel.freed_there = header.freed;
    if (header.type == MessageType::eager) {
      channel.eager.push(std::move(message));
      ++buffers_taken_;
      buffers_.add(scope_.now(), 1);
    } else if (header.type == MessageType::address) {
      channel.addresses.push(header);
    } else if (header.type == MessageType::done) {
      ++channel.writes_done;
    }
  }
}

void Peers::send(Rank peer, Header header, proto::ConstBytes payload, Network::Ticket ticket) {
  Channel& channel = channels_.at(peer);
  header.tag = call;
  header.source = own;
  header.sequence = channel.next_sequence++;
  header.destination = static_cast<std::uint16_t>(peer);
  header.freed = channel.freed_and_told = channel.freed;
  sim::BufferRef message = scope_.buffers().take(kHeader_B + payload.size());
  proto::store(header, message->bytes());
  std::ranges::copy(payload, message->data() + kHeader_B);
  network_.send(peer, std::move(message), ticket);
}

bool Peers::matches(const Header& header, std::uint32_t length_B) {
  const bool is_expected = header.tag == call && header.count_B == length_B;
  if (!is_expected) {
    network_.fail(Status::mismatch, fmt::format("rank {} has {} B of call {}, where {} B of call {} are due",
                                                header.source, header.count_B, header.tag, length_B, call));
  }
  return is_expected;
}

void Peers::send_eager(Rank peer, proto::ConstBytes payload, std::uint32_t ticket) {
  ++eager_messages_;
  send(peer, {.count_B = static_cast<std::uint32_t>(payload.size()), .type = MessageType::eager}, payload, ticket);
}

sim::BufferRef Peers::take_eager(Rank peer, std::uint32_t length_B) {
  const sim::BufferRef message = channels_.at(peer).eager.pop();
  sim::BufferRef payload = scope_.buffers().take(length_B);
  if (matches(proto::load<Header>(message->bytes()), length_B)) {
    std::copy_n(message->data() + kHeader_B, std::min(length_B, message->size() - kHeader_B), payload->data());
  }
  return payload;
}

void Peers::free_eager(Rank peer) {
  Channel& channel = channels_.at(peer);
  --buffers_taken_;
  buffers_.add(scope_.now(), -1);
  if (++channel.freed - channel.freed_and_told >= tuning_.credit_batch()) {
    send(peer, {.type = MessageType::credit});
  }
}

std::uint32_t Peers::give_address(Rank peer, const proto::Segment& place) {
  send(peer, {.key = number(place.key),
              .count_B = place.length_B,
              .type = MessageType::address,
              .is_host = static_cast<std::uint8_t>(!proto::accl_registers::kCardMemory.contains(place.address.value)),
              .address = place.address.value});
  return channels_.at(peer).addresses_given++;
}

proto::Segment Peers::take_address(Rank peer, std::uint32_t length_B) {
  const Header header = channels_.at(peer).addresses.pop();
  matches(header, length_B);
  return {{header.address}, length_B, proto::Key{header.key}};
}

void Peers::send_done(Rank peer, std::uint32_t length_B) {
  ++rendezvous_;
  send(peer, {.count_B = length_B, .type = MessageType::done});
}

}  // namespace nicsim::accl
