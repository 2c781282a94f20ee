#include "models/iommu/iommu.h"

namespace nicsim::iommu {

using sim::Payload;
using sim::Time;

Iommu::Iommu(const sc_core::sc_module_name& name, const sim::Scope& scope, const Config& config,
             const sim::Clock& clock, sim::AddressRange interrupt_range)
    : sc_module(name),
      in(
          "in", scope.calendar(), [this](Payload& payload, Time at) { on_request(payload, at); },
          [](Payload& /*payload*/) { return 0U; }),
      memory("memory", scope.calendar(), [this](Payload& payload, Time at) { on_response(payload, at); }),
      interrupts("interrupts", scope.calendar(), [this](Payload& payload, Time at) { in.respond(payload, at); }),
      interrupt_range_(interrupt_range),
      translator_(
          scope, config.translator, clock, sim::WindowDepth::host_walkers,
          [this](WalkerId walker, std::uint64_t address, std::span<std::uint8_t> into, Time at) {
            auto& read = entry_reads_.take(tlm::TLM_READ_COMMAND, address, into);
            read.context = walker;
            open_entry_reads_.push_back(&read);
            memory.send(read, at);
          },
          [this](Payload* payload, std::optional<std::uint64_t> address, Time at) { forward(*payload, address, at); }) {
}

void Iommu::end_of_elaboration() { translator_.set_request_lead(in.request_lead() + sim::kInstant); }

void Iommu::on_request(Payload& payload, Time at) {
  translator_.submit(at,
                     {.address = payload.get_address(),
                      .span = sim::trace_of(payload).span,
                      .needs_translation = !interrupt_range_.contains(payload.get_address()),
                      .needs_write_right = !payload.is_read(),
                      .is_posted = payload.is_write()},
                     &payload);
}

void Iommu::forward(Payload& payload, std::optional<std::uint64_t> address, Time at) {
  if (!address) {
    payload.set_response_status(tlm::TLM_ADDRESS_ERROR_RESPONSE);
    in.respond(payload, at);
    return;
  }
  payload.set_address(*address);
  if (interrupt_range_.contains(*address)) {
    interrupts.send(payload, std::max(at, writes_done_at_));
  } else {
    memory.send(payload, at);
  }
}

void Iommu::on_response(Payload& payload, Time at) {
  if (open_entry_reads_.empty() || std::erase(open_entry_reads_, &payload) == 0) {
    writes_done_at_ = payload.is_write() ? at : writes_done_at_;
    in.respond(payload, at);
    return;
  }
  translator_.on_entry(sim::PayloadPool<WalkerId>::of(payload).context, payload.is_response_ok(), at);
  payload.release();
}

}  // namespace nicsim::iommu
