// The kernels that take a beat of eight tuples in each cycle.

#include <algorithm>
#include <deque>
#include <vector>

#include "systems/strom/formats/digests.h"
#include "systems/strom/formats/rpc.h"
#include "systems/strom/hardware/kernels.h"
#include "systems/strom/hardware/outlet.h"

namespace nicsim::strom {
namespace {

namespace rpc = proto::strom;
using slot::Status;

constexpr std::uint32_t kTuplesInBeat = slot::kBeat_B / rpc::kTuple_B;

/// Visits a beat's tuples while `result` has no error. A beat that ends inside a tuple is an error.
template <class Visitor>
void for_each_tuple(const slot::Beat& beat, slot::Return& result, const Visitor& visit) {
  result.status = beat.size_B % rpc::kTuple_B != 0 ? Status::bad_call : result.status;
  for (std::uint32_t index = 0; index < beat.size_B / rpc::kTuple_B && result.status == Status::ok; ++index) {
    visit(beat.word<std::uint64_t>(index));
  }
}

/// Returns the number of tuples that it kept.
class Filter final : public slot::StreamKernel {
 public:
  // The latency is that of comparators, and a network that closes the gaps.
  Filter() : StreamKernel(5) {}

  void begin(const slot::Arguments& arguments) override {
    call_ = std::bit_cast<rpc::FilterArguments>(arguments);
    result_ = {call_.comparison > rpc::Comparison::unequal ? Status::bad_call : Status::ok};
  }

  void process(slot::Beat& beat) override {
    std::uint32_t kept = 0;
    for_each_tuple(beat, result_, [&](std::uint64_t tuple) {
      if (rpc::holds(tuple, call_.comparison, call_.operand)) {
        beat.set_word(kept++, tuple);
      }
    });
    beat.size_B = kept * rpc::kTuple_B;
    result_.value += kept;
  }

  slot::Return end() override { return result_; }

 private:
  rpc::FilterArguments call_;
  slot::Return result_;
};

class Aggregate final : public slot::StreamKernel {
 public:
  // The latency is that of a tree of three levels, and the accumulator.
  Aggregate() : StreamKernel(4) {}

  void begin(const slot::Arguments& arguments) override {
    call_ = std::bit_cast<rpc::AggregateArguments>(arguments);
    result_ = {call_.aggregation > rpc::Aggregation::count ? Status::bad_call : Status::ok,
               call_.aggregation == rpc::Aggregation::minimum ? ~std::uint64_t{0} : 0};
  }

  void process(slot::Beat& beat) override {
    for_each_tuple(beat, result_, [&](std::uint64_t tuple) {
      const std::uint64_t so_far = result_.value;
      const std::array results = {so_far + tuple, std::min(so_far, tuple), std::max(so_far, tuple), so_far + 1};
      result_.value = results.at(static_cast<std::size_t>(call_.aggregation));
    });
    beat.size_B = call_.drops_tuples != 0 ? 0 : beat.size_B;
  }

  slot::Return end() override { return result_; }

 private:
  rpc::AggregateArguments call_;
  slot::Return result_;
};

/// The last call returns the estimate.
class HyperLogLog final : public slot::Kernel {
 public:
  // The latency is that of the two multiplications of the hash, and the update of a register.
  [[nodiscard]] slot::Traits traits() const override { return {.latency_cycles = 16, .has_streams = true}; }

  bool step(slot::Ports& ports) override {
    if (sweep_cycles_ > 0) {
      --sweep_cycles_;
      return true;
    }
    if (state_ == State::idle && ports.calls.ready()) {
      begin(ports.calls.read());
    }
    if (state_ == State::taking && sweep_cycles_ == 0 && ports.input.ready() && ports.output.ready()) {
      take(ports);
    }
    if (state_ == State::ending && sweep_cycles_ == 0) {
      ports.returns.write(result_);
      state_ = State::idle;
    }
    return false;
  }

 private:
  enum class State : std::uint8_t { idle, taking, ending };

  /// The cycles that it takes to clear the registers, or to add them up.
  static constexpr std::uint32_t kSweepCycles = rpc::Sketch::kRegisters / slot::kBeat_B;

  void begin(const slot::Call& call) {
    call_ = std::bit_cast<rpc::HyperLogLogArguments>(call.arguments);
    if ((call_.flags & rpc::kContinues) == 0) {
      sketch_ = {};
      owner_ = call.caller;
      sweep_cycles_ = kSweepCycles;
    }
    result_ = {owner_ == call.caller ? Status::ok : Status::bad_call};
    state_ = State::taking;
  }

  void take(slot::Ports& ports) {
    slot::Beat beat = ports.input.read();
    for_each_tuple(beat, result_, [&](std::uint64_t tuple) { sketch_.add(tuple); });
    beat.size_B = call_.drops_tuples != 0 ? 0 : beat.size_B;
    ports.output.write(beat);
    state_ = beat.is_last ? State::ending : state_;
    if (beat.is_last && (call_.flags & rpc::kHasMore) == 0 && result_.status == Status::ok) {
      result_.value = sketch_.estimate();
      sweep_cycles_ = kSweepCycles;
    }
  }

  State state_ = State::idle;
  rpc::HyperLogLogArguments call_;
  slot::Caller owner_;
  rpc::Sketch sketch_;
  slot::Return result_;
  std::uint32_t sweep_cycles_ = 0;
};

/// Each partition has a buffer. A full one is swapped for a spare, and leaves a beat a cycle while the input goes on.
/// A call returns the number of its tuples. The last call's output is the number in each partition, as 8 B each.
class Shuffle final : public slot::Kernel {
 public:
  // The latency is that of a crossbar to the banks of the buffers.
  [[nodiscard]] slot::Traits traits() const override { return {.latency_cycles = 8, .has_streams = true}; }

  bool step(slot::Ports& ports) override {
    drain(ports);
    if (state_ == State::idle && ports.calls.ready()) {
      begin(ports.calls.read());
    }
    const bool has_spares = leaving_.size() + kTuplesInBeat <= kSpareBuffers;
    if (state_ == State::taking && has_spares && ports.input.ready()) {
      take(ports.input.read());
    } else if (state_ == State::flushing && has_spares) {
      flush(next_++);
      state_ = next_ == partitions_.size() ? State::ending : state_;
      return true;
    } else if (state_ == State::ending && leaving_.empty() && ports.output.ready()) {
      give_sizes(ports);
    }
    return false;
  }

 private:
  enum class State : std::uint8_t { idle, taking, flushing, ending };

  struct Buffer {
    std::uint64_t address = 0;
    std::vector<std::uint64_t> tuples{};
  };
  struct Partition {
    Buffer buffer{};
    std::uint64_t tuples = 0;
  };

  /// 1024 partitions get 128 B each. Fewer get more, so that their WRITEs can fill a packet.
  static constexpr std::uint32_t kAllBuffers_B = 128U << rpc::kMostPartitionBits;
  static constexpr std::uint32_t kLongestBuffer_B = 4096;
  static constexpr std::uint32_t kSpareBuffers = 16;

  void begin(const slot::Call& call) {
    auto shuffle = std::bit_cast<rpc::ShuffleArguments>(call.arguments);
    const std::uint64_t flags = std::exchange(shuffle.flags, 0);
    is_last_call_ = (flags & rpc::kHasMore) == 0;
    state_ = State::taking;
    result_ = {};
    next_ = told_ = 0;
    if ((flags & rpc::kContinues) != 0) {
      const bool is_same = !partitions_.empty() && shuffle == shuffle_ && call.caller == outlet_.caller;
      result_.status = is_same ? Status::ok : Status::bad_call;
    } else if (shuffle.bits > rpc::kMostPartitionBits || shuffle.shift > 63 || (call.caller && shuffle.qp != 0)) {
      result_.status = Status::bad_call;
    } else {
      shuffle_ = shuffle;
      outlet_ = {{}, call.caller, key_of(shuffle.region_key)};
      if (shuffle.qp != 0) {
        outlet_.qp = proto::QpNumber{static_cast<std::uint32_t>(shuffle.qp)};
      }
      partitions_.assign(std::size_t{1} << shuffle.bits, {});
    }
  }

  void take(const slot::Beat& beat) {
    for_each_tuple(beat, result_, [&](std::uint64_t tuple) { place(tuple); });
    if (result_.status == Status::ok && beat.has_failed) {
      result_.status = Status::out_of_reach;
      partitions_.clear();
    }
    if (beat.is_last) {
      state_ = is_last_call_ && result_.status == Status::ok ? State::flushing : State::ending;
    }
  }

  void place(std::uint64_t tuple) {
    const std::size_t index = (tuple >> shuffle_.shift) % partitions_.size();
    Partition& partition = partitions_[index];
    const std::uint64_t offset_B = partition.tuples * rpc::kTuple_B;
    if (offset_B + rpc::kTuple_B > shuffle_.partition_B) {
      result_.status = Status::no_room;
      partitions_.clear();
      return;
    }
    if (partition.buffer.tuples.empty()) {
      partition.buffer.address = shuffle_.first_partition + (index * shuffle_.partition_B) + offset_B;
    }
    partition.buffer.tuples.push_back(tuple);
    ++partition.tuples;
    ++result_.value;
    if (partition.buffer.tuples.size() * rpc::kTuple_B == std::min(kLongestBuffer_B, kAllBuffers_B >> shuffle_.bits)) {
      flush(index);
    }
  }

  void flush(std::size_t index) {
    if (Buffer& buffer = partitions_[index].buffer; !buffer.tuples.empty()) {
      leaving_.push_back(std::exchange(buffer, {}));
    }
  }

  void drain(slot::Ports& ports) {
    if (leaving_.empty() || !outlet_.ready(ports)) {
      return;
    }
    const Buffer& buffer = leaving_.front();
    slot::Beat beat;
    for (; beat.size_B < slot::kBeat_B && drained_ < buffer.tuples.size(); beat.size_B += rpc::kTuple_B) {
      beat.set_word(beat.size_B / rpc::kTuple_B, buffer.tuples[drained_++]);
    }
    beat.is_last = drained_ == buffer.tuples.size();
    outlet_.write(ports, buffer.address, buffer.tuples.size() * rpc::kTuple_B, beat);
    if (beat.is_last) {
      leaving_.pop_front();
      drained_ = 0;
    }
  }

  /// Outputs the sizes of the partitions that this call has flushed.
  void give_sizes(slot::Ports& ports) {
    slot::Beat beat;
    for (; beat.size_B < slot::kBeat_B && told_ < next_; beat.size_B += rpc::kTuple_B) {
      beat.set_word(beat.size_B / rpc::kTuple_B, partitions_[told_++].tuples);
    }
    beat.is_last = told_ == next_;
    ports.output.write(beat);
    if (beat.is_last) {
      ports.returns.write(result_);
      partitions_.resize(next_ > 0 ? 0 : partitions_.size());
      state_ = State::idle;
    }
  }

  State state_ = State::idle;
  rpc::ShuffleArguments shuffle_;
  Outlet outlet_;
  /// There are no partitions between two shuffles.
  std::vector<Partition> partitions_;
  std::deque<Buffer> leaving_;
  /// How many tuples of the first leaving buffer have been written.
  std::size_t drained_ = 0;
  bool is_last_call_ = false;
  /// The next partition to flush, and the next whose size is to be given.
  std::size_t next_ = 0;
  std::size_t told_ = 0;
  slot::Return result_;
};

}  // namespace

std::vector<slot::ShippedKernel> stream_kernels() {
  return {slot::shipped<Shuffle>("shuffle"), slot::shipped<Filter>("filter"), slot::shipped<Aggregate>("aggregate"),
          slot::shipped<HyperLogLog>("hyperloglog")};
}

}  // namespace nicsim::strom
