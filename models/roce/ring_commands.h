#pragma once

#include <optional>

#include "proto/device/nic_registers.h"
#include "sim/register_file.h"

namespace nicsim::roce {

class RingFrontEnd;
class Transport;

/// The registers through which software makes and changes the reference design's queues, QPs and regions.
class RingCommands {
 public:
  RingCommands(RingFrontEnd& front_end, Transport& transport, sim::RegisterFile& registers, std::uint32_t max_reads);

 private:
  using Result = std::optional<std::uint32_t>;

  template <proto::nic_registers::CommandArguments Arguments>
  Arguments arguments();
  Result execute(proto::nic_registers::Command command);
  Result create_qp(const proto::nic_registers::CreateQp& arguments);
  Result modify_qp(const proto::nic_registers::ModifyQp& arguments);

  RingFrontEnd& front_end_;
  Transport& transport_;
  sim::RegisterFile& registers_;
  std::uint32_t max_reads_;
  std::uint32_t result_ = 0;
};

}  // namespace nicsim::roce
