// Topologies and files of flows. Anything but an InputError is a bug.

#include "models/network/graph.h"
#include "sim/error.h"
#include "tests/support/process.h"
#include "workloads/flow_list.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t length) {
  using namespace nicsim;  // NOLINT(google-build-using-namespace)
  const std::string text(data, data + length);
  for (const auto& [key, value] : {std::pair{"links", text}, {"file", test::write_file("topology.txt", text)}}) {
    try {
      sim::Settings settings;
      settings.set(key, value, "--set");
      network::read_graph({sim::Params(settings)}, {sim::Params(settings)});
    } catch (const sim::InputError&) {  // NOLINT(bugprone-empty-catch)
    }
  }
  for (unsigned dialect = 0; dialect <= static_cast<unsigned>(workloads::Dialect::cdf); ++dialect) {
    try {
      workloads::FlowReading reading{static_cast<workloads::Dialect>(dialect), {}, {}, {}};
      if (reading.dialect == workloads::Dialect::cdf) {
        reading.load = 0.5;
        reading.count = 10;
      }
      for (const workloads::Flow& flow :
           workloads::read_flows(text, "fuzz", reading, {16, {}, 0xFF, 1e12, {}, 1024}).flows) {
        sim::ensure(flow.from < 16 && flow.to < 16 && flow.from != flow.to && flow.size_B > 0, "a flow cannot be run");
      }
    } catch (const sim::InputError&) {  // NOLINT(bugprone-empty-catch)
    }
  }
  return 0;
}
