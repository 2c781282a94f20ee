#include "systems/ernic/hardware/core.h"

#include <fmt/format.h>

#include <algorithm>

namespace nicsim::ernic {

namespace reg = proto::ernic;

Core::Core(const sim::Scope& scope, const roce::Config& engine, const Config& config, ports::DmaPort& port,
           sim::RegisterFile& shell)
    : registers(scope, sim::Clock(engine.clock), engine.doorbell_cycles),
      scope_(scope),
      highest_qp_(config.qps),
      prefetch_(engine.send_prefetch),
      reporter_(scope, engine, port, registers, shell),
      fetcher_(scope, engine, port,
               {.deliver = [this](RingId ring, proto::ConstBytes wqes,
                                  sim::SpanId span) { owner_of(ring).decode(wqes, span); },
                .evict = [this](RingId ring) { owner_of(ring).forget_decoded(); }}) {
  for (const sim::RegisterSpec& spec : {reg::kConfig, reg::kMacLow, reg::kMacHigh, reg::kIpv4, reg::kIpv6,
                                        reg::kIpv6.moved(4), reg::kIpv6.moved(8), reg::kIpv6.moved(12)}) {
    registers.add(spec, [this](std::uint64_t /*value*/) { std::ranges::for_each(qps_, &QpBlock::apply); });
  }
  registers.add(reg::kAdvanced);
  for (const sim::RegisterSpec& spec : reg::kInertRegisters) {
    registers.add(spec);
  }
  registers.add_read_only(reg::kHandlerStatus,
                          [this] { return std::ranges::none_of(qps_, &QpBlock::is_draining) ? 1U << 16U : 0U; });
  registers.add(reg::of_qp(reg::kQpConfig, 1), [this](std::uint64_t value) {
    if ((value & reg::kEnable) != 0) {
      throw sim::RunError(scope_.path() + ": QP 1 was enabled, and management datagrams are not modelled on an ERNIC");
    }
  });
  for (unsigned index = 0; index < reg::kRegions; ++index) {
    keys_.push_back(proto::Key{index << 8U});
    for (const sim::RegisterSpec& spec : reg::kRegionRegisters) {
      registers.add(spec.moved(index * reg::kEntryStride_B),
                    [this, index](std::uint64_t /*value*/) { update_region(index); });
    }
  }
}

void Core::attach(roce::Transport& transport) {
  shared_.emplace(Shared{scope_, prefetch_, registers, reporter_, fetcher_, transport});
  transport.options.ignores_membership = true;
  transport.contexts.first_qp = reg::kFirstQp;
  transport.contexts.regions.trusts_requests = true;
  transport.receiver.watcher = this;
  create_qps();
  for (const auto& qp : transport.contexts.qps) {
    qps_.emplace_back(*shared_, *qp);
  }
}

void Core::create_qps() {
  for (unsigned qp = reg::kFirstQp; qp <= highest_qp_; ++qp) {
    shared_->transport.create_qp(proto::Service::rc, {});
    shared_->transport.contexts.paths.emplace_back();
  }
}

void Core::reset() {
  registers.reset();
  reporter_.reset();
  fetcher_.discard_all();
  std::ranges::for_each(qps_, &QpBlock::reset);
  create_qps();
}

void Core::update_region(unsigned index) {
  using proto::Access;
  const auto get = [&](const sim::RegisterSpec& spec) { return registers[spec.moved(index * reg::kEntryStride_B)]; };
  proto::RegionTable& regions = shared_->transport.contexts.regions;
  regions.remove(
      std::exchange(keys_[index], proto::Key{index << 8U | static_cast<std::uint8_t>(get(reg::kRegionKey))}));
  const std::uint64_t start = get(reg::kRegionStartHigh) << 32U | get(reg::kRegionStartLow);
  const std::uint64_t base = get(reg::kRegionBaseHigh) << 32U | get(reg::kRegionBaseLow);
  const std::uint64_t code = get(reg::kRegionAccess) & 0xFU;
  const unsigned access = (code == 0 || code == 2 ? unsigned{Access::kRemoteRead} : 0U) |
                          (code == 1 || code == 2 ? unsigned{Access::kRemoteWrite} : 0U);
  if (const std::uint64_t length_B = get(reg::kRegionAccess) >> 16U << 32U | get(reg::kRegionLength); length_B > 0) {
    regions.add(keys_[index], {{start, length_B},
                               access | Access::kRemoteInvalidate,
                               static_cast<proto::ProtectionDomain>(get(reg::kRegionDomain)),
                               base - start});
  }
}

void Core::announce(const proto::Event& event) {
  using enum proto::EventKind;
  if (event.kind == qp_fatal || event.kind == qp_invalid_request || event.kind == qp_access_error) {
    block(proto::QpNumber{event.source})
        .turn_fatal(event.kind == qp_fatal          ? proto::Status::local_protection_error
                    : event.kind == qp_access_error ? proto::Status::remote_access_error
                                                    : proto::Status::remote_invalid_request);
  }
}

// The guide of v4.0 lists these as unsupported, and does not say what the core does with them.
void Core::check_support(const proto::Packet& packet) {
  constexpr std::uint32_t kBeat_B = 64;
  const proto::OpcodeInfo& opcode = packet.opcode();
  const bool is_stored = opcode.kind == proto::PacketKind::write || opcode.kind == proto::PacketKind::read_response;
  const char* what = opcode.kind == proto::PacketKind::read_request && packet.transport.length_B <= 4
                         ? "a READ of 4 B or less"
                     : opcode.has(proto::OpcodeInfo::kReth) && packet.transport.address.value % kBeat_B != 0
                         ? "an address that is no multiple of 64"
                     : is_stored && packet.layout.payload_B % kBeat_B != 0 ? "a length that is no multiple of 64 B"
                                                                           : nullptr;
  unsupported_ += what != nullptr ? 1 : 0;
  if (what != nullptr && !std::exchange(has_warned_, true)) {
    scope_.warn(
        fmt::format("it was sent {}, which AMD's guide lists as unsupported; a real ERNIC may not carry it out", what));
  }
}

roce::PacketWatcher::Verdict Core::on_parsed(const proto::Packet& packet) {
  QpBlock& qp = block(packet.transport.destination_qp);
  const bool is_for_us =
      proto::number_of(packet.route.destination_mac) == address_in(registers, {reg::kMacLow, reg::kMacHigh}).value;
  if (!is_for_us || !qp.is_enabled()) {
    reporter_.log_packet(is_for_us ? reg::Syndrome::unknown_qp : reg::Syndrome::wrong_mac, packet.frame);
    return Verdict::drop;
  }
  if (!qp.is_in_partition(packet.transport.partition_key)) {
    reporter_.log_packet(reg::Syndrome::wrong_partition, packet.frame);
    return Verdict::drop;
  }
  check_support(packet);
  const proto::OpcodeInfo& opcode = packet.opcode();
  const proto::Aeth& aeth = packet.transport.aeth;
  if (opcode.has(proto::OpcodeInfo::kAeth)) {
    qp.last_syndrome = static_cast<std::uint8_t>(aeth.syndrome) & 0x7FU;
  }
  if (opcode.has(proto::OpcodeInfo::kPayload)) {
    reporter_.count(reg::kDataIn, opcode.is_response() ? 16 : 0);
  } else if (opcode.is_response()) {
    reporter_.count(aeth.is_ack() ? reg::kAcksIn : reg::kNaksIn);
    if (!aeth.is_ack()) {
      reporter_.log(reg::ResponseError{qp.last_syndrome, static_cast<std::uint16_t>(packet.transport.destination_qp),
                                       packet.transport.psn.value()});
    }
  }
  return Verdict::accept;
}

void Core::on_rejected(proto::ConstBytes frame, Rejection why) {
  // The syndromes from `malformed` on are in the order of the rejections.
  reporter_.log_packet(
      static_cast<reg::Syndrome>(static_cast<unsigned>(reg::Syndrome::malformed) + static_cast<unsigned>(why)), frame);
}

void Core::on_sent(proto::ConstBytes frame) {
  proto::Packet packet;
  proto::parse_packet(frame, packet);
  if (packet.opcode().kind == proto::PacketKind::read_response) {
    reporter_.count(reg::kResponsesOut);
  } else if (packet.opcode().is_response()) {
    reporter_.count(packet.transport.aeth.is_ack() ? reg::kAcksOut : reg::kNaksOut);
    if (packet.transport.aeth.is_rnr_nak()) {
      reporter_.interrupt(reg::Interrupt::rnr_nak);
    }
  }
}

}  // namespace nicsim::ernic
