#pragma once

#include "models/memory/config.h"
#include "models/slot/config.h"
#include "models/slot/kernel_list.h"

namespace nicsim::coyote {

struct TlbConfig : sim::Section {
  struct Defaults {
    std::string_view sets, ways;
  } defaults;

  std::uint32_t sets =
      params.count({"sets", defaults.sets, "1..4096", spec, "Sets of each vFPGA's TLB for such pages"});
  std::uint32_t ways = params.count({"ways", defaults.ways, "1..8", spec, "Ways of each set"});
};

struct Config : sim::Section {
  unsigned vfpgas = 0;
  std::vector<slot::NamedKernel> kernels =
      slot::read_kernels(params,
                         {"kernels", "transform,copy", "KERNEL,...", assumed,
                          "Kernels that have a bitstream. The vFPGAs begin with them in turn"},
                         64);
  slot::Config slot{params.child("slot")};
  TlbConfig small_tlb{params.child("small_tlb"), {"1024", "4"}};
  TlbConfig large_tlb{params.child("large_tlb"), {"512", "2"}};
  sim::Cycles lookup_cycles =
      params.cycles({"lookup_cycles", "8", "1..1000", assumed, "Cycles for which a lookup occupies both TLBs"});
  std::uint32_t transfers =
      params.count({"transfers", "16", "1..256", spec, "Translated packets that a vFPGA may have in flight"});
  std::uint32_t packets = params.count({"packets", "8", "1..256", assumed,
                                        "Packets in flight for all vFPGAs: each way, to the host and to card memory"});
  std::uint32_t bitstream_B =
      params.size({"bitstream_size", "8MiB", "4KiB..256MiB", assumed, "Size of the bitstream of one vFPGA"});
  sim::Frequency port_clock =
      params.frequency({"port_clock", "200MHz", "1MHz..1GHz", spec, "Clock of the port for reconfiguration"});
  std::uint32_t port_bits =
      params.count({"port_width", "32", "8|16|32|64|128", assumed, "Bits of the reconfiguration port"});
  /// Four channels of DDR4-2400.
  memory::Config memory{params.child("memory"), {"150ns", "614.4Gbps", "64", "8KiB", "7.8us", true}};

  void check() const {
    memory.check();
    if (kernels.empty()) {
      params.refuse("kernels", "a vFPGA needs a kernel; name one, such as copy");
    }
  }
};

}  // namespace nicsim::coyote
