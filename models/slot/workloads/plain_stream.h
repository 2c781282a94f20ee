#pragma once

#include <fmt/format.h>

#include <cstring>
#include <optional>
#include <vector>

#include "models/slot/kernel_list.h"
#include "proto/wire/bytes.h"
#include "sim/random.h"
#include "workloads/order.h"

// The inputs that workloads give a stream kernel, and the outputs that they expect of it.

namespace nicsim::slot {

struct StreamOutput {
  std::vector<std::uint8_t> bytes;
  std::uint64_t value = 0;

  friend bool operator==(const StreamOutput&, const StreamOutput&) = default;
};

/// A stream kernel as a plain function of its arguments and its input. It keeps its state from call to call.
class PlainStream {
 public:
  explicit PlainStream(const NamedKernel& kernel) : kernel_(kernel.make()) {}

  StreamOutput call(const Arguments& arguments, proto::ConstBytes input);

 private:
  std::unique_ptr<Kernel> kernel_;
  std::array<std::uint64_t, kControlRegisters> registers_{};
};

/// The room for the output of a kernel that gives a beat for each that it takes.
constexpr std::uint32_t stream_room_B(std::uint32_t input_B) { return sim::round_up(input_B, sim::kCacheLine_B); }

struct StreamArguments {
  std::optional<Arguments> given;

  /// With no arguments given, a call gets one byte, which suits all shipped kernels.
  [[nodiscard]] Arguments of(std::uint64_t call) const { return given.value_or(Arguments{1 + (call % 255)}); }
};

/// Throws an InputError if the kernel has no streams.
void require_streams(const NamedKernel& kernel);
/// Reads --arguments, which may hold only numbers and text.
StreamArguments read_stream_arguments(workloads::Order& order);

inline std::string describe_stream_failure(std::uint16_t status) {
  return fmt::format("status {}{}", status,
                     static_cast<Status>(status) == Status::no_room    ? ": it gave more than it took"
                     : static_cast<Status>(status) == Status::bad_call ? "; change --arguments"
                                                                       : "");
}

/// Random bytes that depend on the seed and the call.
inline std::vector<std::uint8_t> stream_input(std::uint64_t seed, std::uint64_t call, std::uint32_t size_B) {
  sim::Random random(seed, call);
  std::vector<std::uint8_t> bytes(stream_room_B(size_B));
  for (std::size_t at_B = 0; at_B < bytes.size(); at_B += sizeof(std::uint64_t)) {
    const std::uint64_t word = random.next();
    std::memcpy(&bytes[at_B], &word, sizeof word);
  }
  bytes.resize(size_B);
  return bytes;
}

}  // namespace nicsim::slot
