#include "systems/eci/setup.h"

#include "config/input_file.h"
#include "models/host/processor.h"
#include "platforms/builder/design.h"
#include "platforms/builder/shipped.h"
#include "systems/eci/formats/search.h"
#include "systems/eci/hardware/link.h"

namespace nicsim::platforms {

proto::eci::Table read_eci_table(const std::string& path) {
  using proto::eci::Table;
  return path.empty() ? Table(shipped_eci_protocol(), "the shipped table")
                      : Table(sim::read_input(path, "a protocol table", Table::kMostFile_MiB), path);
}

void check_eci(const eci::Config& config) {
  config.check();
  if (config.protocol.empty()) {
    return;
  }
  const proto::eci::Table table = read_eci_table(config.protocol);
  if (const proto::eci::Verdict verdict = search(table); verdict.violation) {
    config.params.refuse("protocol", verdict.report(table) + "Correct the table until 'nicsim protocol' passes it");
  }
}

std::unique_ptr<attach::HostLink> make_eci(const NodeConfig& config, host::Processor& processor,
                                           software::Machine& machine) {
  const eci::Config& own = *config.host_link.eci;
  auto link = std::make_unique<eci::Link>(
      "eci", machine.scope.child("eci"), own, read_eci_table(own.protocol),
      eci::Link::Neighbours{sim::Clock(config.host.clock), sim::Clock(config.nic.clock), config.nic.width_B()});
  processor.bind_cache(link->cache());
  machine.has_doorbell_lines = own.has_doorbell_lines;
  machine.completions = own.completions;
  return link;
}

}  // namespace nicsim::platforms
