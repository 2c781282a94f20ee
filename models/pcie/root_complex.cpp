#include "models/pcie/root_complex.h"

#include <algorithm>

namespace nicsim::pcie {

using sim::Time;

RootComplex::RootComplex(const sc_core::sc_module_name& name, const sim::Scope& scope, const Config& config,
                         const sim::Clock& clock, sim::AddressRange interrupt_range)
    : sc_module(name),
      port(scope, config,
           {.received = [this](TlpTrain& train) { on_received(train); },
            .sent = [this](const TlpTrain& train) { on_sent(train); },
            .lead = clock.time_of(config.root_cycles),
            .sources = 2}),
      to_iommu("to_iommu"),
      from_iommu("from_iommu", [this](Time /*at*/, TlpTrain& requests) { on_translated(requests); }),
      interrupts("interrupts", scope.calendar(),
                 [this](sim::Payload& payload, Time at) { completer_.on_response(payload, at); }),
      mmio(
          "mmio", scope.calendar(), [this](sim::Payload& payload, Time at) { on_mmio(payload, at); },
          [](sim::Payload& /*payload*/) { return 0U; }),
      scope_(scope),
      clock_(clock),
      latency_(clock.time_of(config.root_cycles)),
      interrupt_range_(interrupt_range),
      completer_(scope, config, port, latency_, 0) {
  completer_.on_table_read = [this](Time at, TableRead read) { from_iommu.reply(at, read); };
}

void RootComplex::on_mmio(sim::Payload& payload, Time at) {
  TlpTrain tlp{.times = {scope_.buffers(), clock_.edge_after(at) + latency_},
               .address = {payload.get_address()},
               .data = payload.get_data_ptr(),
               .trace = sim::trace_of(payload),
               .length_B = static_cast<std::uint16_t>(payload.get_data_length()),
               .source = kMmioSource};
  if (payload.is_write()) {
    tlp.owner = scope_.buffers().take(tlp.length_B);
    tlp.data = tlp.owner->data();
    std::ranges::copy(sim::data_of(payload), tlp.data);
    tlp.payload_dw = double_words(tlp.address, tlp.length_B);
    writes_.push(&payload);
  } else {
    tlp.kind = TlpKind::read;
    tlp.tag = next_tag_++;
    reads_[tlp.tag] = &payload;
  }
  port.send(std::move(tlp));
}

void RootComplex::on_received(TlpTrain& train) {
  train.times.delay(latency_);
  const Time first = train.times.front();
  to_iommu.send(first, std::move(train));
}

void RootComplex::on_translated(TlpTrain& train) {
  const bool is_completion = train.kind == TlpKind::completion;
  if (!is_completion && !interrupt_range_.contains(train.address.value)) {
    completer_.accept(std::move(train));
    return;
  }
  // Neither an interrupt nor a completion may pass the writes before it.
  train.times.retime([this](Time at) { return std::max(at, completer_.writes_done_at()); });
  if (is_completion) {
    sim::Payload& payload = *reads_.extract(train.tag).mapped();
    payload.set_response_status(train.is_refused ? tlm::TLM_ADDRESS_ERROR_RESPONSE : tlm::TLM_OK_RESPONSE);
    mmio.respond(payload, clock_.edge_after(train.times.front()));
  } else {
    completer_.accept(std::move(train), interrupts);
  }
}

void RootComplex::on_sent(const TlpTrain& train) {
  if (train.source == Completer::kSource) {
    port.release_requests(train);
  } else if (train.kind == TlpKind::write) {
    sim::Payload& payload = *writes_.pop();
    payload.set_response_status(tlm::TLM_OK_RESPONSE);
    mmio.respond(payload, train.times.front());
  }
}

}  // namespace nicsim::pcie
