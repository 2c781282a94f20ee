#include "models/slot/host_calls.h"

#include "proto/device/descriptors.h"

namespace nicsim::slot {

namespace slot_reg = proto::slot_registers;

HostCalls::HostCalls(const sim::Scope& scope, const Config& config, Slot& slot, ports::DmaPort& port)
    : registers(scope, slot.clock(), {2}),
      scope_(scope),
      slot_(slot),
      most_fetches_(config.calls),
      fetches_(port, [this](std::uint32_t ticket, const ports::HostReply& reply) { on_fetched(ticket, reply); }),
      returns_(port, [this](std::uint32_t, const ports::HostReply& reply) { ports::require_success(scope_, reply); }) {
  registers.add(slot_reg::kCallRing);
  registers.add(slot_reg::kReturnRing);
  registers.add(slot_reg::kDoorbell, [this](std::uint64_t /*count*/) { process_.wake(); });
  for (unsigned index = 0; index < kControlRegisters; ++index) {
    registers.add_live(
        slot_reg::control(index), [this, index] { return slot_.read_register(index); },
        [this, index](std::uint64_t value) { slot_.write_register(index, value); });
  }
}

void HostCalls::reset() {
  registers.reset();
  for (Fetch& fetch : fetched_) {
    fetch.is_void = true;
  }
  calls_asked_ = calls_submitted_ = 0;
  process_.wake_at(slot_.clock().edge_after(scope_.now()));
}

void HostCalls::on_fetched(std::uint32_t ticket, const ports::HostReply& reply) {
  ports::require_success(scope_, reply);
  fetched_.at(ticket).has_arrived = true;
  process_.wake_at(slot_.clock().edge_after(scope_.now()));
}

/// Returns false if the slot has no room for the call.
bool HostCalls::submit(const slot_reg::CallEntry& entry) {
  const auto transfer_of = [](const slot_reg::Memory& memory) {
    return Transfer{{}, {memory.address}, memory.length_B, proto::Key{memory.key}};
  };
  const Transfer destination = transfer_of(entry.destination);
  Job job{{{}, entry.arguments},
          transfer_of(entry.source),
          entry.qp == 0 ? std::optional(destination) : std::nullopt,
          [this, number = calls_submitted_](const Outcome& outcome) { give_return(number, outcome); }};
  if (!slot_.accepts(process_, job)) {
    return false;
  }
  if (entry.qp != 0) {
    if (!send_output) {
      throw sim::RunError(scope_.path() + ": a call names a QP, and the slot has no network; use " +
                          slots_with_network());
    }
    send_output(job, {proto::QpNumber{entry.qp}, destination.address, destination.length_B, destination.key});
  }
  ++calls_submitted_;
  slot_.submit(std::move(job));
  return true;
}

void HostCalls::give_return(std::uint32_t number, const Outcome& outcome) {
  const slot_reg::ReturnEntry entry{outcome.value, outcome.output_B, static_cast<std::uint16_t>(outcome.status),
                                    static_cast<std::uint16_t>(number + 1)};
  // Each entry has its own count, so it need not wait for the one before.
  returns_.post(slot_.clock().edge_after(scope_.now(), {1}), 0, ports::HostOperation::write,
                {registers[slot_reg::kReturnRing] + ((number % slot_reg::kRingEntries) * sizeof entry)},
                proto::bytes_of(entry), sim::SpanId::none, ports::Stream::none, ports::Ordering::behind_data);
}

void HostCalls::run() {
  while (!fetched_.empty() && fetched_.front().has_arrived &&
         (fetched_.front().is_void || submit(proto::load<slot_reg::CallEntry>(fetched_.front().entry->bytes())))) {
    fetched_.drop_front();
  }
  while (calls_asked_ != registers[slot_reg::kDoorbell] && fetched_.size() < most_fetches_ &&
         process_.reached(next_at_)) {
    const sim::BusAddress address{registers[slot_reg::kCallRing] +
                                  ((calls_asked_++ % slot_reg::kRingEntries) * sizeof(slot_reg::CallEntry))};
    const std::uint32_t ticket = fetched_.next_ticket();
    const sim::BufferRef& entry = fetched_.push({scope_.buffers().take(sizeof(slot_reg::CallEntry))}).entry;
    next_at_ = slot_.clock().edge_after(scope_.now(), {1});
    fetches_.read(next_at_, ticket, address, entry);
  }
}

}  // namespace nicsim::slot
