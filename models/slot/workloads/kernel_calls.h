#pragma once

#include "models/slot/kernel_list.h"
#include "models/slot/untimed.h"
#include "platforms/cli/offload_workloads.h"
#include "report/output_file.h"
#include "software/driver/kernel_driver.h"

namespace nicsim::platforms {

/// A word of --arguments: a number, or something that is known only when the buffers are.
struct KernelArgument {
  enum class Kind : std::uint8_t { input, size, output, room, key, number };

  Kind kind = Kind::number;
  std::uint64_t value = 0;
};

/// Throws an InputError.
std::vector<KernelArgument> read_kernel_arguments(const OffloadOrder& order);

/// The calls that a user asks of any kernel, and what they give when it runs as a plain function.
///
/// Each has a place in memory, with its input and then the room for its output.
class KernelCalls {
 public:
  using Return = software::KernelDriver::Return;

  /// Reads the operand, -s, --input, --room, --arguments and --save.
  KernelCalls(const OffloadOrder& order, std::uint64_t usual_size_B);

  NamedKernel kernel;
  std::uint32_t size_B = 0;

  [[nodiscard]] bool has_streams() const { return plain_kernel_->traits().has_streams; }
  [[nodiscard]] std::uint32_t output_offset_B() const { return sim::round_up(size_B, sim::kPage_B); }
  [[nodiscard]] std::uint64_t place_B() const;

  [[nodiscard]] proto::Segment input_in(const proto::Segment& place) const;
  [[nodiscard]] proto::Segment room_in(const proto::Segment& place) const;
  [[nodiscard]] slot::Arguments arguments_for(const proto::Segment& place) const;
  /// What that call finds in its place. It lasts until the next use of this object.
  proto::ConstBytes bytes_for(std::uint64_t seed, std::uint64_t call);

  // These throw a RunError. The last two take the calls in order.
  static void require_success(std::uint64_t call, slot::Status status);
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
  /// Without it, each call has random bytes of its own.
  std::optional<std::string> input_;
  std::string saved_output_;
  std::unique_ptr<report::OutputFile> saved_file_;

  std::unique_ptr<slot::Kernel> plain_kernel_;
  slot::PlainMemory plain_;
  std::array<std::uint64_t, slot::kControlRegisters> plain_registers_{};
  slot::Outcome last_;
};

}  // namespace nicsim::platforms
