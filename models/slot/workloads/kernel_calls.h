#pragma once

#include "models/slot/kernel_list.h"
#include "models/slot/untimed.h"
#include "report/output_file.h"
#include "software/driver/kernel_driver.h"
#include "workloads/kind.h"

namespace nicsim::slot {

namespace option {

using enum workloads::Option::Type;
using workloads::Option;

inline constexpr Option kRunOn{"run-on", choice, "nic", "nic|host", "Who does the work"};
inline constexpr Option kHostRate{"host-rate", rate, "", "1Mbps..8000Gbps",
                                  "How fast a core does it (host.copy_bandwidth)"};
inline constexpr Option kArguments{
    "arguments", text, "", "WORD,...",
    "The arguments of each call: numbers, text:BYTES, or input, size, output, room and key"};
inline constexpr Option kStreamArguments = kArguments.with("", "The arguments of each call: numbers or text:BYTES");
inline constexpr Option kInput{"input", text, "", "FILE", "The bytes of each call's input (random ones)"};
inline constexpr Option kRoom{"room", size, "", "1..1GiB",
                              "Room for a call's output (the size of its input, and at least 4KiB)"};
inline constexpr Option kSave{"save", output, "", "FILE", "Write the last call's output there"};

}  // namespace option

/// The kernel that the operand names. A library is taken from the line's folder.
NamedKernel kernel_of(const workloads::RunLine& line);
/// Claims one of a node's slots whose kernel `matches`, if there is any.
std::optional<unsigned> claim_slot(workloads::Order& order, unsigned node,
                                   const std::function<bool(const NamedKernel&)>& matches);
/// The rate of a core that does the work in place of a kernel on `node`, if --run-on says so.
std::optional<sim::BitRate> read_host_rate(workloads::Order& order, unsigned node);

/// A word of --arguments: a number, or something that is known only when the buffers are.
struct KernelArgument {
  enum class Kind : std::uint8_t { input, size, output, room, key, number };

  Kind kind = Kind::number;
  std::uint64_t value = 0;
};

/// Reads --arguments.
std::vector<KernelArgument> read_kernel_arguments(workloads::Order& order);

/// The calls that a user asks of any kernel, and what they give when it runs as a plain function.
///
/// Each call has a place in memory, with its input and then the room for its output.
class KernelCalls {
 public:
  using Return = software::KernelDriver::Return;

  /// Reads the operand, -s, --input, --room, --arguments and --save.
  explicit KernelCalls(workloads::Order& order);

  NamedKernel kernel;
  std::uint32_t size_B = 0;

  [[nodiscard]] bool has_streams() const { return plain_kernel_->traits().has_streams; }
  [[nodiscard]] std::uint32_t output_offset_B() const { return sim::round_up(size_B, sim::kPage_B); }
  [[nodiscard]] std::uint64_t place_B() const {
    return std::uint64_t{output_offset_B()} + sim::round_up(room_B_, sim::kPage_B);
  }

  [[nodiscard]] proto::Segment input_in(const proto::Segment& place) const {
    return {place.address, size_B, place.key};
  }
  [[nodiscard]] proto::Segment room_in(const proto::Segment& place) const {
    return {place.address + output_offset_B(), room_B_, place.key};
  }
  [[nodiscard]] Arguments arguments_for(const proto::Segment& place) const;
  /// The bytes that the call finds in its place. They last until the next use of this object.
  proto::ConstBytes bytes_for(std::uint64_t seed, std::uint64_t call);

  // These throw a RunError. The last two take the calls in order.
  static void require_success(std::uint64_t call, Status status);
  void run_plainly(std::uint64_t seed, std::uint64_t call, const proto::Segment& place);
  void check(std::uint64_t seed, std::uint64_t call, const proto::Segment& place, const Return& found,
             proto::ConstBytes landed);

  /// Times calls for as long as `is_made` says so of the next, with `depth` open at once. The row has no bottleneck
  /// yet.
  [[nodiscard]] report::Row measure(const software::Cpu& cpu, const std::function<bool(std::uint64_t)>& is_made,
                                    std::uint32_t depth, const std::function<void(std::uint64_t)>& post,
                                    const std::function<void(std::uint64_t)>& finish) const;
  /// Call it as the run begins, so that a file that cannot be written is refused at once.
  void open_saved_file();
  /// Prints the last call's result, and saves its output.
  void report(software::Host& host) const;

 private:
  std::uint32_t room_B_ = 0;
  std::vector<KernelArgument> arguments_;
  /// The content of --input. Without it, each call has random bytes of its own.
  std::optional<std::string> input_;
  std::string saved_output_;
  std::unique_ptr<report::OutputFile> saved_file_;

  std::unique_ptr<Kernel> plain_kernel_;
  PlainMemory plain_;
  std::array<std::uint64_t, kControlRegisters> plain_registers_{};
  Outcome last_;
};

}  // namespace nicsim::slot
