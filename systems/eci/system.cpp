#include "systems/system.h"

#include "systems/eci/protocol_command.h"

namespace nicsim::eci {
namespace {

const systems::System kSystem({"eci", "Enzian's coherent link as the host link", 30},
                              cli::Command{"protocol", "[TABLE]",
                                           "Search a table of ECI's directory for faults, or print the shipped one",
                                           cli::protocol_command});

}  // namespace
}  // namespace nicsim::eci
