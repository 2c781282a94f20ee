#include "software/driver/cmac_driver.h"

#include <fmt/format.h>

#include "proto/device/cmac_registers.h"

namespace nicsim::software {
namespace {

namespace reg = proto::cmac_registers;

/// Waits until the status bits in `mask` show `wanted`.
void await_status(Cpu& cpu, const RegisterWindow& cmac, std::uint32_t mask, std::uint32_t wanted) {
  const sim::Time start = cpu.now();
  constexpr sim::Time kPatience = std::chrono::seconds(1);
  // The bits are latched, so each read also re-arms them for the next.
  for (std::uint64_t status = 0; ((status = cmac.read(reg::kRxStatus)) & mask) != wanted;) {
    if (cpu.now() - start > kPatience) {
      throw sim::RunError(fmt::format(
          "the driver waited 1 s for the link, but STAT_RX_STATUS_REG is {:#x}: {}", status,
          (status & reg::kAligned) == 0
              ? "the receiver does not align; both ends need the same cmac.mode, and RS-FEC on or off at both"
              : "the far end reports a fault"));
    }
    cpu.sleep((cpu.now() - start) / 8);
  }
}

void set_up_flow_control(const RegisterWindow& cmac, std::uint16_t classes) {
  // The longest pause, renewed halfway through.
  constexpr std::uint32_t kQuanta = 0xFFFF'FFFF;
  constexpr std::uint32_t kRefresh = 0x8000'8000;
  constexpr std::uint32_t kTakeControlFrames = 0x3C00;
  constexpr std::uint32_t kCheckAddressTypeAndOpcode = 0x1C631;
  cmac.write(reg::kRxFlowControl, kTakeControlFrames | classes);
  cmac.write(reg::kRxFlowChecks, kCheckAddressTypeAndOpcode);
  for (unsigned i = 0; i < reg::kPauseWords; ++i) {
    cmac.write(reg::word(reg::kPauseQuanta, i), kQuanta);
    cmac.write(reg::word(reg::kPauseRefresh, i), kRefresh);
  }
  cmac.write(reg::kTxFlowControl, classes);
}

}  // namespace

void bring_up_cmac(Cpu& cpu, const RegisterWindow& cmac, const PortSettings& port) {
  if (cmac.read(reg::kCoreVersion) != reg::kCoreVersion.reset) {
    throw sim::RunError("the driver found no CMAC");
  }
  if (port.has_fec) {
    cmac.write(reg::kFecEnable, reg::kFecRx | reg::kFecTx);
    cmac.write(reg::kFecMode, (port.corrects_errors ? reg::kFecCorrection : 0) |
                                  (port.indicates_errors ? reg::kFecIndication | reg::kFecIeeeIndication : 0));
    cmac.write(reg::kReset, reg::kResetRx | reg::kResetTx);
    cmac.write(reg::kReset, 0);
  }
  cmac.write(reg::kRxConfig, reg::kEnable);
  cmac.write(reg::kTxConfig, reg::kSendRemoteFault);
  await_status(cpu, cmac, reg::kAligned, reg::kAligned);
  set_up_flow_control(cmac, port.pause_classes);
  cmac.write(reg::kTxConfig, reg::kEnable);
  await_status(cpu, cmac, ~0U, reg::kStatusOk | reg::kAligned);
}

}  // namespace nicsim::software
