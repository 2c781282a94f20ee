#include "models/roce/udp_receiver.h"

#include <algorithm>

#include "proto/device/descriptors.h"
#include "sim/pattern.h"

namespace nicsim::roce {

namespace udp = proto::udp_registers;

UdpReceiver::UdpReceiver(const sim::Scope& scope, const Config& config, sim::RegisterFile& registers,
                         ports::DmaPort& port, UdpSender& sender)
    : scope_(scope),
      registers_(registers),
      sender_(sender),
      dma_(port, [this](std::uint32_t ticket, const ports::HostReply& reply) { on_reply(ticket, reply); }),
      stack_(config.make_stage(scope, "rx_stage", config.udp.stack_cycles)),
      room_B_(config.udp.buffer_B) {
  registers.add(udp::kMode, [this](std::uint64_t /*value*/) { restart(); });
  registers.add_read_only(udp::kReceived, [this] { return counts_.received; });
  registers.add_read_only(udp::kWrong, [this] { return counts_.wrong; });
  registers.add_read_only(udp::kDropped, [this] { return counts_.dropped; });
  registers.add_read_only(udp::kFirstAt, [this] { return static_cast<std::uint64_t>(counts_.first_at.count()); });
  registers.add_read_only(udp::kLastAt, [this] { return static_cast<std::uint64_t>(counts_.last_at.count()); });
  registers.add_each({udp::kSlots, udp::kStatus, udp::kInterrupt});
  registers.add(udp::kArm, [this](std::uint64_t /*value*/) {
    is_armed_ = true;
    interrupt_if_asked();
  });
  for (unsigned channel = 0; channel < udp::kChannels; ++channel) {
    registers.add_each({udp::ring(channel), udp::consumed(channel)});
  }
}

udp::Mode UdpReceiver::mode() const { return static_cast<udp::Mode>(registers_[udp::kMode] % 4); }

bool UdpReceiver::take(proto::ConstBytes frame, sim::Time arrived) {
  const std::optional datagram = mode() != udp::Mode::off ? proto::parse_datagram(frame) : std::nullopt;
  const unsigned channel = datagram ? unsigned{datagram->destination_port} - udp::kFirstPort : udp::kChannels;
  if (channel >= udp::kChannels || datagram->route.destination_ip.is_v6 ||
      word_of(datagram->route.destination_ip, 0) != registers_[udp::kLocalIp]) {
    return false;
  }
  ++datagrams_;
  const auto length_B = static_cast<std::uint32_t>(datagram->payload.size());
  const std::uint32_t slot_B = length_B + std::uint32_t{sizeof(udp::SlotHeader)};
  if (slot_B > room_B_) {
    ++counts_.received;
    drop();
    return true;
  }
  room_B_ -= slot_B;
  fill_.add(scope_.now(), slot_B);
  sim::BufferRef slot = scope_.buffers().take(slot_B);
  proto::store(udp::SlotHeader{static_cast<std::uint64_t>(arrived.count()), length_B, 0}, slot->bytes());
  std::ranges::copy(datagram->payload, slot->bytes().subspan(sizeof(udp::SlotHeader)).begin());
  arrivals_.post(stack_.enter(scope_.now()), {std::move(slot), channel});
  return true;
}

void UdpReceiver::check(unsigned channel, proto::ConstBytes payload) {
  const sim::BufferRef expected = scope_.buffers().take(payload.size());
  sim::fill_pattern(udp::salt_of(channel, counts_.by_channel.at(channel)++), 0, expected->bytes());
  counts_.wrong += payload.size() == registers_[udp::kSize] && std::ranges::equal(payload, expected->bytes()) ? 0U : 1U;
}

/// False if the ring has no room for the datagram.
bool UdpReceiver::store(const Arrival& arrival) {
  std::uint32_t& filled = counts_.by_channel.at(arrival.channel);
  const auto slots = static_cast<std::uint32_t>(registers_[udp::kSlots]);
  const auto payload_B = static_cast<std::uint32_t>(registers_[udp::kSize]);
  const proto::Bytes slot = arrival.slot->bytes();
  auto header = proto::load<udp::SlotHeader>(slot);
  if (filled - static_cast<std::uint32_t>(registers_[udp::consumed(arrival.channel)]) >= slots ||
      header.length_B > payload_B) {
    return false;
  }
  header.index = filled;
  proto::store(header, slot);
  const sim::VirtualAddress address{registers_[udp::ring(arrival.channel)] +
                                    (std::uint64_t{filled % slots} * udp::slot_B(payload_B))};
  // The ticket of each part is its length, which is the room that it frees.
  const auto write_part = [&](std::uint32_t done_B, std::uint32_t part_B) {
    dma_.submit(scope_.now(), part_B,
                {.address = address + done_B,
                 .data = slot.subspan(done_B, part_B),
                 .owner = arrival.slot,
                 .operation = ports::HostOperation::write,
                 .ordering = ports::Ordering::relaxed,
                 .stream = ports::Stream::datagrams});
  };
  sim::for_each_piece(address.value, arrival.slot->size(), sim::kPage_B, write_part);
  ++counts_.filled;
  dma_.post(scope_.now(), 0, ports::HostOperation::write,
            {registers_[udp::kStatus] + (sizeof filled * arrival.channel)}, proto::bytes_of(++filled),
            sim::SpanId::none, ports::Stream::datagrams, ports::Ordering::behind_data);
  interrupt_if_asked();
  return true;
}

void UdpReceiver::interrupt_if_asked() {
  if (is_armed_ && registers_[udp::kArm] != counts_.filled) {
    is_armed_ = false;
    dma_.post(scope_.now(), 0, ports::HostOperation::interrupt, {registers_[udp::kInterrupt]},
              proto::bytes_of(counts_.filled));
  }
}

void UdpReceiver::on_reply(std::uint32_t ticket, const ports::HostReply& reply) {
  room_B_ += ticket;
  fill_.add(scope_.now(), -std::int64_t{ticket});
  if (reply.status == ports::HostStatus::unmapped || reply.status == ports::HostStatus::table_unreadable) {
    drop();
  }
}

void UdpReceiver::run() {
  while (arrivals_.ready()) {
    const Arrival arrival = arrivals_.pop();
    const proto::ConstBytes payload = arrival.slot->bytes().subspan(sizeof(udp::SlotHeader));
    counts_.last_at = scope_.now();
    counts_.first_at = counts_.received++ == 0 ? scope_.now() : counts_.first_at;
    if (mode() == udp::Mode::rings && store(arrival)) {
      continue;
    }
    room_B_ += arrival.slot->size();
    fill_.add(scope_.now(), -std::int64_t{arrival.slot->size()});
    if (mode() == udp::Mode::count) {
      check(arrival.channel, payload);
    } else if (mode() != udp::Mode::reflect || !sender_.send(arrival.channel, payload)) {
      drop();
    }
  }
}

}  // namespace nicsim::roce
