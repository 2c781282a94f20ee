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
  auto* deferral = payload.get_extension<sim::Deferral>();
  const bool is_atomic = deferral != nullptr && deferral->atomic;
  payload.set_response_status(check(payload));
  if (!payload.is_response_ok() || (payload.get_command() == tlm::TLM_IGNORE_COMMAND && !is_atomic)) {
    socket.respond(payload, at + latency_);
    return;
  }
  const bool is_train = deferral != nullptr && !deferral->times.empty();
  const sim::Trace trace = deferral != nullptr ? deferral->trace : sim::Trace{};
  sim::Storage::Access access{.times = is_train ? std::move(deferral->times) : sim::Timetable(scope_.buffers(), at),
                              .slack = latency_ - (latency_ / 2),
                              .address = {payload.get_address()},
                              .data = sim::data_of(payload),
                              .owner = {},
                              .label = trace.label};
  (payload.is_read() ? read_bytes_ : written_bytes_) += access.data.size();
  take_bus(access, is_atomic ? 2 : 1, trace.span);
  const sim::Time done = access.times.front() + latency_;
  if (is_train) {
    deferral->times = access.times;
    deferral->times.delay(latency_);
    deferral->has_response_times = true;
  }
  access.times.delay(latency_ / 2);
  scope_.spans().extend(trace.span, access.times.back());

  if (is_atomic) {
    access.kind = sim::Storage::Kind::atomic;
    access.atomic = deferral->atomic.value_or(sim::Atomic{});
  } else if (payload.is_write()) {
    access.kind = sim::Storage::Kind::write;
    access.owner = deferral != nullptr ? deferral->owner : nullptr;
    access.slack += access.owner ? kWriteSlack : sim::Time{};
  }
  storage.book(std::move(access));
  if (deferral != nullptr) {
    socket.respond(payload, done);
  } else {
    undeferred_.post(done, &payload);
  }
}

void Memory::take_bus(sim::Storage::Access& access, std::int64_t passes, sim::SpanId span) {
  const std::uint64_t each_B = access.data.size() / access.times.size();
  std::uint64_t address = access.address.value;
  const auto cycles = [&] {
    return sim::Cycles{passes * static_cast<std::int64_t>(sim::divide_up((address % kLine_B) + each_B, kLine_B))};
  };
  if (each_B % kLine_B == 0 && span == sim::SpanId::none) {
    const auto [times, delay] = access.times.open();
    bus_.occupy_each(times, delay, cycles());
    return;
  }
  access.times.retime([&](sim::Time arrival) {
    const sim::Interval slot = bus_.occupy(arrival, cycles());
    scope_.spans().add_transfer(span, slot.begin, slot.end);
    address += each_B;
    return slot.end;
  });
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
