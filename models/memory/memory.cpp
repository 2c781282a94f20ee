#include "models/memory/memory.h"

namespace nicsim::memory {
namespace {

constexpr std::uint64_t kLine_B = 64;
// Nobody waits for the bytes of a write without first looking at them, so a batch of them can gather.
constexpr sim::Time kWriteSlack = std::chrono::microseconds(1);

}  // namespace

Memory::Memory(const sc_core::sc_module_name& name, const sim::Scope& scope, const Config& config,
               sim::AddressRange range)
    : sc_module(name),
      socket(
          "socket", scope.calendar(), [this](sim::Payload& payload, sim::Time at) { on_request(payload, at); },
          [this](sim::Payload& payload) { return debug(payload); }),
      storage(scope.calendar()),
      scope_(scope),
      range_(range),
      latency_(config.latency),
      bus_(scope.rate("bus"), sim::Clock({config.bandwidth.byte_rate().hz / kLine_B})) {}

tlm::tlm_response_status Memory::check(const sim::Payload& payload) const {
  if (!range_.contains(payload.get_address(), payload.get_data_length())) {
    return tlm::TLM_ADDRESS_ERROR_RESPONSE;
  }
  if (payload.get_byte_enable_ptr() != nullptr) {
    return tlm::TLM_BYTE_ENABLE_ERROR_RESPONSE;
  }
  return payload.get_streaming_width() < payload.get_data_length() ? tlm::TLM_BURST_ERROR_RESPONSE
                                                                   : tlm::TLM_OK_RESPONSE;
}

void Memory::on_request(sim::Payload& payload, sim::Time at) {
  const auto* deferral = payload.get_extension<sim::Deferral>();
  const sim::Atomic* atomic = deferral != nullptr && deferral->atomic ? &*deferral->atomic : nullptr;
  payload.set_response_status(check(payload));
  if (!payload.is_response_ok() || (payload.get_command() == tlm::TLM_IGNORE_COMMAND && atomic == nullptr)) {
    socket.respond(payload, at + latency_);
    return;
  }

  const std::uint64_t address = payload.get_address();
  const std::span data = sim::data_of(payload);
  const auto lines = static_cast<std::int64_t>(sim::divide_up((address % kLine_B) + data.size(), kLine_B));
  const sim::Interval slot = bus_.occupy(at, {atomic != nullptr ? 2 * lines : lines});
  const sim::Time takes_effect = slot.end + (latency_ / 2);
  const sim::Time done = slot.end + latency_;
  (payload.is_read() ? read_bytes_ : written_bytes_) += data.size();

  sim::Storage::Access access{takes_effect, done, {address}, data, nullptr};
  if (payload.is_write()) {
    access.kind = sim::Storage::Kind::write;
  } else if (atomic != nullptr) {
    access.kind = sim::Storage::Kind::atomic;
    access.atomic = *atomic;
  }
  if (deferral == nullptr) {
    storage.book(std::move(access));
    undeferred_.post(done, &payload);
    return;
  }
  access.label = deferral->trace.label;
  if (payload.is_write()) {
    access.owner = deferral->owner;
    access.deadline += kWriteSlack;
  }
  storage.book(std::move(access));
  scope_.spans().add_transfer(deferral->trace.span, slot.begin, slot.end);
  scope_.spans().extend(deferral->trace.span, takes_effect);
  socket.respond(payload, done);
}

void Memory::respond_when_due() {
  while (undeferred_.ready()) {
    socket.respond(*undeferred_.pop(), scope_.now());
  }
}

unsigned Memory::debug(sim::Payload& payload) {
  if (!range_.contains(payload.get_address(), payload.get_data_length())) {
    return 0;
  }
  if (payload.is_read()) {
    storage.read({payload.get_address()}, sim::data_of(payload));
  } else if (payload.is_write()) {
    storage.write({payload.get_address()}, sim::data_of(payload));
  }
  return payload.get_data_length();
}

}  // namespace nicsim::memory
