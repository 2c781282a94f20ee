#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <functional>
#include <memory>
#include <optional>

#include "proto/device/slot_call.h"
#include "proto/wire/ids.h"
#include "sim/address.h"

// What a kernel sees of its slot. This needs no library, so a kernel builds by itself.

namespace nicsim::slot {

inline constexpr std::uint32_t kBeat_B = 64;
inline constexpr std::size_t kControlRegisters = 16;

/// What a stream carries in one cycle. Any beat may be short, or empty.
struct Beat {
  std::array<std::uint8_t, kBeat_B> bytes{};
  std::uint32_t size_B = 0;
  bool is_last = false;
  /// The rest could not be read. Such a beat is empty, and the last.
  bool has_failed = false;

  /// The beat as an array of little-endian words.
  template <class Word>
  [[nodiscard]] Word word(std::size_t index) const {
    Word value{};
    std::memcpy(&value, &bytes.at(index * sizeof value), sizeof value);
    return value;
  }
  template <class Word>
  void set_word(std::size_t index, Word value) {
    std::memcpy(&bytes.at(index * sizeof value), &value, sizeof value);
  }
};

/// The QP that a call came by. The host's calls have none.
using Caller = std::optional<proto::QpNumber>;

struct Call {
  Caller caller{};
  Arguments arguments{};
};

struct Return {
  Status status = Status::ok;
  std::uint64_t value = 0;
};

/// Memory that is read or written, with the rights that `caller` has under `key`. A write ends at its last beat, and
/// may be shorter than `length_B`.
struct Transfer {
  Caller caller{};
  sim::VirtualAddress address{};
  std::uint32_t length_B = 0;
  proto::Key key{};
};

/// An RDMA WRITE of `length_B` from `send_data` to the peer of `qp`.
struct Send {
  proto::QpNumber qp{};
  sim::VirtualAddress address{};
  std::uint32_t length_B = 0;
  proto::Key key{};
};

/// A step may read each input once.
template <class T>
class Input {
 public:
  virtual ~Input() = default;
  virtual bool ready() = 0;
  virtual const T& peek() = 0;
  virtual T read() = 0;
};

/// A step may write each output once.
template <class T>
class Output {
 public:
  virtual ~Output() = default;
  /// Whether it takes this many more, with those that are still in the kernel's pipeline counted.
  virtual bool has_room(std::uint32_t count) = 0;
  bool ready() { return has_room(1); }
  virtual void write(const T& item) = 0;
};

struct Ports {
  /// Each call gets one return, in order. That takes effect after the kernel's earlier writes.
  Input<Call>& calls;
  Output<Return>& returns;
  /// With `Traits::has_streams`, each call brings one stream and gives one. The caller says from and to where.
  Input<Beat>& input;
  Output<Beat>& output;
  /// The data of reads comes in their order, in whole beats but for the last. A read may pass an earlier write.
  Output<Transfer>& reads;
  Input<Beat>& read_data;
  Output<Transfer>& writes;
  Output<Beat>& write_data;
  Output<Send>& sends;
  Output<Beat>& send_data;
  /// The host can read and write these at any time.
  std::array<std::uint64_t, kControlRegisters>& registers;
};

struct Traits {
  /// The cycles from a step until what it has written arrives.
  std::uint32_t latency_cycles = 1;
  /// The cycles from one step to the next.
  std::uint32_t interval_cycles = 1;
  bool has_streams = false;
  /// It holds its results for their latency itself, as RTL does, and the slot adds only the last cycle.
  bool is_self_timed = false;
};

class Kernel {
 public:
  virtual ~Kernel() = default;

  [[nodiscard]] virtual Traits traits() const = 0;
  /// One iteration. After one that has used no port, and has returned false, the slot's clock stops until a port that
  /// was not ready is, or the host writes a register.
  virtual bool step(Ports& ports) = 0;
};

/// A kernel that turns each beat of its input into one of its output.
class StreamKernel : public Kernel {
 public:
  explicit StreamKernel(std::uint32_t latency_cycles, std::uint32_t interval_cycles = 1)
      : traits_{latency_cycles, interval_cycles, true} {}

  virtual void begin(const Arguments& arguments) = 0;
  /// Changes the bytes and the size in place.
  virtual void process(Beat& beat) = 0;
  virtual Return end() { return {}; }

  [[nodiscard]] Traits traits() const final { return traits_; }

  bool step(Ports& ports) final {
    if (!(is_in_call_ || ports.calls.ready()) || !ports.input.ready() || !ports.output.ready()) {
      return false;
    }
    if (!is_in_call_) {
      begin(ports.calls.read().arguments);
    }
    Beat beat = ports.input.read();
    is_in_call_ = !beat.is_last;
    process(beat);
    ports.output.write(beat);
    if (!is_in_call_) {
      ports.returns.write(end());
    }
    return false;
  }

 private:
  Traits traits_;
  bool is_in_call_ = false;
};

using KernelMaker = std::function<std::unique_ptr<Kernel>()>;

}  // namespace nicsim::slot

/// Makes a class the kernel of a shared library. The name changes with this header's layout.
// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type
#define NICSIM_KERNEL(Class) \
  extern "C" nicsim::slot::Kernel* nicsim_make_kernel_1() { return new Class; }
// NOLINTEND(bugprone-macro-parentheses)
