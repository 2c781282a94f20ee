#include "models/host/processor.h"

#include <fmt/format.h>

#include <utility>

#include "proto/device/descriptors.h"

namespace nicsim::host {
namespace {

using sim::Time;

constexpr int kStack_B = 1 << 20;

/// Holds a value in a variable until the end of a scope.
template <class T>
class Showing {
 public:
  Showing(T& variable, T value) : variable_(variable), before_(std::exchange(variable, value)) {}
  Showing(const Showing&) = delete;
  Showing& operator=(const Showing&) = delete;
  ~Showing() { variable_ = before_; }

 private:
  T& variable_;
  T before_;
};

}  // namespace

Processor::Processor(const sc_core::sc_module_name& name, const sim::Scope& scope, const Config& config,
                     sim::Storage& memory)
    : sc_module(name),
      mmio("mmio", scope.calendar(), [this](sim::Payload& payload, Time at) { on_response(payload, at); }),
      interrupts(
          "interrupts", scope.calendar(), [this](sim::Payload& payload, Time at) { on_interrupt(payload, at); },
          [](sim::Payload& /*payload*/) { return 0U; }),
      scope_(scope),
      config_(config),
      memory_(memory) {
  SC_THREAD(run);
  set_stack_size(kStack_B);
  scope.on_failure([this](sim::Simulation::Lines& lines) {
    if (blocked_since_ != sim::kNever) {
      lines.push_back(
          fmt::format("the program has waited since {:.3f} us for {}", sim::to_ns(blocked_since_) / 1000, awaited_));
    }
  });
}

void Processor::run() {
  try {
    program_();
    finished_at_ = now();
  } catch (const sim::RunError& error) {
    scope_.calendar().fail(std::make_exception_ptr(sim::RunError(fmt::format("{}: {}", scope_.path(), error.what()))));
  } catch (...) {
    scope_.calendar().fail(std::current_exception());
  }
}

void Processor::sleep_until(Time time) {
  if (time > now()) {
    wait(sim::delay_until(time));
  }
}

void Processor::sleep(Time duration) {
  if (duration > sim::kLongestRun - now()) {
    throw sim::RunError("the run would pass the limit of one simulated hour");
  }
  sleep_until(now() + duration);
}

void Processor::work(Time duration, sim::Activity activity) {
  busy_.time += duration;
  scope_.spans().add(activity, now(), now() + duration);
  sleep(duration);
}

void Processor::wait_for(sc_core::sc_event& event, std::string_view what) {
  const Showing since(blocked_since_, std::min(blocked_since_, now()));
  awaited_ = what;
  wait(event);
}

void Processor::write_register(sim::BusAddress address, std::uint64_t value, std::uint32_t size_B, bool is_traced) {
  const Time wanted = now();
  while (write_buffers_.available_at(1, wanted) == sim::kNever) {
    const Showing lacking(lacks_write_buffer_, true);
    wait_for(responded_, "a register write to leave");
  }
  sleep_until(write_buffers_.available_at(1, wanted));
  write_buffers_.take(1, now(), wanted);

  auto& access = accesses_.take(tlm::TLM_WRITE_COMMAND, address.value, {});
  proto::store(value, access.context);
  sim::prepare(access, tlm::TLM_WRITE_COMMAND, address.value, std::span(access.context).first(size_B));
  access.deferral.trace.span = is_traced ? scope_.spans().open(sim::Activity::doorbell, wanted) : sim::SpanId::none;
  mmio.send(access, now() + config_.mmio_time);
}

std::uint64_t Processor::read_register(sim::BusAddress address, std::uint32_t size_B) {
  Word word{};
  auto& access = accesses_.take(tlm::TLM_READ_COMMAND, address.value, std::span(word).first(size_B));
  mmio.send(access, now() + config_.mmio_time);
  wait_for(responded_, "a register read");
  // A read that fails on PCIe gives all ones.
  const std::uint64_t value = access.is_response_ok() ? proto::load<std::uint64_t>(word) : ~0ULL >> (64 - 8 * size_B);
  access.release();
  return value;
}

void Processor::on_response(sim::Payload& payload, Time at) {
  const Time back = at + config_.mmio_time;
  if (payload.is_read() || lacks_write_buffer_) {
    scope_.calendar().notify(responded_, back);
  }
  if (payload.is_write()) {
    write_buffers_.give(1, back);
    payload.release();
  }
}

// With shortcuts the program sleeps until the memory changes, and wakes at the poll it would have reached.
// It must also sleep once nothing else is left to run, or a stall would never end.
void Processor::poll_until(sim::AddressRange watched, const std::function<bool()>& is_ready, std::string_view what) {
  const Time period = config_.costs.poll;
  const Showing since(blocked_since_, now());
  awaited_ = what;
  sleep_until(now() + period);
  while (!is_ready()) {
    const Time last_poll = now();
    if (scope_.calendar().shortcuts() || scope_.calendar().idle()) {
      memory_.watch(watched, memory_changed_);
      wait(memory_changed_);
      memory_.unwatch();
    }
    sleep_until(last_poll +
                period * std::max<std::int64_t>(1, sim::divide_up((now() - last_poll).count(), period.count())));
  }
  busy_.time += period;
  scope_.spans().add(sim::Activity::completion, now() - period, now());
}

void Processor::on_interrupt(sim::Payload& payload, Time at) {
  interrupts_due_.push(at + config_.interrupt_time);
  scope_.calendar().notify(interrupted_, interrupts_due_.back());
  payload.set_response_status(tlm::TLM_OK_RESPONSE);
  interrupts.respond(payload, at);
}

void Processor::wait_for_interrupt(std::string_view what) {
  while (interrupts_due_.empty()) {
    wait_for(interrupted_, what);
  }
  sleep_until(interrupts_due_.front());
  while (!interrupts_due_.empty() && interrupts_due_.front() <= now()) {
    interrupts_due_.pop();
  }
}

}  // namespace nicsim::host
