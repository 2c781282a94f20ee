#pragma once

#include "config/fault.h"
#include "config/input_file.h"

namespace nicsim::pcie {

inline void check_fault(const sim::Fault& fault) {
  const bool names_tlps = fault.number("tlp") || fault.rate();
  fault.require(names_tlps || fault.number("read"),
                "say where and which, as in pcie_error:node=0,rate=1e-3 or pcie_lose:node=0,read=20");
  sim::refuse_if(fault.rate() > 0.5,
                 "a link that loses more than half of its TLPs would retrain, which is not modelled; lower the rate");
}

inline constexpr std::string_view kWithoutPcie = "the node has no PCIe; for errors on its host link, use link_error";

/// TLPs get a wrong LCRC, in both directions of the link above a device.
inline const sim::FaultKind kTlpErrors{
    .action = "pcie_error", .keys = "node device tlp rate", .check = check_fault, .if_absent = kWithoutPcie};
/// The completions of one DMA read never reach the NIC.
inline const sim::FaultKind kLostRead{
    .action = "pcie_lose", .keys = "node device read", .check = check_fault, .if_absent = kWithoutPcie};
/// They come with the status Completer Abort.
inline const sim::FaultKind kAbortedRead{
    .action = "pcie_abort", .keys = "node device read", .check = check_fault, .if_absent = kWithoutPcie};

}  // namespace nicsim::pcie
