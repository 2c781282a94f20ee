#pragma once

#include "models/slot/workloads/plain_stream.h"
#include "software/driver/kernel_driver.h"
#include "systems/coyote/software/driver.h"

namespace nicsim::coyote {

/// A process that streams messages through its vFPGA's kernel, and checks each.
class Tenant {
 public:
  using Location = software::CoyoteDriver::Location;
  using Memory = proto::slot_registers::Memory;

  /// Its buffers hold `depth` messages.
  Tenant(software::CoyoteDriver& driver, unsigned its_vfpga, std::uint32_t its_size_B, std::uint32_t its_depth,
         const slot::StreamArguments& arguments);

  const unsigned vfpga;
  const std::uint32_t size_B, depth;
  const software::CoyoteDriver::Process process;
  const software::Buffer& source;
  const software::Buffer& destination;
  std::optional<software::KernelDriver> kernel;

  static Memory memory_of(sim::VirtualAddress address, std::uint32_t length_B, Location location = Location::host) {
    return {address.value, length_B, static_cast<std::uint32_t>(location)};
  }

  /// Takes over its vFPGA, which holds the kernel `loaded` and has had no call yet.
  void attach(const slot::NamedKernel& loaded);

  /// Writes the next message, and wipes its destination. The buffers must be on the host.
  void prepare();
  /// Posts that message.
  void post(Location location = Location::host);
  /// Waits for the oldest message to return.
  void wait();
  /// Checks the message that has returned last. The destination must be on the host.
  void check();
  /// The input of all messages that have returned.
  [[nodiscard]] std::uint64_t streamed_B() const { return returned_ * size_B; }
  [[nodiscard]] bool gave_output() const { return last_.output_B > 0; }
  /// Throws a RunError unless the last call, made again with this memory, is refused.
  void expect_refusal(const Memory& from, const Memory& to, std::string_view what);

 private:
  [[nodiscard]] std::uint64_t offset_of(std::uint64_t message) const { return (message % depth) * stride_B_; }
  [[nodiscard]] std::vector<std::uint8_t> input_of(std::uint64_t message) const {
    return slot::stream_input(driver_.nic.machine.seed, message << 16U | static_cast<std::uint64_t>(process), size_B);
  }

  software::CoyoteDriver& driver_;
  slot::StreamArguments arguments_;
  std::uint64_t stride_B_ = destination.size_B / depth;
  std::optional<slot::PlainStream> plain_;
  std::uint64_t posted_ = 0, returned_ = 0;
  software::KernelDriver::Return last_;
};

}  // namespace nicsim::coyote
