#include "software/driver/cmac_driver.h"

#include <fmt/format.h>

#include "proto/device/cmac_registers.h"
#include "proto/device/control_registers.h"

namespace nicsim::software {
namespace {

namespace cmac_reg = proto::cmac_registers;

/// Waits until the status bits in `mask` show `wanted`.
void await_status(const RegisterWindow& cmac, std::uint32_t mask, std::uint32_t wanted) {
  using proto::control_registers::Failure;
  std::uint64_t status = 0;
  // The bits are latched, so each read also re-arms them for the next.
  if (!cmac.await([&] { return ((status = cmac.read(cmac_reg::kRxStatus)) & mask) == wanted; })) {
    throw sim::RunError(
        fmt::format("the driver waited 1 s for the link, but STAT_RX_STATUS_REG is {:#x}: {}", status,
                    describe((status & cmac_reg::kAligned) == 0 ? Failure::no_alignment : Failure::remote_fault)));
  }
}

void set_up_flow_control(const RegisterWindow& cmac, std::uint16_t classes) {
  // The longest pause, renewed halfway through.
  constexpr std::uint32_t kQuanta = 0xFFFF'FFFF;
  constexpr std::uint32_t kRefresh = 0x8000'8000;
  constexpr std::uint32_t kTakeControlFrames = 0x3C00;
  constexpr std::uint32_t kCheckAddressTypeAndOpcode = 0x1C631;
  cmac.write(cmac_reg::kRxFlowControl, kTakeControlFrames | classes);
  cmac.write(cmac_reg::kRxFlowChecks, kCheckAddressTypeAndOpcode);
  for (unsigned i = 0; i < cmac_reg::kPauseWords; ++i) {
    cmac.write(cmac_reg::word(cmac_reg::kPauseQuanta, i), kQuanta);
    cmac.write(cmac_reg::word(cmac_reg::kPauseRefresh, i), kRefresh);
  }
  cmac.write(cmac_reg::kTxFlowControl, classes);
}

void start_receiver(const RegisterWindow& cmac, const PortSettings& port) {
  if (cmac.read(cmac_reg::kCoreVersion) != cmac_reg::kCoreVersion.reset) {
    throw sim::RunError("the driver found no CMAC");
  }
  if (port.has_fec) {
    cmac.write(cmac_reg::kFecEnable, cmac_reg::kFecRx | cmac_reg::kFecTx);
    cmac.write(cmac_reg::kFecMode,
               (port.corrects_errors ? cmac_reg::kFecCorrection : 0) |
                   (port.indicates_errors ? cmac_reg::kFecIndication | cmac_reg::kFecIeeeIndication : 0));
    cmac.write(cmac_reg::kReset, cmac_reg::kResetRx | cmac_reg::kResetTx);
    cmac.write(cmac_reg::kReset, 0);
  }
  cmac.write(cmac_reg::kRxConfig, cmac_reg::kEnable);
}

}  // namespace

void switch_cmac_on(const RegisterWindow& cmac, const PortSettings& port) {
  start_receiver(cmac, port);
  cmac.write(cmac_reg::kTxConfig, cmac_reg::kEnable);
}

void bring_up_cmac(const RegisterWindow& cmac, const PortSettings& port) {
  start_receiver(cmac, port);
  cmac.write(cmac_reg::kTxConfig, cmac_reg::kSendRemoteFault);
  await_status(cmac, cmac_reg::kAligned, cmac_reg::kAligned);
  set_up_flow_control(cmac, port.pause_classes);
  cmac.write(cmac_reg::kTxConfig, cmac_reg::kEnable);
  await_status(cmac, ~0U, cmac_reg::kStatusOk | cmac_reg::kAligned);
}

}  // namespace nicsim::software
