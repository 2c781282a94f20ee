#include "models/firmware/bus_master.h"

#include <utility>

namespace nicsim::firmware {

BusMaster::BusMaster(const sim::Scope& scope)
    : socket("bus", scope.calendar(), [this](sim::Payload& payload, sim::Time at) { on_response(payload, at); }) {}

void BusMaster::send(const Access& access, sim::Time at, Reply reply) {
  check(access);
  access_ = access;
  reply_ = std::move(reply);
  auto& payload = payloads_.take(access.is_write ? tlm::TLM_WRITE_COMMAND : tlm::TLM_READ_COMMAND, access.offset,
                                 {reinterpret_cast<std::uint8_t*>(&access_.value), access.size_B});
  payload.deferral.master = 1;
  socket.send(payload, at);
}

void BusMaster::on_response(sim::Payload& payload, sim::Time at) {
  const bool is_ok = payload.is_response_ok();
  payload.release();
  if (log) {
    log(access_);
  }
  std::exchange(reply_, nullptr)(is_ok ? std::optional(access_.value) : std::nullopt, at);
}

bool BusMaster::peek(std::uint64_t offset, std::span<std::uint8_t> into) {
  sim::Payload payload;
  sim::prepare(payload, tlm::TLM_READ_COMMAND, offset, into);
  return socket.debug(payload) == into.size();
}

}  // namespace nicsim::firmware
