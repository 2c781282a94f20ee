// ERNIC's registers, as `nicsim registers` and nicsim_registers.h show them.

#include "proto/device/register_list.h"

#include "systems/ernic/formats/registers.h"
#include "systems/system.h"

namespace nicsim::proto::ernic {
namespace {

RegisterBlock core_block() {
  RegisterBlock block{"ERNIC", kCoreRange.base,
                      "These registers exist with nic.model=ernic. The index of a QP's register is the QP's number. Of "
                      "ENGINE, an ERNIC has "
                      "neither the commands, nor the doorbells, nor the moderation."};
  block.add({kConfig, kAdvanced, kMacLow, kMacHigh, {kIpv6, 4, 4}, kIpv4});
  block.add({kResponseErrorsLow, kResponseErrorsHigh, kResponseErrorsSize, kHandlerStatus});
  block.add({kInterruptEnable, kInterruptStatus});
  block.add({{kReceiveStatus, kStatusWords, 4}, {kCompletionStatus, kStatusWords, 4}});
  block.constants = {{"CARD_MEMORY", kCardMemory.base}, {"CARD_MEMORY_IN_BAR", kCardWindow.base}};
  const auto add = [&](const auto& specs, unsigned count = 1, unsigned first = 0) {
    for (const RegisterSpec& spec : specs) {
      block.rows.emplace_back(spec, count, kEntryStride_B, first);
    }
  };
  add(kRegionRegisters, kRegions);
  add(kCounters);
  add(kInertRegisters);
  for (const LogRegisters& log : {kErrorBuffer, kFatalRing}) {
    block.add({log.low, log.high, log.size, log.write_index});
  }
  add(kQpSettings, kMostQps, 1);
  add(kInertQpRegisters, kMostQps, 1);
  add(std::array{kCompletionHead, kReceiveDoorbell, kSendDoorbell, kSendPsn, kLastRequest, kQpStatus, kSendCount,
                 kMessageCount, kSendPosition, kReceiveHead, kCurrentBuffer.low, kCurrentBuffer.high},
      kMostQps, 1);
  for (const AddressRegisters& address : kQpAddresses) {
    add(std::array{address.low, address.high}, kMostQps, 1);
  }
  return block;
}

RegisterBlock window_block() {
  RegisterBlock block{"WINDOW", kWindowRange.base,
                      "These registers exist with nic.model=ernic. They are RecoNIC's windows of 128 GiB onto the "
                      "host. Bits 39:37 of an address choose one."};
  for (const sim::RegisterSpec& spec : kWindowRegisters) {
    block.rows.emplace_back(spec, kWindows, kWindowStride_B);
  }
  return block;
}

const systems::System kRegisterList({"ernic", "", 10}, core_block(), window_block());

}  // namespace
}  // namespace nicsim::proto::ernic
