#include "systems/centaur/workloads/workloads.h"

#include <fmt/format.h>

#include "analysis/limit_finder.h"
#include "systems/centaur/software/driver.h"

namespace nicsim::centaur {
namespace {

namespace shared = proto::centaur;
using shared::StreamEnd;

class CentaurWorkload final : public workloads::Workload {
 public:
  explicit CentaurWorkload(CentaurPlan plan) : plan_(std::move(plan)) {}

  [[nodiscard]] bool is_on(unsigned node) const override { return node == 0; }
  void set_up(software::Host& host) override { host_ = &host; }

  // The FPGA polls only while this runs, so the hardware is at rest when the nodes meet.
  void begin(software::Host& host, const Round& /*round*/, Threads& threads) override {
    threads.emplace_back([this, &host] {
      driver_.emplace(host.device.driver(), plan_.slots, plan_.join_interval);
      std::ranges::transform(plan_.plain, std::back_inserter(plain_), [](const auto& make) { return make(); });
      plan_.places.empty() ? run_together() : run_pipelines();
      driver_->close();
    });
  }

  void report(software::Host& /*host*/, std::vector<report::Row>& rows) override {
    rows.insert(rows.end(), rows_.begin(), rows_.end());
  }

 private:
  using Jobs = std::vector<shared::JobEntry>;

  /// Each has buffers of its own.
  Jobs make_jobs() {
    Jobs jobs(plan_.operators.size());
    const std::uint32_t room_B = slot::stream_room_B(plan_.size_B);
    for (shared::JobEntry& job : jobs) {
      job.source = {driver_->allocate(plan_.size_B), plan_.size_B};
      job.destination = {driver_->allocate(room_B), room_B};
      job.status_address = driver_->allocate(sizeof(shared::StatusLine));
    }
    return jobs;
  }

  std::vector<std::uint8_t> next_input() { return slot::stream_input(host_->machine.seed, inputs_++, plan_.size_B); }

  std::vector<shared::StatusLine> create_and_join(Jobs& jobs) {
    for (std::size_t index = 0; index < jobs.size(); ++index) {
      jobs[index].arguments = plan_.arguments.of(fthreads_++);
      driver_->create(plan_.operators[index], jobs[index]);
    }
    std::vector<shared::StatusLine> lines;
    for (const shared::JobEntry& job : jobs) {
      if (const shared::StatusLine& line = lines.emplace_back(driver_->join(job.status_address)); line.status != 0) {
        throw sim::RunError(fmt::format("the FThread in slot {} failed with {}", line.slot,
                                        slot::describe_stream_failure(line.status)));
      }
    }
    return lines;
  }

  /// Returns its output. That of an FThread that writes a pipe is checked at the pipeline's end.
  std::vector<std::uint8_t> check_fthread(const shared::JobEntry& job, const shared::StatusLine& line,
                                          proto::ConstBytes input) {
    slot::StreamOutput expected = plain_.at(line.slot)(job.arguments, input);
    slot::StreamOutput found{expected.bytes, line.value};
    if (job.destination.kind == StreamEnd::Kind::buffer) {
      found.bytes.resize(line.output_B);
      driver_->space.read(job.destination.address, found.bytes);
      driver_->space.clear(job.destination.address, job.destination.length_B);
    }
    if (found != expected) {
      throw sim::RunError(
          fmt::format("wrong data: slot {} gave other results than its operator as a plain function", line.slot));
    }
    return std::move(expected.bytes);
  }

  void measure(const std::string& name, const Jobs& jobs, const std::function<void()>& iterate) {
    const std::uint64_t messages = plan_.places.empty() ? jobs.size() : 1;
    const auto traffic = [this] {
      const software::RegisterWindow& registers = driver_->registers;
      return std::array{registers.read(shared::kDataRead), registers.read(shared::kDataWritten),
                        registers.read(shared::kControlLines)};
    };
    const std::array before = traffic();
    analysis::LimitFinder finder;
    finder.start(host_->machine.scope);
    std::vector<sim::Time> samples;
    while (samples.size() < plan_.iterations || host_->cpu.now() - finder.started_at() < plan_.duration ||
           term.waits_for_others(host_->cpu.now())) {
      const sim::Time start = host_->cpu.now();
      iterate();
      samples.push_back(host_->cpu.now() - start);
    }
    std::ranges::sort(samples);
    report::Row row{name, plan_.size_B, samples.size(), report::Rates{}, report::Times::of(samples, 1)};
    row.rates->add(messages * row.iterations, messages * row.iterations * plan_.size_B,
                   host_->cpu.now() - finder.started_at());
    finder.end(host_->machine.scope, host_->cpu.now());
    const bool ring_limits =
        plan_.size_B > plan_.ring_B && std::ranges::any_of(jobs, [](const shared::JobEntry& job) {
          return job.source.kind == StreamEnd::Kind::ring || job.destination.kind == StreamEnd::Kind::ring;
        });
    levers.drop_options();
    row.bottleneck = finder.result().or_else({sim::raise(ring_limits ? "--ring" : "--size"),
                                              sim::lower("nic.centaur.poll_cycles", "nic.centaur.join_interval")});
    const std::array after = traffic();
    const auto mean = [&](std::size_t index) {
      return static_cast<double>(after.at(index) - before.at(index)) / static_cast<double>(row.iterations);
    };
    row.ratios = {{"read_KiB", mean(0) / 1024}, {"written_KiB", mean(1) / 1024}, {"control_lines", mean(2)}};
    rows_.push_back(std::move(row));
  }

  void run_together() {
    Jobs jobs = make_jobs();
    measure("", jobs, [&] {
      std::vector<std::vector<std::uint8_t>> inputs;
      for (const shared::JobEntry& job : jobs) {
        driver_->space.write(job.source.address, inputs.emplace_back(next_input()));
      }
      const std::vector lines = create_and_join(jobs);
      for (std::size_t index = 0; index < jobs.size(); ++index) {
        check_fthread(jobs[index], lines[index], inputs[index]);
      }
    });
  }

  void run_pipeline(Jobs& jobs) {
    std::vector<std::uint8_t> bytes = next_input(), collected;
    std::vector<shared::StatusLine> lines;
    Threads threads = {[&] { lines = create_and_join(jobs); }};
    if (plan_.is_fed) {
      threads.emplace_back([&] { driver_->feed(jobs.front().source, bytes); });
    } else {
      driver_->space.write(jobs.front().source.address, bytes);
    }
    if (plan_.is_collected) {
      threads.emplace_back(
          [&] { collected = driver_->collect(jobs.back().destination, slot::stream_room_B(plan_.size_B)); });
    }
    host_->cpu.run_threads(threads);
    for (std::size_t stage = 0; stage < jobs.size(); ++stage) {
      bytes = check_fthread(jobs[stage], lines[stage], bytes);
      for (const StreamEnd& end : {jobs[stage].source, jobs[stage].destination}) {
        if (end.kind == StreamEnd::Kind::ring) {
          driver_->rewind(end);
        }
      }
    }
    if (plan_.is_collected && collected != bytes) {
      throw sim::RunError("wrong data: software got other bytes from the pipeline than its plain functions give");
    }
  }

  void run_pipelines() {
    Jobs by_memory = make_jobs();
    by_memory.front().source = plan_.is_fed ? driver_->make_ring(plan_.ring_B) : by_memory.front().source;
    by_memory.back().destination = plan_.is_collected ? driver_->make_ring(plan_.ring_B) : by_memory.back().destination;
    for (std::size_t stage = 0; stage < by_memory.size(); ++stage) {
      by_memory[stage].slot = plan_.places[stage];
      if (stage > 0) {
        by_memory[stage - 1].destination = by_memory[stage].source = driver_->make_ring(plan_.ring_B);
      }
    }
    Jobs on_chip = by_memory;
    bool has_fifo = false;
    for (std::size_t stage = 1; stage < on_chip.size(); ++stage) {
      if (on_chip[stage].slot == on_chip[stage - 1].slot + 1) {
        on_chip[stage - 1].destination = on_chip[stage].source = {.kind = StreamEnd::Kind::fifo};
        has_fifo = true;
      }
    }
    if (has_fifo) {
      measure("on_chip", on_chip, [&] { run_pipeline(on_chip); });
    }
    measure("through_memory", by_memory, [&] { run_pipeline(by_memory); });
  }

  CentaurPlan plan_;
  software::Host* host_ = nullptr;
  std::optional<software::CentaurDriver> driver_;
  /// By slot.
  std::vector<slot::PlainStream> plain_;
  std::uint64_t inputs_ = 0, fthreads_ = 0;
  std::vector<report::Row> rows_;
};

}  // namespace

std::unique_ptr<workloads::Workload> make_centaur_workload(CentaurPlan plan) {
  return std::make_unique<CentaurWorkload>(std::move(plan));
}

}  // namespace nicsim::centaur
