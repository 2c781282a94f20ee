#include "models/slot/untimed.h"

#include <algorithm>
#include <span>

#include "sim/fail_if.h"

namespace nicsim::slot {
namespace {

/// Both ends of a FIFO. In each step it notes its uses.
template <class T>
class PlainFifo final : public Input<T>, public Output<T> {
 public:
  explicit PlainFifo(std::uint64_t& uses) : uses_(uses) {}

  sim::Ring<T> items;

  bool ready() override { return !items.empty(); }
  const T& peek() override {
    sim::fail_if(items.empty(), "the kernel read a port when it was not ready; ask ready() first");
    return items.front();
  }
  T read() override {
    peek();
    ++uses_;
    return items.pop();
  }
  bool has_room(std::uint32_t /*count*/) override { return true; }
  void write(const T& item) override {
    ++uses_;
    items.push(item);
  }

 private:
  std::uint64_t& uses_;
};

std::optional<std::span<std::uint8_t>> reach(PlainMemory& memory, const Transfer& transfer) {
  if (transfer.length_B == 0) {
    return std::span<std::uint8_t>{};
  }
  const sim::AddressRange range{memory.address.value, memory.bytes.size()};
  if (transfer.key != memory.key || !range.contains(transfer.address.value, transfer.length_B)) {
    return std::nullopt;
  }
  return std::span(memory.bytes).subspan(transfer.address - memory.address, transfer.length_B);
}

/// A Reader or a Writer that takes no time.
struct PlainMover {
  PlainMover(PlainMemory& its_memory, std::uint64_t& uses) : memory(its_memory), transfers(uses), data(uses) {}

  void read_a_beat() {
    if (transfers.items.empty() || !data.items.empty()) {
      return;
    }
    const std::optional bytes = reach(memory, transfers.items.front());
    Beat& beat = data.items.push({.is_last = true, .has_failed = !bytes});
    if (bytes) {
      beat.size_B = std::min(kBeat_B, static_cast<std::uint32_t>(bytes->size()) - done_B);
      std::ranges::copy(bytes->subspan(done_B, beat.size_B), beat.bytes.begin());
      beat.is_last = (done_B += beat.size_B) == bytes->size();
    }
    end_at(beat);
  }

  void write_all() {
    while (!transfers.items.empty() && !data.items.empty()) {
      const Beat beat = data.items.pop();
      const std::optional bytes = reach(memory, transfers.items.front());
      if (!bytes || beat.size_B > std::min<std::size_t>(kBeat_B, bytes->size() - done_B)) {
        status = bytes ? Status::no_room : Status::out_of_reach;
      } else if (status == Status::ok) {
        std::ranges::copy(std::span(beat.bytes).first(beat.size_B), bytes->subspan(done_B).begin());
        total_B += beat.size_B;
        done_B += beat.size_B;
      }
      end_at(beat);
    }
  }

  void end_at(const Beat& beat) {
    if (beat.is_last) {
      transfers.items.drop_front();
      done_B = 0;
    }
  }

  PlainMemory& memory;
  PlainFifo<Transfer> transfers;
  PlainFifo<Beat> data;
  std::uint32_t done_B = 0;
  std::uint32_t total_B = 0;
  Status status = Status::ok;
};

}  // namespace

Outcome run_untimed(Kernel& kernel, const Job& job, PlainMemory& memory,
                    std::array<std::uint64_t, kControlRegisters>& registers) {
  std::uint64_t uses = 0;
  PlainFifo<Call> calls(uses);
  PlainFifo<Return> returns(uses);
  PlainFifo<Send> sends(uses);
  PlainFifo<Beat> send_data(uses);
  PlainMover source(memory, uses), destination(memory, uses), reader(memory, uses), writer(memory, uses);
  Ports ports{calls,       returns, source.data, destination.data, reader.transfers, reader.data, writer.transfers,
              writer.data, sends,   send_data,   registers};
  calls.items.push(job.call);
  if (kernel.traits().has_streams) {
    source.transfers.items.push(job.source.value_or(Transfer{}));
    destination.transfers.items.push(job.destination.value_or(Transfer{}));
  }
  for (std::int64_t steps_alone = 0;
       returns.items.empty() || !destination.transfers.items.empty() || !writer.transfers.items.empty();) {
    source.read_a_beat();
    reader.read_a_beat();
    uses = 0;
    const bool has_work = step_of(kernel, ports, "the host");
    steps_alone = uses > 0 ? 0 : steps_alone + 1;
    sim::fail_if(!sends.items.empty(), "the kernel sends, and on the host it has no network");
    sim::fail_if((uses == 0 && !has_work) || steps_alone > kMostCyclesAlone.count,
                 "as a plain function, the kernel does not end its call");
    destination.write_all();
    writer.write_all();
  }
  const auto [status, value] = returns.items.front();
  return {first_error(first_error(destination.status, writer.status), status), value, destination.total_B};
}

}  // namespace nicsim::slot
