#include "systems/coyote/workloads/tenant.h"

#include <fmt/format.h>

#include "sim/fail_if.h"

namespace nicsim::coyote {

Tenant::Tenant(software::CoyoteDriver& driver, unsigned its_vfpga, std::uint32_t its_size_B, std::uint32_t its_depth,
               const slot::StreamArguments& arguments)
    : vfpga(its_vfpga),
      size_B(its_size_B),
      depth(its_depth),
      process(driver.add_process(vfpga)),
      source(driver.allocate(process, std::uint64_t{sim::round_up(size_B, sim::kPage_B)} * depth)),
      destination(driver.allocate(process, source.size_B)),
      driver_(driver),
      arguments_(arguments) {}

void Tenant::attach(const slot::NamedKernel& loaded) {
  plain_.emplace(loaded);
  returned_ = posted_;
  kernel.emplace(driver_.nic, proto::coyote_registers::kFirstSlot + vfpga);
  // The rings' addresses must have arrived when they are locked.
  static_cast<void>(kernel->registers.read(proto::slot_registers::kReturnRing));
  driver_.schedule(process);
}

void Tenant::prepare() {
  source.write(offset_of(posted_), input_of(posted_));
  destination.clear(offset_of(posted_), stride_B_);
}

void Tenant::post(Location location) {
  kernel->post({arguments_.of(posted_), memory_of(source.address + offset_of(posted_), size_B, location),
                memory_of(destination.address + offset_of(posted_), slot::stream_room_B(size_B), location)});
  ++posted_;
}

void Tenant::wait() {
  last_ = kernel->wait();
  if (last_.status != 0) {
    throw sim::RunError(fmt::format("message {} of vFPGA {} failed with {}", returned_, vfpga,
                                    slot::describe_stream_failure(last_.status)));
  }
  ++returned_;
}

void Tenant::check() {
  const std::uint64_t message = returned_ - 1;
  slot::StreamOutput found{std::vector<std::uint8_t>(last_.output_B), last_.value};
  destination.read(offset_of(message), found.bytes);
  sim::fail_if(found != plain_->call(arguments_.of(message), input_of(message)),
               "wrong data: for message {}, vFPGA {} gave other results than its kernel as a plain function", message,
               vfpga);
}

void Tenant::expect_refusal(const Memory& from, const Memory& to, std::string_view what) {
  kernel->post({arguments_.of(posted_ - 1), from, to});
  sim::fail_if(static_cast<slot::Status>(kernel->wait().status) != slot::Status::out_of_reach,
               "vFPGA {} was not refused its {}", vfpga, what);
}

}  // namespace nicsim::coyote
