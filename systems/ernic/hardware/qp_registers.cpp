#include <fmt/format.h>

#include "systems/ernic/hardware/qp_block.h"

namespace nicsim::ernic {

namespace reg = proto::ernic;

QpBlock::QpBlock(Shared& shared, roce::QueuePair& qp) : shared_(shared), qp_(qp), number_(number(qp.number())) {
  sim::RegisterFile& registers = shared_.registers;
  const auto own = [this](const sim::RegisterSpec& spec) { return reg::of_qp(spec, number_); };
  for (const sim::RegisterSpec& spec : reg::kQpSettings) {
    registers.add(own(spec), [this](std::uint64_t /*value*/) { apply(); });
  }
  for (const reg::AddressRegisters& address : reg::kQpAddresses) {
    registers.add(own(address.low));
    registers.add(own(address.high));
  }
  registers.add(own(reg::kSendDoorbell), [this](std::uint64_t index) { on_send_doorbell(index & 0xFFFFU); });
  registers.add(own(reg::kReceiveDoorbell),
                [this](std::uint64_t /*index*/) { shared_.transport.transmitter.wake(qp_); });
  proto::Connection& connection = qp_.connection;
  registers.add_live(
      own(reg::kSendPsn), [&] { return is_enabled() ? connection.requester.next_psn().value() : get(reg::kSendPsn); },
      [&](std::uint64_t /*value*/) {
        apply();
        if (connection.requester.is_drained()) {
          connection.requester.start();
        } else {
          warn_once("SQPSN was written while requests were outstanding, and is ignored");
        }
      });
  registers.add_live(
      own(reg::kLastRequest),
      [&] {
        return is_enabled()
                   ? (get(reg::kLastRequest) & ~proto::Psn::kMask) | (connection.responder.expected_psn() - 1).value()
                   : get(reg::kLastRequest);
      },
      [&](std::uint64_t /*value*/) {
        apply();
        connection.responder.start();
      });
  registers.add_live(
      own(reg::kReceiveHead), [this] { return receive_head_; },
      [this](std::uint64_t index) {
        if ((shared_.registers[reg::kAdvanced] & 1U) != 0) {
          receive_head_ = index & 0xFFFFU;
          next_buffer_ = receive_head_ % std::max(1U, receive_depth());
        }
      });
  add_status_registers();
}

void QpBlock::add_status_registers() {
  // Software zeroes some of these when it deletes a QP. They follow from the others, so the write does nothing.
  const auto show = [this](const sim::RegisterSpec& spec, sim::RegisterFile::Reader read) {
    shared_.registers.add_live(reg::of_qp(spec, number_), std::move(read), {});
  };
  show(reg::kCompletionHead, [this] { return index_before(send_.incomplete); });
  show(reg::kSendPosition, [this] { return index_before(send_.untaken); });
  show(reg::kMessageCount, [this] { return qp_.connection.responder.messages_done().value(); });
  show(reg::kSendCount, [this] { return send_.taken_count & proto::Msn::kMask; });
  show(reg::kQpStatus, [this] { return status(); });
  show(reg::kCurrentBuffer.low, [this] { return next_buffer().value; });
  show(reg::kCurrentBuffer.high, [this] { return next_buffer().value >> 32U; });
  for (const sim::RegisterSpec& spec : reg::kInertQpRegisters) {
    shared_.registers.add(reg::of_qp(spec, number_));
  }
}

std::uint32_t QpBlock::status() const {
  const auto bit = [](bool is_set, std::uint32_t mask) { return is_set ? mask : 0; };
  return bit(is_fatal_, reg::kFatal) | bit(send_.incomplete > 0 && send_.incomplete >= send_depth(), reg::kSendFull) |
         bit(send_.outstanding == reg::kOutstanding, reg::kOutstandingFull) | bit(send_.untaken == 0, reg::kSendEmpty) |
         bit(send_.incomplete == send_.untaken, reg::kOutstandingEmpty) | std::uint32_t{last_syndrome} << 16U;
}

proto::Route QpBlock::route() const {
  sim::RegisterFile& registers = shared_.registers;
  proto::Route path;
  path.source_mac = proto::mac_of(address_in(registers, {reg::kMacLow, reg::kMacHigh}).value);
  path.destination_mac = proto::mac_of(get({reg::kRemoteMacLow, reg::kRemoteMacHigh}).value);
  const bool is_v6 = path.source_ip.is_v6 = path.destination_ip.is_v6 = (get(reg::kQpConfig) & reg::kUsesIpv6) != 0;
  for (unsigned word = 0; word < (is_v6 ? 4 : 1); ++word) {
    set_word(path.source_ip, word, registers[is_v6 ? reg::kIpv6.moved(4 * word) : reg::kIpv4]);
    set_word(path.destination_ip, word, get(reg::kRemoteIp.at(word)));
  }
  path.traffic_class = static_cast<std::uint8_t>(get(reg::kQpAdvanced));
  path.hop_limit = static_cast<std::uint8_t>(get(reg::kQpAdvanced) >> 8U);
  path.source_port = static_cast<std::uint16_t>(registers[reg::kConfig] >> 16U);
  return path;
}

proto::QpAttributes QpBlock::attributes() const {
  const std::uint32_t timeouts = get(reg::kTimeouts);
  return {.state = qp_.state(),
          .access = proto::Access::kRemoteRead | proto::Access::kRemoteWrite,
          .partition_key = static_cast<std::uint16_t>(get(reg::kQpAdvanced) >> 16U),
          .path = proto::AddressHandle{qp_.index()},
          .mtu_B = std::min(proto::kSmallestPathMtu_B << (get(reg::kQpConfig) >> 8U & 7U), proto::kLargestPathMtu_B),
          .destination_qp = proto::QpNumber{get(reg::kDestinationQp) & proto::Psn::kMask},
          .receive_psn = proto::Psn(get(reg::kLastRequest)) + 1,
          .send_psn = proto::Psn(get(reg::kSendPsn)),
          .max_reads = reg::kOutstanding,
          .max_remote_reads = reg::kOutstanding,
          .timeout = static_cast<std::uint8_t>(std::min(timeouts & 0x3FU, 31U)),
          .retry_count = static_cast<std::uint8_t>(timeouts >> 8U & 7U),
          .rnr_retry = static_cast<std::uint8_t>(timeouts >> 11U & 7U),
          .min_rnr_timer = static_cast<std::uint8_t>(timeouts >> 16U & 0x1FU)};
}

void QpBlock::apply() {
  const std::uint64_t core = shared_.registers[reg::kConfig];
  if ((core & get(reg::kQpConfig) & reg::kEnable) == 0 || number_ > (core >> 8U & 0xFFU)) {
    disable();
    return;
  }
  roce::Transport& transport = shared_.transport;
  transport.contexts.paths.at(qp_.index()) = route();
  qp_.connection.qp.domain = proto::ProtectionDomain{get(reg::kDomain)};
  proto::QpAttributes wanted = attributes();
  if (!qp_.connection.requester.is_drained() && wanted.mtu_B != qp_.connection.qp.attributes.mtu_B) {
    warn_once("the MTU was changed while requests were outstanding, which is ignored");
    wanted.mtu_B = qp_.connection.qp.attributes.mtu_B;
  }
  const auto enter = [&](proto::QpState state) {
    wanted.state = state;
    transport.modify(qp_, wanted);
  };
  if (!is_enabled()) {
    enter(proto::QpState::rtr);
    enter(proto::QpState::rts);
  }
  enter((get(reg::kQpConfig) & reg::kRecovery) != 0 ? proto::QpState::error : qp_.state());
}

void QpBlock::disable() {
  if (!is_enabled()) {
    return;
  }
  for (const sim::RegisterSpec& psn : {reg::of_qp(reg::kSendPsn, number_), reg::of_qp(reg::kLastRequest, number_)}) {
    shared_.registers[psn] = shared_.registers.peek(psn);
  }
  if (send_.ring) {
    shared_.fetcher.discard(*send_.ring);
  }
  const std::uint32_t index = send_.index;
  send_ = {};
  send_.index = index;
  show_stall();
  next_buffer_ = receive_head_ % std::max(1U, receive_depth());
  is_fatal_ = false;
  shared_.transport.modify(qp_, {});
}

void QpBlock::reset() {
  send_ = {};
  show_stall();
  next_buffer_ = receive_head_ = 0;
  last_syndrome = 0;
  is_fatal_ = false;
}

void QpBlock::warn_once(const std::string& text) {
  if (!std::exchange(has_warned_, true)) {
    shared_.scope.warn(
        fmt::format("at {:.3f} us, on QP {}, {}", sim::to_ns(shared_.scope.now()) / 1000, number_, text));
  }
}

}  // namespace nicsim::ernic
