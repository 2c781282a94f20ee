#include "models/slot/offload.h"

#include <fmt/format.h>

#include "models/nic/offload_of.h"

namespace nicsim::slot {

/// The host's calls have the local rights of a region in protection domain 0, and calls by a QP the remote rights in
/// that QP's domain.
std::optional<ports::HostAddress> Slots::guard(const Transfer& transfer, Direction direction) {
  using enum proto::Access::Flag;
  const bool is_write = direction == Direction::write;
  const unsigned access =
      transfer.caller ? (is_write ? kRemoteWrite : kRemoteRead) : (is_write ? kLocalWrite : kLocalRead);
  const auto [is_allowed, address] =
      rights_.ask({{transfer.address, transfer.length_B, transfer.key}, access, transfer.caller});
  return is_allowed ? std::optional<ports::HostAddress>(address) : std::nullopt;
}

Slots::Slots(const SlotsConfig& config, nic::Parts& parts)
    : dma_(parts.scope, parts.engine.add_dma()), rights_(parts.scope, parts.engine.add_rights()) {
  for (unsigned index = 0; index < config.kernels.size(); ++index) {
    Place& place = places.emplace_back(parts.scope.child(fmt::format("slot{}", index)), config.slot, dma_,
                                       std::bind_front(&Slots::guard, this));
    place.slot.load(config.kernels[index].make);
    parts.add_to_bar("SLOT", proto::slot_registers::range_of(index), place.host.registers);
  }
}

void Slots::reset() {
  for (Place& place : places) {
    place.host.reset();
    place.slot.reset();
  }
}

const nic::OffloadConfig* read_slots(const sim::Params& node) {
  std::vector kernels = read_kernels(node, kKernelsOfSlots, proto::slot_registers::kMostSlots);
  return kernels.empty() ? nullptr
                         : nic::keep_offload<Slots>(node, SlotsConfig{std::move(kernels), {node.child("nic.slot")}});
}

}  // namespace nicsim::slot
