#pragma once

#include <functional>
#include <optional>
#include <utility>
#include <variant>

#include "sim/register_map.h"

namespace nicsim::firmware {

/// The processor's way to the registers. It makes one access at a time, has it checked, and can log it.
class BusMaster {
 public:
  using Access = sim::RegisterMap::Access;
  /// Gets what was read, or nothing for a bus error, and the time of the response.
  using Reply = std::function<void(std::optional<std::uint64_t>, sim::Time)>;

  explicit BusMaster(const sim::Scope& scope)
      : socket("bus", scope.calendar(), [this](sim::Payload& payload, sim::Time at) { on_response(payload, at); }) {}

  sim::MemoryInitiator socket;
  sim::RegisterMap map;
  /// This gets each access before it is sent.
  std::function<void(const Access&)> check;
  /// If this is set, it gets each access when it has been answered.
  std::function<void(const Access&)> log;

  void send(const Access& access, sim::Time at, Reply reply) {
    check(access);
    access_ = access;
    reply_ = std::move(reply);
    auto& payload = payloads_.take(access.is_write ? tlm::TLM_WRITE_COMMAND : tlm::TLM_READ_COMMAND, access.offset,
                                   {reinterpret_cast<std::uint8_t*>(&access_.value), access.size_B});
    payload.deferral.master = 1;
    socket.send(payload, at);
  }
  [[nodiscard]] bool is_idle() const { return !reply_; }
  /// Reads for a debugger, with no side effect and in no time.
  bool peek(std::uint64_t offset, std::span<std::uint8_t> into) {
    sim::Payload payload;
    sim::prepare(payload, tlm::TLM_READ_COMMAND, offset, into);
    return socket.debug(payload) == into.size();
  }

 private:
  void on_response(sim::Payload& payload, sim::Time at) {
    const bool is_ok = payload.is_response_ok();
    payload.release();
    if (log) {
      log(access_);
    }
    std::exchange(reply_, nullptr)(is_ok ? std::optional(access_.value) : std::nullopt, at);
  }

  sim::PayloadPool<std::monostate> payloads_;
  Access access_;
  Reply reply_;
};

}  // namespace nicsim::firmware
