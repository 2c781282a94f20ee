#include "models/pcie/root_complex.h"

namespace nicsim::pcie {

RootComplex::RootComplex(const sc_core::sc_module_name& name, const sim::Scope& scope, const Config& config,
                         const sim::Clock& clock)
    : sc_module(name),
      port(scope, config,
           {sim::for_each_message([this](sim::Time at, Tlp& tlp) { on_received(at, tlp); }),
            [this](sim::Train<Tlp> train) { on_sent(train); }, clock.time_of(config.root_cycles)}),
      completer(scope, config, port, {clock, config.root_cycles, config.root_cycles}, 0),
      mmio(
          "mmio", scope.calendar(), [this](sim::Payload& payload, sim::Time at) { on_mmio(payload, at); },
          [](sim::Payload& /*payload*/) { return 0U; }),
      scope_(scope),
      clock_(clock),
      latency_(config.root_cycles) {}

void RootComplex::on_mmio(sim::Payload& payload, sim::Time at) {
  Tlp tlp{.address = {payload.get_address()},
          .data = payload.get_data_ptr(),
          .owner = {},
          .trace = sim::trace_of(payload),
          .length_B = static_cast<std::uint16_t>(payload.get_data_length()),
          .source = kMmioSource};
  if (payload.is_write()) {
    tlp.owner = scope_.buffers().take(tlp.length_B);
    tlp.data = tlp.owner->bytes().data();
    std::ranges::copy(sim::data_of(payload), tlp.data);
    tlp.payload_dw = double_words(tlp.address, tlp.length_B);
    writes_.push(&payload);
  } else {
    tlp.kind = TlpKind::read;
    tlp.tag = next_tag_++;
    reads_[tlp.tag] = &payload;
  }
  port.send(clock_.edge_after(at, latency_), std::move(tlp));
}

void RootComplex::on_received(sim::Time at, Tlp& tlp) {
  if (tlp.kind != TlpKind::completion) {
    completer.accept(at, std::move(tlp));
  } else if (tlp.is_last) {
    sim::Payload& payload = *reads_.extract(tlp.tag).mapped();
    payload.set_response_status(tlp.is_unsupported_request ? tlm::TLM_ADDRESS_ERROR_RESPONSE : tlm::TLM_OK_RESPONSE);
    mmio.respond(payload, clock_.edge_after(at, latency_));
  }
}

void RootComplex::on_sent(sim::Train<Tlp> train) {
  for (const auto& [at, tlp] : train) {
    if (tlp.source == Completer::kSource) {
      completer.on_sent(at, tlp);
    } else if (tlp.kind == TlpKind::write) {
      sim::Payload& payload = *writes_.pop();
      payload.set_response_status(tlm::TLM_OK_RESPONSE);
      mmio.respond(payload, at);
    }
  }
  port.flush_credits();
}

}  // namespace nicsim::pcie
