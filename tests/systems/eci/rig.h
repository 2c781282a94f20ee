#pragma once

#include <map>

#include "systems/eci/formats/home_map.h"
#include "systems/eci/hardware/link.h"
#include "systems/eci/protocol.h"
#include "tests/support/bench.h"

namespace nicsim::test {

/// An ECI link with cores, an application on the FPGA and a NIC's DMA that a script drives.
struct EciRig {
  /// It is called at the time of the reply.
  using Then = std::function<void(bool is_ok)>;

  explicit EciRig(Bench& its_bench)
      : bench(its_bench),
        link("eci", bench.scope, config, nicsim::eci::read_table(config.protocol),
             {sim::Clock({2'000'000'000}), sim::Clock({500'000'000}), 64}),
        host("host", sim::Scope(bench.simulation, "host"),
             {bench.params.child("host"), {"90ns", "1024Gbps", "0", "8KiB", "0"}}, {0, sim::kGiB}) {
    config.check();
    cores.bind(link.cache());
    application.bind(link.add_application());
    nic.bind(link.dma());
    link.memory().bind(host.socket);
    link.bar().bind(unused_bar);
    link.interrupts().bind(unused_interrupts);
    unused_mmio.bind(link.mmio());
  }

  static sim::PhysicalAddress fpga(std::uint64_t offset_B) { return {proto::eci::kFpgaMemory.base + offset_B}; }
  [[nodiscard]] sim::Time now() const { return bench.scope.now(); }

  void core(software::LineAccess access, std::uint64_t offset_B, std::span<std::uint8_t> data, Then then) {
    cores.send(now(), {access, fpga(offset_B), data, remember(std::move(then))});
  }
  void local(eci::Event event, std::uint64_t offset_B, std::span<std::uint8_t> data, Then then) {
    application.send(now(), {event, fpga(offset_B), data, remember(std::move(then))});
  }
  void dma(ports::HostOperation operation, std::uint64_t address, std::span<std::uint8_t> data, Then then) {
    nic.send(now(), {.address = sim::BusAddress{address},
                     .data = data,
                     .tag = remember(std::move(then)),
                     .operation = operation,
                     .ordering = ports::Ordering::relaxed});
  }
  void after(sim::Time delay, std::function<void()> action) {
    due.post(now() + delay, {remember([action = std::move(action)](bool /*is_ok*/) { action(); }), true});
  }

  std::uint64_t remember(Then then) { return open.emplace(++tags, std::move(then)).first->first; }
  void finish(sim::Time at, std::uint64_t tag, bool is_ok) {
    due.post(std::max(at, now() + sim::kInstant), {tag, is_ok});
  }

  Bench& bench;
  eci::Config config{bench.params.child("eci")};
  eci::Link link;
  memory::Memory host;
  sim::Initiator<ports::CachePort> cores{
      "cores", [this](sim::Time at, ports::CacheReply& reply) { finish(at, reply.tag, reply.is_ok); }};
  sim::Initiator<eci::LocalPort> application{
      "application", [this](sim::Time at, eci::LocalReply& reply) { finish(at, reply.tag, reply.is_ok); }};
  sim::Initiator<ports::HostPort> nic{"nic", [this](sim::Time at, ports::HostReply& reply) {
                                        finish(at, reply.tag, reply.status == ports::HostStatus::ok);
                                      }};
  sim::MemoryTarget unused_bar{"bar", bench.simulation.calendar, {}, {}};
  sim::MemoryTarget unused_interrupts{"interrupts", bench.simulation.calendar, {}, {}};
  sim::MemoryInitiator unused_mmio{"mmio", bench.simulation.calendar, {}};
  std::map<std::uint64_t, Then> open;
  std::uint64_t tags = 0;
  sim::Process process{bench.simulation.calendar, [this] {
                         while (due.ready()) {
                           const auto [tag, is_ok] = due.pop();
                           open.extract(tag).mapped()(is_ok);
                         }
                       }};
  sim::Inbox<std::pair<std::uint64_t, bool>> due{process};
};

}  // namespace nicsim::test
