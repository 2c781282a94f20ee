#include "models/slot/slot.h"

#include <algorithm>

#include "config/catalogue.h"

namespace nicsim::slot {
namespace {

constexpr std::uint32_t kMostCycles = 100'000;

void keep_first_error(Outcome& outcome, Status status) { outcome.status = first_error(outcome.status, status); }

}  // namespace

std::string_view describe(Status status) {
  constexpr auto kTexts = std::to_array<std::string_view>({"success", "an address lies outside the caller's memory",
                                                           "the output is longer than its buffer",
                                                           "the kernel refused the arguments", "the kernel gave up"});
  const auto index = static_cast<std::size_t>(status);
  return index < kTexts.size() ? kTexts.at(index) : "an error of the kernel's own";
}

std::string slots_with_network() {
  const auto& givers = sim::Catalogue<NetworkGiver>::all();
  return givers.empty() ? "one of a system that gives it one" : fmt::format("one of {}'s", givers.front().system);
}

bool step_of(Kernel& kernel, Ports& ports, std::string_view place) {
  try {
    return kernel.step(ports);
  } catch (const sim::RunError&) {
    throw;
  } catch (const std::exception& error) {
    throw sim::RunError(fmt::format("{}: the kernel threw an exception: {}", place, error.what()));
  }
}

Slot::Slot(const sim::Scope& scope, const Config& config, ports::DmaPort& port, const Guard& guard)
    : sends(sim::Clock(config.clock), config.fifo_depth),
      send_data(sim::Clock(config.clock), config.fifo_depth),
      scope_(scope),
      clock_(config.clock),
      most_calls_(config.calls),
      fifo_depth_(config.fifo_depth),
      source_(scope.part("input"), config, port, guard),
      destination_(scope.part("output"), config, port, guard,
                   [this](Status status, std::uint32_t written_B) { on_output_done(status, written_B); }),
      reader_(scope.part("dma"), config, port, guard),
      writer_(scope.part("dma"), config, port, guard, [this](Status status, std::uint32_t) { on_write_done(status); }),
      busy_(scope.rate("kernel", config.params.raise("clock"))) {
  scope.on_stall([this](sim::Simulation::Lines& lines) { describe_waits(lines); });
}

void Slot::load(KernelMaker make) {
  const sim::Time now = scope_.now();
  make_ = std::move(make);
  kernel_.reset();
  kernel_ = make_ ? make_() : nullptr;
  traits_ = kernel_ ? kernel_->traits() : Traits{};
  if (std::min(traits_.latency_cycles, traits_.interval_cycles) < 1 ||
      std::max(traits_.latency_cycles, traits_.interval_cycles) > kMostCycles) {
    throw sim::InputError(fmt::format("{}: the kernel states a latency of {} and an interval of {}; give each 1..{}",
                                      scope_.path(), traits_.latency_cycles, traits_.interval_cycles, kMostCycles));
  }
  stepping_.latency = {traits_.is_self_timed ? 1 : traits_.latency_cycles};
  reader_.transfers.capacity = writer_.transfers.capacity = writer_.data.capacity = destination_.data.capacity =
      sends.capacity = send_data.capacity =
          fifo_depth_ + sim::divide_up(traits_.latency_cycles, traits_.interval_cycles);
  source_.reset();
  reader_.reset();
  destination_.reset();
  writer_.reset();
  calls_.clear(now);
  returns_.clear(now);
  sends.clear(now);
  send_data.clear(now);
  jobs_.clear();
  failed_writes_.clear();
  counts_ = {};
  registers_ = {};
  last_use_at_ = now;
  clocker_.wake_at(clock_.edge_after(now, {1}));
  callers_.wake_at(clock_.edge_after(now, {1}));
}

bool Slot::accepts(sim::Process& caller, const Job& job) {
  // The output of a job with no destination may still wait for its reader.
  if (Fifo<Beat>& beats = output(); jobs_.empty() && job.destination && !beats.has_room(caller, beats.capacity)) {
    return false;
  }
  const auto ways_of = [](const Job& its) { return std::pair(its.source.has_value(), its.destination.has_value()); };
  if (kernel_ && (jobs_.empty() || (jobs_.size() < most_calls_ &&
                                    (!traits_.has_streams || ways_of(job) == ways_of(jobs_.back().job))))) {
    return true;
  }
  callers_.add(caller);
  return false;
}

void Slot::submit(Job job) {
  const sim::Time now = scope_.now();
  calls_.write(now, job.call);
  if (traits_.has_streams && job.source) {
    source_.transfers.write(now, *job.source);
  }
  const bool awaits_output = traits_.has_streams && job.destination;
  if (awaits_output) {
    destination_.transfers.write(now, *job.destination);
  }
  jobs_.push({std::move(job), {}, awaits_output});
  submitted_at_ = now;
  ++calls_made_;
}

bool Slot::is_at_rest() const {
  const sim::Time moved_at =
      std::max({submitted_at_, clock_.edge_after(next_step_at_, stepping_.latency), source_.moved_at(),
                destination_.moved_at(), reader_.moved_at(), writer_.moved_at()});
  return scope_.now() - moved_at > clock_.time_of(kHandOverCycles);
}

void Slot::write_register(std::size_t index, std::uint64_t value) {
  registers_.at(index) = value;
  clocker_.wake_at(clock_.edge_after(scope_.now(), {1}));
}

Slot::Running& Slot::job_at(std::uint64_t number, std::string_view port) {
  if (number - counts_.finished >= jobs_.size()) {
    stepping_.refuse(port, "outside a call");
  }
  return jobs_[number - counts_.finished];
}

void Slot::on_input(const Beat& beat) {
  keep_first_error(job_at(counts_.inputs, "input").outcome, beat.has_failed ? Status::out_of_reach : Status::ok);
  counts_.inputs += beat.is_last ? 1 : 0;
}

void Slot::on_output_done(Status status, std::uint32_t written_B) {
  Running& running = *std::ranges::find_if(jobs_, &Running::awaits_output);
  running.awaits_output = false;
  running.outcome.output_B = written_B;
  keep_first_error(running.outcome, status);
  finisher_.wake();
}

void Slot::on_write_done(Status status) {
  if (status != Status::ok) {
    failed_writes_.push({counts_.writes, status});
  }
  ++counts_.writes;
  finisher_.wake();
}

void Slot::step() {
  if (!kernel_ || !clocker_.reached(next_step_at_)) {
    return;
  }
  const sim::Time now = scope_.now();
  ++stepping_.step;
  stepping_.has_used_port = false;
  if (!step_of(*kernel_, ports_, scope_.path()) && !stepping_.has_used_port) {
    last_use_at_ = sim::kNever;
    return;
  }
  last_use_at_ = stepping_.has_used_port ? now : std::min(last_use_at_, now);
  if (now - last_use_at_ > clock_.time_of(kMostCyclesAlone)) {
    stepping_.refuse("step", fmt::format("to ask for {} cycles in which it used no port", kMostCyclesAlone.count));
  }
  if (!has_network && sends.size() > 0) {
    stepping_.refuse("sends", "in a slot that has no network; put it in " + slots_with_network());
  }
  if (returns_.written() > counts_.returns) {
    if (traits_.has_streams && counts_.inputs <= counts_.returns) {
      stepping_.refuse("returns", "before it had read the last beat of that call's input");
    }
    Running& running = job_at(counts_.returns++, "returns");
    running.writes_before = writer_.transfers.written();
    running.returned_at = clock_.edge_after(now, stepping_.latency);
    finisher_.wake_at(running.returned_at);
  }
  ++steps_;
  next_step_at_ = clock_.edge_after(now, {traits_.interval_cycles});
  busy_.time += next_step_at_ - now;
  clocker_.wake_at(next_step_at_);
}

void Slot::finish_jobs() {
  while (!jobs_.empty() && jobs_.front().writes_before && finisher_.reached(jobs_.front().returned_at) &&
         !jobs_.front().awaits_output && *jobs_.front().writes_before <= counts_.writes) {
    Running done = jobs_.pop();
    ++counts_.finished;
    const Return returned = returns_.read(scope_.now());
    done.outcome.value = returned.value;
    for (; !failed_writes_.empty() && failed_writes_.front().first < *done.writes_before; failed_writes_.drop_front()) {
      keep_first_error(done.outcome, failed_writes_.front().second);
    }
    keep_first_error(done.outcome, returned.status);
    calls_failed_ += done.outcome.status == Status::ok ? 0 : 1;
    callers_.wake_at(clock_.edge_after(scope_.now(), {1}));
    if (done.job.on_done) {
      done.job.on_done(done.outcome);
    }
  }
}

void Slot::describe_waits(sim::Simulation::Lines& lines) const {
  if (jobs_.empty()) {
    return;
  }
  const Running& first = jobs_.front();
  lines.push_back(fmt::format("call {} waits for {}", counts_.finished,
                              !first.writes_before  ? "the kernel to return"
                              : first.awaits_output ? "the last beat of the kernel's output"
                                                    : "the last beat of a write"));
}

}  // namespace nicsim::slot
