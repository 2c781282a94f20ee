#include "models/pcie/completer.h"

#include <fmt/format.h>

namespace nicsim::pcie {

Completer::Completer(const sim::Scope& scope, const Config& config, Port& port, const Timing& timing,
                     std::uint64_t base)
    : socket(
          "completer", scope.calendar(), [this](sim::Payload& payload, sim::Time at) { on_response(payload, at); },
          config.link_latency + timing.clock.time_of(timing.inward)),
      port_(port),
      timing_(timing),
      base_(base),
      completion_B_(std::min(config.completion_B, config.max_payload_B)),
      unsupported_(scope.counter("unsupported_requests", "TLPs", "Requests that the target refused")) {
  scope.on_stall([this](sim::Simulation::Lines& lines) {
    if (transactions_.in_use() > 0) {
      lines.push_back(fmt::format("{} requests wait for their target", transactions_.in_use()));
    }
  });
}

void Completer::accept(sim::Time at, Tlp&& request) {
  const tlm::tlm_command command = request.kind == TlpKind::write  ? tlm::TLM_WRITE_COMMAND
                                   : request.kind == TlpKind::read ? tlm::TLM_READ_COMMAND
                                                                   : tlm::TLM_IGNORE_COMMAND;
  auto& transaction = transactions_.take(command, request.address.value - base_, {request.data, request.length_B});
  transaction.deferral.owner = std::move(request.owner);
  transaction.deferral.trace = request.trace;
  if (command == tlm::TLM_IGNORE_COMMAND) {
    transaction.deferral.atomic = {request.kind == TlpKind::compare_swap, boost::endian::load_little_u64(request.data),
                                   boost::endian::load_little_u64(request.data + sim::Atomic::kWord_B)};
  }
  transaction.context = std::move(request);
  socket.send(transaction, timing_.clock.edge_after(at, timing_.inward));
}

void Completer::on_response(sim::Payload& payload, sim::Time at) {
  const Tlp& request = sim::PayloadPool<Tlp>::of(payload).context;
  if (!payload.is_response_ok()) [[unlikely]] {
    ++unsupported_;
  }
  if (request.kind == TlpKind::write) {
    port_.release(CreditClass::posted, request.credits(), at);
    port_.flush_credits();
  } else {
    complete(request, payload.is_response_ok(), timing_.clock.edge_after(at, timing_.outward));
  }
  payload.release();
}

void Completer::complete(const Tlp& request, bool is_ok, sim::Time at) {
  // A failed request gets one completion, with no data.
  sim::for_each_piece<std::uint32_t>(
      request.address.value, request.length_B, is_ok ? completion_B_ : sim::kPage_B,
      [&](std::uint32_t offset_B, std::uint32_t length_B) {
        const sim::BusAddress address = request.address + offset_B;
        port_.send(at, {.address = address,
                        .owner = {},
                        .trace = request.trace,
                        .length_B = static_cast<std::uint16_t>(length_B),
                        .payload_dw = is_ok ? double_words(address, length_B) : std::uint16_t{0},
                        .tag = request.tag,
                        .kind = TlpKind::completion,
                        .requester = request.requester,
                        .is_last = offset_B + length_B == request.length_B,
                        .is_unsupported_request = !is_ok,
                        .source = kSource,
                        .request_data_credits = static_cast<std::uint8_t>(request.credits().data)});
      });
}

}  // namespace nicsim::pcie
