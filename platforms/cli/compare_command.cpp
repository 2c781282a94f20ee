#include <fmt/format.h>

#include <filesystem>
#include <iostream>

#include "config/input_file.h"
#include "platforms/cli/commands.h"
#include "report/comparison.h"

namespace nicsim::cli {
namespace {

report::Compared load(const std::string& name) {
  namespace fs = std::filesystem;
  const fs::path path = fs::is_directory(name) ? fs::path(name) / "results.json" : fs::path(name);
  if (!fs::exists(path)) {
    throw sim::InputError(fs::exists(fs::path(name) / "sweep.json")
                              ? fmt::format("{0} holds a sweep; name two of its runs, as in {0}/points/0.json", name)
                              : fmt::format("{} is not there; make it with nicsim run ... --out DIR", path.string()));
  }
  return {name, sim::read_input(path, "a result", 256)};
}

}  // namespace

int compare_command(const Words& words) {
  Arguments arguments(
      "usage: nicsim compare DIR DIR [options]\n\nRanks what differs between two runs. Each is a folder of --out, or a "
      "file of --json.",
      {"DIR", "the second DIR"});
  bool is_json = false;
  std::optional<std::uint64_t> top;
  arguments.flag("json", is_json, "Print the differences as JSON");
  arguments.quantity("top", sim::Dimension::count, "0..1000000", top, "Counters to show (10)");
  const Words operands = arguments.parse(words);
  const report::Compared first = load(operands.at(0));
  std::cout << report::compare(first, load(operands.at(1)), top.value_or(10), is_json);
  return kSucceeded;
}

}  // namespace nicsim::cli
