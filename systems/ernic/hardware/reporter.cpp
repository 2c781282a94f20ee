#include "systems/ernic/hardware/reporter.h"

#include <algorithm>

#include "proto/device/descriptors.h"
#include "proto/device/nic_registers.h"

namespace nicsim::ernic {

namespace reg = proto::ernic;

Reporter::Reporter(const sim::Scope& scope, const roce::Config& config, ports::DmaPort& port,
                   sim::RegisterFile& registers, sim::RegisterFile& shell)
    : scope_(scope),
      registers_(registers),
      shell_(shell),
      dma_(port, [this](std::uint32_t ticket, const ports::HostReply& reply) { on_reply(ticket, reply); }),
      stage_(scope.rate("completion_stage", {sim::lower("nic.packet_cycles"), sim::raise("nic.clock")}),
             sim::Clock(config.clock), config.completion_cycles, config.packet_cycles) {
  const auto update = [this](std::uint64_t /*value*/) { update_interrupt(); };
  shell.add(proto::nic_registers::kMsixAddress);
  shell.add(proto::nic_registers::kMsixData);
  shell.add(proto::nic_registers::kMsixControl, update);
  registers.add(reg::kInterruptEnable, update);
  registers.add_live(
      reg::kInterruptStatus, [this] { return state_.causes; },
      [this](std::uint64_t cleared) {
        state_.causes &= ~static_cast<std::uint32_t>(cleared);
        state_.has_interrupted = false;
        update_interrupt();
      });
  const auto add_status = [&](const sim::RegisterSpec& spec, std::uint32_t& bits) {
    registers.add_live(
        spec, [&bits] { return bits; },
        [&bits](std::uint64_t cleared) { bits &= ~static_cast<std::uint32_t>(cleared); });
  };
  for (unsigned word = 0; word < reg::kStatusWords; ++word) {
    add_status(reg::kReceiveStatus.moved(4 * word), state_.received.at(word));
    add_status(reg::kCompletionStatus.moved(4 * word), state_.completed.at(word));
  }
  for (const sim::RegisterSpec& counter : reg::kCounters) {
    registers.add_read_only(counter, [this, offset = counter.offset, fields = counter.fields()] {
      std::uint64_t value = fields.empty() ? counts_[{offset, 0}] : 0;
      for (const sim::RegisterField& field : fields) {
        value |= counts_[{offset, field.low_bit}] << field.low_bit & field.mask;
      }
      return value;
    });
  }
  for (const sim::RegisterSpec& spec : {reg::kErrorBuffer.low, reg::kErrorBuffer.high, reg::kErrorBuffer.size,
                                        reg::kFatalRing.low, reg::kFatalRing.high, reg::kFatalRing.size,
                                        reg::kResponseErrorsLow, reg::kResponseErrorsHigh, reg::kResponseErrorsSize}) {
    registers.add(spec);
  }
  registers.add_read_only(reg::kErrorBuffer.write_index, [this] { return state_.error_index; });
  registers.add_read_only(reg::kFatalRing.write_index, [this] { return state_.fatal_index; });
}

void Reporter::write(sim::BusAddress address, std::span<const std::uint8_t> bytes, sim::Subject subject,
                     std::function<void()> then) {
  const std::uint32_t ticket = then ? last_ticket_ = std::max(last_ticket_ + 1, 1U) : 0;
  if (then) {
    waiting_[ticket] = std::move(then);
  }
  dma_.post(stage_.enter(scope_.now()), ticket, ports::HostOperation::write, address, bytes,
            scope_.spans().open(sim::Activity::completion, subject, scope_.now()));
}

void Reporter::on_reply(std::uint32_t ticket, const ports::HostReply& reply) {
  ports::require_success(scope_, reply);
  if (const auto then = waiting_.extract(ticket)) {
    then.mapped()();
  }
}

void Reporter::interrupt(reg::Interrupt cause, unsigned qp) {
  state_.causes |= bit_of(cause);
  if (cause == reg::Interrupt::receive || cause == reg::Interrupt::completion) {
    (cause == reg::Interrupt::receive ? state_.received : state_.completed).at(qp / 32) |= 1U << (qp % 32);
  }
  update_interrupt();
}

// The core's output is a level. The shell sends a message when it rises, and again if a write to INTSTS leaves it high.
void Reporter::update_interrupt() {
  namespace shell_reg = proto::nic_registers;
  const bool is_high =
      (state_.causes & registers_[reg::kInterruptEnable]) != 0 && (shell_[shell_reg::kMsixControl] & 1U) == 0;
  if (!std::exchange(state_.has_interrupted, is_high) && is_high) {
    ++interrupts_;
    dma_.post(stage_.enter(scope_.now()), 0, ports::HostOperation::interrupt, {shell_[shell_reg::kMsixAddress]},
              proto::bytes_of(static_cast<std::uint32_t>(shell_[shell_reg::kMsixData])));
  }
}

/// A log wraps, and one with no address or no entries is off.
void Reporter::append(sim::BusAddress base, std::uint64_t entries, std::uint64_t entry_B, std::uint32_t& index,
                      std::span<const std::uint8_t> bytes) {
  if (base.value != 0 && entries > 0 && entry_B > 0) {
    write(base + (index % entries * entry_B), bytes.first(std::min(bytes.size(), entry_B)));
    index = static_cast<std::uint32_t>((index + 1) % entries);
  }
}

void Reporter::log_packet(reg::Syndrome syndrome, std::span<const std::uint8_t> frame) {
  count(reg::kDroppedIn);
  if (syndrome == reg::Syndrome::fatal || (registers_[reg::kConfig] & reg::kLogAll) != 0) {
    constexpr std::size_t kHeaders_B = 124;
    std::array<std::uint8_t, 4 + kHeaders_B> entry{};
    proto::store(1U << static_cast<unsigned>(syndrome), entry);
    std::ranges::copy(frame.first(std::min(frame.size(), kHeaders_B)), entry.begin() + 4);
    const std::uint64_t size = registers_[reg::kErrorBuffer.size];
    append(address_in(registers_, reg::kErrorBuffer), size & 0xFFFFU, size >> 16U, state_.error_index, entry);
  }
  interrupt(reg::Interrupt::rejected);
}

void Reporter::log(const reg::FatalEntry& entry) {
  append(address_in(registers_, reg::kFatalRing), registers_[reg::kFatalRing.size] & 0xFFFFU, sizeof entry,
         state_.fatal_index, proto::bytes_of(entry));
  interrupt(reg::Interrupt::fatal);
}

void Reporter::log(const reg::ResponseError& entry) {
  append(address_in(registers_, {reg::kResponseErrorsLow, reg::kResponseErrorsHigh}),
         registers_[reg::kResponseErrorsSize] / sizeof entry, sizeof entry, state_.response_error_index,
         proto::bytes_of(entry));
}

}  // namespace nicsim::ernic
