#include "models/roce/firmware_queues.h"

namespace nicsim::roce {
namespace {

namespace queue_reg = proto::nic_registers;

/// Adds a register that shows a part of the oldest item, or 0.
template <class Item, class Part>
void show_oldest(sim::RegisterFile& registers, const sim::RegisterSpec& spec, const sim::Ring<Item>& items, Part part) {
  registers.add_read_only(spec, [&items, part] { return items.empty() ? 0 : std::uint64_t{part(items.front())}; });
}

}  // namespace

FirmwareQueues::FirmwareQueues(Transport& transport, sim::RegisterFile& registers, ports::Attention events_wait,
                               ports::Attention packets_wait)
    : transport_(transport), events_wait_(std::move(events_wait)), packets_wait_(std::move(packets_wait)) {
  transport.front_end.divert_event = [this](const proto::Event& event) {
    events_.push(event);
    if (events_.size() == 1) {
      events_wait_(true);
    }
  };
  transport.receiver.watcher = packets_wait_ ? static_cast<PacketWatcher*>(this) : nullptr;

  using proto::Event;
  show_oldest(registers, queue_reg::kEvent, events_,
              [](const Event& event) { return static_cast<unsigned>(event.kind) << 8U | 1U; });
  show_oldest(registers, queue_reg::kEventSource, events_, [](const Event& event) { return event.source; });
  show_oldest(registers, queue_reg::kEventAddress, events_, [](const Event& event) { return event.address.value; });
  registers.add(queue_reg::kEventVerdict, [this](std::uint64_t value) {
    if (events_.empty()) {
      return;
    }
    if (const Event event = events_.pop(); (value & 1U) != 0) {
      transport_.front_end.announce(event);
    }
    events_wait_(!events_.empty());
  });

  show_oldest(registers, queue_reg::kPacket, packets_, [](const Header& packet) {
    return packet.payload_B << 16U | static_cast<unsigned>(packet.transport.opcode) << 8U | 1U;
  });
  show_oldest(registers, queue_reg::kPacketQp, packets_,
              [](const Header& packet) { return number(packet.transport.destination_qp); });
  show_oldest(registers, queue_reg::kPacketPsn, packets_,
              [](const Header& packet) { return packet.transport.psn.value(); });
  show_oldest(registers, queue_reg::kPacketKey, packets_,
              [](const Header& packet) { return number(packet.transport.remote_key); });
  show_oldest(registers, queue_reg::kPacketAddress, packets_,
              [](const Header& packet) { return packet.transport.address.value; });
  registers.add(queue_reg::kPacketVerdict, [this](std::uint64_t value) {
    if (!packets_.empty()) {
      judge_packet((value & 1U) != 0 ? Verdict::accept : Verdict::drop);
    }
  });
}

PacketWatcher::Verdict FirmwareQueues::on_parsed(const proto::Packet& packet) {
  if (!packet.opcode().has(proto::OpcodeInfo::kPayload)) {
    return Verdict::accept;
  }
  packets_.push({packet.transport, packet.layout.payload_B});
  if (packets_.size() == 1) {
    packets_wait_(true);
  }
  return Verdict::wait;
}

void FirmwareQueues::judge_packet(Verdict verdict) {
  packets_.pop();
  verdicts_.push(verdict);
  transport_.receiver.resume();
  packets_wait_(!packets_.empty());
}

void FirmwareQueues::clear() {
  events_.clear();
  events_wait_(false);
  while (!packets_.empty()) {
    judge_packet(Verdict::drop);
  }
}

}  // namespace nicsim::roce
