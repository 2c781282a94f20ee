#pragma once

#include <deque>
#include <functional>
#include <systemc>
#include <vector>

#include "config/params.h"
#include "proto/device/descriptors.h"
#include "sim/memory_socket.h"
#include "sim/register_spec.h"
#include "sim/simulation.h"

namespace nicsim::test {

/// A simulation with settings and a script, around one or two blocks.
struct Bench {
  using Values = std::vector<std::pair<std::string, std::string>>;

  explicit Bench(const Values& values = {}) {
    for (const auto& [key, value] : values) {
      settings.set(key, value, "test");
    }
  }

  void at(sim::Time time, std::function<void()> action) {
    steps.emplace_back(simulation.calendar, std::move(action)).wake_at(time);
  }

  [[nodiscard]] std::uint64_t counter(const std::string& name) const { return simulation.statistics.values().at(name); }

  sim::Simulation simulation;
  sim::Settings settings;
  sim::Params params{settings};
  sim::Scope scope{simulation, "dut"};
  std::deque<sim::Process> steps;
};

/// Sockets must be made inside a module. This is one, around whatever holds them.
template <class Content>
struct Module : sc_core::sc_module, Content {
  template <class... Arguments>
  explicit Module(const sc_core::sc_module_name& name, Arguments&&... arguments)
      : sc_module(name), Content(std::forward<Arguments>(arguments)...) {}
};

/// Reads and writes registers at given times.
struct RegisterMaster {
  explicit RegisterMaster(Bench& its_bench)
      : bench(its_bench), socket("socket", bench.simulation.calendar, [this](sim::Payload& payload, sim::Time at) {
          last_response = at;
          auto& access = sim::PayloadPool<Access>::of(payload);
          if (access.context.into != nullptr) {
            *access.context.into =
                payload.is_response_ok() ? proto::load<std::uint64_t>(access.context.bytes) : kBusError;
          }
          payload.release();
        }) {}

  static constexpr std::uint64_t kBusError = ~0ULL;

  void write(sim::Time time, const sim::RegisterSpec& spec, std::uint64_t value) { send(time, spec, value, nullptr); }
  /// The result is there once the simulation has run.
  const std::uint64_t& read(sim::Time time, const sim::RegisterSpec& spec) {
    send(time, spec, 0, &results.emplace_back());
    return results.back();
  }

  struct Access {
    std::array<std::uint8_t, 8> bytes{};
    std::uint64_t* into = nullptr;
  };

  void send(sim::Time time, const sim::RegisterSpec& spec, std::uint64_t value, std::uint64_t* into) {
    bench.at(time, [=, this] {
      auto& access = pool.take(tlm::TLM_IGNORE_COMMAND, 0, {});
      access.context.into = into;
      proto::store(value, access.context.bytes);
      sim::prepare(access, into != nullptr ? tlm::TLM_READ_COMMAND : tlm::TLM_WRITE_COMMAND, spec.offset,
                   std::span(access.context.bytes).first(spec.size_B));
      socket.send(access, time);
    });
  }

  Bench& bench;
  sim::MemoryInitiator socket;
  sim::PayloadPool<Access> pool;
  std::deque<std::uint64_t> results;
  sim::Time last_response{};
};

}  // namespace nicsim::test
