#include "platforms/scenario.h"

#include <fmt/format.h>

#include <filesystem>

#include "platforms/cli/run_options.h"

namespace nicsim {

int run_scenario(int argc, char** argv, const software::Program& program) {
  return cli::guarded([&] {
    const std::string name = std::filesystem::path(argv[0]).filename();
    cli::Arguments arguments(fmt::format("usage: {} PLATFORM [options]", name), {"PLATFORM"});
    cli::RunArguments run(arguments);  // NOLINT(misc-const-correctness): parsing fills it
    const cli::Words operands = arguments.parse({argv + 1, argv + argc});
    const platforms::Design design(operands.front(), run.overrides());
    run.claim_folder([&] { return run.fingerprint(design, name); });
    platforms::Platform platform(design, run.options());
    report::Results results = platform.run(program);
    results.workload = name;
    run.show_effort(platform.simulation());
    return run.deliver(results, cli::shell_line({argv, argv + argc}));
  });
}

}  // namespace nicsim
