#include "systems/card/workloads/benchmark.h"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/bottleneck.h"

namespace nicsim::card {

CardBenchmark::CardBenchmark(const sc_core::sc_module_name& name, const sim::Scope& scope, Memory& memory,
                             const CardPlan& plan, workloads::Standalone& workload)
    : sc_module(name),
      scope_(scope),
      plan_(plan),
      term_(workload.term),
      rows_(workload.rows),
      content_(plan, memory.storage) {
  for (const CardStream& stream : plan.streams) {
    if (engines_.empty() || engines_.back().stream.port != stream.port) {
      sockets_.emplace_back(fmt::format("port{}", stream.port).c_str(), scope_.calendar(),
                            [this](sim::Payload& payload, sim::Time at) { responses_.post(at, &payload); });
      sockets_.back().bind(memory.port(stream.port));
    }
    engines_.push_back({stream, sockets_.back(), std::vector<std::uint8_t>(plan.depth * plan.size_B)});
  }
}

void CardBenchmark::start(sim::Time at) {
  began_ = at;
  before_ = scope_.statistics().snapshot();
  term_.start(at);
  process_.wake_at(at);
}

void CardBenchmark::wait_for_end(software::Cpu& cpu) {
  while (rows_.empty() || payloads_.in_use() > 0) {
    cpu.wait_for(ended_, "the card's memory to answer");
  }
}

void CardBenchmark::send(Engine& engine) {
  const std::uint64_t access = engine.sent++;
  const std::span data = std::span(engine.data).subspan(access % plan_.depth * plan_.size_B, plan_.size_B);
  content_.prepare(engine.stream, access, data);
  auto& payload = payloads_.take(engine.stream.is_write ? tlm::TLM_WRITE_COMMAND : tlm::TLM_READ_COMMAND,
                                 plan_.address_of(engine.stream, access).value, data);
  payload.context = {&engine, access, scope_.now()};
  engine.socket.send(payload, scope_.now());
}

void CardBenchmark::take_response(sim::Payload& payload) {
  const Sent sent = sim::PayloadPool<Sent>::of(payload).context;
  Engine& engine = *sent.engine;
  const char* problem = !payload.is_response_ok()        ? "was refused"
                        : sent.access != engine.answered ? "was answered out of turn"
                        : !content_.is_right(engine.stream, sent.access, engine.sent - 1, sim::data_of(payload))
                            ? "has wrong data"
                            : nullptr;
  if (problem != nullptr) {
    throw sim::RunError(fmt::format("{}: {} {} of port {}, at {:#x}, {}", scope_.path(),
                                    engine.stream.is_write ? "write" : "read", sent.access, engine.stream.port,
                                    payload.get_address(), problem));
  }
  ++engine.answered;
  if (plan_.measures_latency) {
    latencies_.push_back(scope_.now() - sent.at);
  }
  payload.release();
}

void CardBenchmark::run() {
  while (responses_.ready()) {
    take_response(*responses_.pop());
  }
  if (rows_.empty() &&
      (term_.is_over(scope_.now()) || std::ranges::count(engines_, plan_.iterations, &Engine::answered) > 0)) {
    plan_.measures_latency ? add_latency_row() : add_bandwidth_rows();
  }
  for (Engine& engine : engines_) {
    while (rows_.empty() && engine.sent < std::min(plan_.iterations, engine.answered + plan_.depth)) {
      send(engine);
    }
  }
  if (payloads_.in_use() == 0) {
    scope_.calendar().notify(ended_, scope_.now());
  }
}

report::Bottleneck CardBenchmark::find_limit() const {
  const sim::Params& memory = plan_.memory.dram.params;
  const sim::Remedies of_latency = {memory.lower("latency_cycles"), memory.change("mapping")};
  report::Bottleneck limit =
      analysis::find_bottleneck_in({scope_.statistics(), before_, scope_.now() - began_}, scope_.path())
          .or_else(plan_.measures_latency ? of_latency
                                          : sim::Remedies{sim::Lever::messages, sim::Lever::send_depth,
                                                          memory.raise("outstanding"), of_latency});
  // A channel that no port reaches would not help.
  std::ranges::replace_if(
      limit.remedies, [&](const sim::Remedy& remedy) { return remedy.name == memory.key("channels"); },
      sim::change("--ports").front());
  return limit;
}

void CardBenchmark::add_latency_row() {
  std::ranges::sort(latencies_);
  report::Row row{.size_B = plan_.size_B,
                  .iterations = latencies_.size(),
                  .times = report::Times::of(latencies_, 1),
                  .bottleneck = find_limit()};
  const auto in_cycles = [&](sim::Time time) {
    // The distance between two edges may be a femtosecond more than that many cycles.
    return static_cast<double>(sim::Clock(plan_.memory.dram.clock).cycle_at(time - sim::kInstant).count);
  };
  const std::size_t count = latencies_.size();
  row.ratios = {{"t_typical_cycles", (in_cycles(latencies_[(count - 1) / 2]) + in_cycles(latencies_[count / 2])) / 2}};
  // An engine's access is DMA from first to last.
  constexpr auto kStage = static_cast<std::size_t>(sim::Stage::dma);
  report::Stages& stages = row.stages.emplace();
  stages.mean_ns[kStage] = 1000 * row.times->mean_us;
  stages.slowest_ns[kStage] =
      1000 * report::Times::of(std::span(latencies_).last(sim::divide_up<std::size_t>(count, 100)), 1).mean_us;
  rows_.push_back(std::move(row));
}

void CardBenchmark::add_bandwidth_rows() {
  std::uint64_t total = 0;
  for (const Engine& engine : engines_) {
    total += engine.answered;
  }
  const auto add_row = [&](std::string name, std::uint64_t accesses) {
    report::Row row{.name = std::move(name), .size_B = plan_.size_B, .iterations = accesses};
    // What limits the run need not touch each port.
    row.bottleneck = rows_.empty() ? find_limit() : report::Bottleneck{};
    row.rates.emplace().add(accesses, accesses * plan_.size_B, scope_.now() - began_);
    row.ratios = {{"bw_avg_GBps", row.rates->bandwidth_Gbps / 8}};
    if (engines_.size() > 1) {
      row.ratios.emplace_back("share", static_cast<double>(accesses) / static_cast<double>(total));
    }
    rows_.push_back(std::move(row));
  };
  add_row(engines_.size() > 1 ? "all" : "", total);
  for (std::size_t i = 0; engines_.size() > 1 && i < engines_.size(); ++i) {
    const CardStream& stream = engines_[i].stream;
    const char* direction = engines_.size() == sockets_.size() ? "" : stream.is_write ? ".write" : ".read";
    add_row(fmt::format("port{}{}", stream.port, direction), engines_[i].answered);
  }
}

}  // namespace nicsim::card
