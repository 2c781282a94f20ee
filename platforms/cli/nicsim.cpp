#include "platforms/cli/commands.h"
#include "platforms/cli/main.h"
#include "systems/system.h"

namespace nicsim::cli {
namespace {

// Only this program runs guests, so that others need neither a disassembler nor the verbs headers.
const systems::System kExec({"reference", "", 0}, Command{"exec", "PLATFORM --on ...",
                                                          "Run real verbs programs in simulated time", exec_command});

}  // namespace
}  // namespace nicsim::cli

int sc_main(int argc, char** argv) { return nicsim::cli::main(argc, argv); }
