#pragma once

#include "models/slot/movers.h"
#include "models/slot/pins.h"

namespace nicsim::slot {

struct Outcome {
  Status status = Status::ok;
  std::uint64_t value = 0;
  /// The bytes that went to the job's destination.
  std::uint32_t output_B = 0;
};

/// A call, and where its streams come from and go. Without a source, whoever submits it writes its stream to
/// `Slot::input`, and without a destination reads one from `Slot::output`. A kernel that has no streams ignores both.
struct Job {
  Call call;
  std::optional<Transfer> source{};
  std::optional<Transfer> destination{};
  /// Called at an edge of the slot's clock.
  std::function<void(const Outcome&)> on_done{};
};

/// Clocks a kernel, and joins its ports to memory and to whoever calls it.
class Slot {
 public:
  /// Construct `port` before the slot, so that its process runs first.
  Slot(const sim::Scope& scope, const Config& config, ports::DmaPort& port, const Guard& guard);

  /// Drops all that is under way, with no word to its callers. An empty maker leaves the slot empty.
  void load(KernelMaker make);
  void reset() { load(KernelMaker(make_)); }

  [[nodiscard]] const Traits& traits() const { return traits_; }
  [[nodiscard]] bool is_idle() const { return jobs_.empty(); }
  /// Nothing in it will move unless something comes from outside: no DMA is under way, and its pipeline has run dry.
  [[nodiscard]] bool is_at_rest() const;
  [[nodiscard]] std::uint32_t most_calls() const { return most_calls_; }
  [[nodiscard]] const sim::Clock& clock() const { return clock_; }

  /// If false, `caller` is woken when a job ends. A job whose streams go other ways waits for all earlier jobs.
  bool accepts(sim::Process& caller, const Job& job);
  void submit(Job job);

  Fifo<Beat>& input() { return source_.data; }
  Fifo<Beat>& output() { return destination_.data; }
  /// Whoever reads these two FIFOs sets `has_network`. Otherwise a kernel that sends fails the run.
  Fifo<Send> sends;
  Fifo<Beat> send_data;
  bool has_network = false;

  [[nodiscard]] std::uint64_t read_register(std::size_t index) const { return registers_.at(index); }
  void write_register(std::size_t index, std::uint64_t value);

 private:
  struct Running {
    Job job;
    Outcome outcome{};
    bool awaits_output = false;
    /// Once the call has returned, the number of writes that the kernel had made by then.
    std::optional<std::uint64_t> writes_before{};
    sim::Time returned_at{};
  };

  Running& job_at(std::uint64_t number, std::string_view port);
  void on_input(const Beat& beat);
  void on_output_done(Status status, std::uint32_t written_B);
  void on_write_done(Status status);
  void step();
  void finish_jobs();
  void describe_waits(sim::Simulation::Lines& lines) const;

  sim::Scope scope_;
  sim::Clock clock_;
  std::uint32_t most_calls_;
  std::uint32_t fifo_depth_;
  KernelMaker make_;
  std::unique_ptr<Kernel> kernel_;
  Traits traits_;
  std::array<std::uint64_t, kControlRegisters> registers_{};

  Fifo<Call> calls_{clock_, most_calls_};
  Fifo<Return> returns_{clock_, most_calls_};
  Reader source_;
  Writer destination_;
  Reader reader_;
  Writer writer_;

  sim::Ring<Running> jobs_;
  /// Each counts jobs, or writes, since the kernel was loaded.
  struct Counts {
    std::uint64_t finished = 0, inputs = 0, returns = 0, writes = 0;
  } counts_;
  /// The numbers of the writes that have failed, and why.
  sim::Ring<std::pair<std::uint64_t, Status>> failed_writes_;
  Waiters callers_;

  sim::Time next_step_at_{};
  sim::Time last_use_at_{};
  sim::Time submitted_at_{};
  sim::Process clocker_{scope_.calendar(), [this] { step(); }};
  sim::Process finisher_{scope_.calendar(), [this] { finish_jobs(); }};
  Stepping stepping_{clocker_, scope_.path()};
  InputPin<Call> calls_pin_{"calls", stepping_, calls_};
  OutputPin<Return> returns_pin_{"returns", stepping_, returns_};
  InputPin<Beat> input_pin_{"input", stepping_, source_.data, [this](const Beat& beat) { on_input(beat); }};
  OutputPin<Beat> output_pin_{"output", stepping_, destination_.data};
  OutputPin<Transfer> reads_pin_{"reads", stepping_, reader_.transfers};
  InputPin<Beat> read_data_pin_{"read_data", stepping_, reader_.data};
  OutputPin<Transfer> writes_pin_{"writes", stepping_, writer_.transfers};
  OutputPin<Beat> write_data_pin_{"write_data", stepping_, writer_.data};
  OutputPin<Send> sends_pin_{"sends", stepping_, sends};
  OutputPin<Beat> send_data_pin_{"send_data", stepping_, send_data};
  Ports ports_{calls_pin_,  returns_pin_,    input_pin_, output_pin_,    reads_pin_, read_data_pin_,
               writes_pin_, write_data_pin_, sends_pin_, send_data_pin_, registers_};

  sim::Resource& busy_;
  sim::Counter calls_made_ = scope_.counter("calls", "calls", "Calls of the kernel");
  sim::Counter calls_failed_ = scope_.counter("failed_calls", "calls", "Calls that ended in an error");
  sim::Counter steps_ = scope_.counter("steps", "steps", "Steps in which the kernel had work");
};

/// A kernel that asks for its clock this long, and uses no port, would keep the run going for ever.
inline constexpr sim::Cycles kMostCyclesAlone{10'000'000};

/// What one block of a slot has done sets the next one going within this time.
inline constexpr sim::Cycles kHandOverCycles{4};

/// Turns what the kernel throws into a RunError that names `place`.
bool step_of(Kernel& kernel, Ports& ports, std::string_view place);

/// A part of a system: its name, if it gives slots a network. A kernel that sends without one is pointed there.
struct NetworkGiver {
  std::string_view system;
};
/// Names the slots that have a network, as in "one of NAME's".
std::string slots_with_network();

/// Says what the status means, for a message.
std::string_view describe(Status status);

}  // namespace nicsim::slot
