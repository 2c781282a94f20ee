#include "workloads/core_bench.h"

#include <bit>

#include "proto/device/address_map.h"
#include "sim/pattern.h"
#include "workloads/latency_samples.h"
#include "workloads/option_checks.h"

namespace nicsim::workloads {

Options resolve_core(const WorkloadInfo& workload, const Request& request, const Limits& limits,
                     std::uint64_t memory_B) {
  Options options;
  options.workload = workload;
  options.iterations = request.iterations_or(1000);
  options.nics = request.nics.empty() ? std::vector{0U} : request.nics;
  refuse_if(options.nics.size() > 1 || options.nics.front() >= limits.nics, "-d: name one NIC that both nodes have");
  refuse_if(request.iterations > kMostLatencySamples, "{} takes at most -n {}", workload.name, kMostLatencySamples);
  if (workload.family == Family::core) {
    constexpr std::uint32_t kRegister_B = proto::nic_registers::kIdentity.size_B;
    refuse_if(request.size_B.value_or(kRegister_B) != kRegister_B, "the register has {} B; leave out -s", kRegister_B);
    options.sizes_B = {kRegister_B};
    return options;
  }
  const std::uint64_t size_B = request.size_B.value_or(sim::kCacheLine_B);
  refuse_if(size_B > sim::kCacheLine_B || !std::has_single_bit(size_B),
            "a core loads or stores 1, 2, 4, 8, 16, 32 or 64 B; change -s");
  options.sizes_B = {static_cast<std::uint32_t>(size_B)};
  options.window_B = request.window_B.value_or(std::min(memory_B, 256 * sim::kMiB));
  refuse_if(options.window_B < sim::kCacheLine_B || options.window_B > memory_B,
            "--window must be from 64 B to opencapi.memory.size, which is {}", size_text(memory_B));
  refuse_if(std::min(options.window_B, most_messages(options.iterations, request.duration, size_B) * sim::kPage_B) >
                kMostResident_B,
            "the window would take more than {} of real memory; lower {} or --window", size_text(kMostResident_B),
            length_option(request.duration));
  return options;
}

void CoreBench::begin(software::Host& host, const Round& /*round*/, Threads& threads) {
  threads.emplace_back([this, &host] {
    const WorkloadInfo& workload = options_.workload;
    workload.family == Family::core ? read_register(host) : workload.measures_latency ? load(host) : store(host);
  });
}

sim::PhysicalAddress CoreBench::slot_of(const software::Host& host, std::uint64_t access) const {
  return {sim::Random(host.machine.seed, access).below(options_.window_B / sim::kCacheLine_B) * sim::kCacheLine_B};
}

void CoreBench::load(software::Host& host) {
  std::vector<std::uint8_t> stored(options_.sizes_B.front());
  std::vector<std::uint8_t> found(stored.size());
  measure_latency(host, [&](std::uint64_t access) {
    const sim::PhysicalAddress slot = slot_of(host, access);
    sim::fill_pattern(access, slot.value, stored);
    host.machine.device_memory->write(slot, stored);
    if (!host.cpu.read_device({proto::address_map::kDeviceMemoryBase + slot.value}, found) || found != stored) {
      throw sim::RunError(fmt::format("wrong data: the load at offset {} did not bring what is there", slot.value));
    }
  });
  row_.bottleneck = {"round_trip", "", {"pcie.link_latency", "host.mmio_time"}};
  for (const char* key : {"dram.latency", "dram.size", "scm.read_time"}) {
    row_.bottleneck.relief.push_back(std::string("opencapi.memory.") + key);
  }
}

void CoreBench::store(software::Host& host) {
  std::vector<std::uint8_t> stored(options_.sizes_B.front());
  std::vector<std::uint8_t> found(stored.size());
  host.machine.dirty_device_memory();
  LimitFinder limit;
  limit.start(host.machine.scope);
  std::uint64_t stores = 0;
  for (; stores < options_.iterations && !term.is_over(host.cpu.now()); ++stores) {
    const sim::PhysicalAddress slot = slot_of(host, stores);
    sim::fill_pattern(host.machine.seed, slot.value, stored);
    host.cpu.write_combined({proto::address_map::kDeviceMemoryBase + slot.value}, stored);
  }
  host.cpu.drain_writes();
  limit.end(host.machine.scope, host.cpu.now());
  const sim::Time elapsed = host.cpu.now() - limit.started_at();
  row_ = {
      .size_B = options_.sizes_B.front(), .iterations = stores, .rates = report::Rates{}, .bottleneck = limit.result()};
  std::erase_if(row_.bottleneck.relief, [](const std::string& key) { return key.starts_with("--"); });
  row_.bottleneck.relief.emplace_back("pcie.link_latency");
  row_.rates->add(row_.iterations, row_.iterations * row_.size_B, elapsed);
  for (std::uint64_t access = 0; access < stores; ++access) {
    const sim::PhysicalAddress slot = slot_of(host, access);
    sim::fill_pattern(host.machine.seed, slot.value, stored);
    host.machine.device_memory->read(slot, found);
    if (found != stored) {
      throw sim::RunError(fmt::format("wrong data: the store at offset {} did not land", slot.value));
    }
  }
}

void CoreBench::measure_latency(software::Host& host, const std::function<void(std::uint64_t)>& access) {
  const sim::Subject subject = sim::Subject::of(host.machine.station(options_.nics.front()), proto::dma_test::kQueue);
  LatencySamples samples(host.machine.scope.simulation().spans, {subject});
  host.cpu.set_subject(subject);
  const bool is_register = options_.workload.family == Family::core;
  for (std::uint64_t i = 0; i < options_.iterations; ++i) {
    const sim::Time began = host.cpu.now();
    access(i);
    host.cpu.count_as_work(host.cpu.now() - began, is_register ? sim::Activity::doorbell : sim::Activity::dma);
    samples.add({began, host.cpu.now()});
  }
  row_ = samples.summarise(options_.sizes_B.front(), 1);
}

void CoreBench::read_register(software::Host& host) {
  using proto::nic_registers::kIdentity;
  const software::RegisterWindow& engine = host.devices.at(options_.nics.front()).driver().engine;
  // The driver's last writes are still on their way.
  static_cast<void>(engine.read(kIdentity));
  measure_latency(host, [&](std::uint64_t /*access*/) {
    if (engine.read(kIdentity) != kIdentity.reset) {
      throw sim::RunError("wrong data: the NIC's IDENTITY register has another value");
    }
  });
}

}  // namespace nicsim::workloads
