#include "platforms/cli/main.h"

#include <fmt/format.h>

#include <iostream>

#include "config/catalogue.h"
#include "platforms/cli/commands.h"
#include "platforms/cli/run_options.h"

namespace nicsim::cli {
namespace {

constexpr auto kCommands = std::to_array<Command>({
    {"run", "PLATFORM WORKLOAD", "Run a workload and print its results", run_command},
    {"sweep", "PLATFORM WORKLOAD", "Run it over many settings, and write a report", sweep_command},
    {"sweep-task", "", "", sweep_task_command},
    {"report", "DIR", "Print a stored run or sweep, and rewrite its CSV and its page", report_command},
    {"compare", "DIR DIR", "Rank what differs between two runs", compare_command},
    {"calibrate", "PLATFORM LOG...", "Fit a platform to the output of perftest", calibrate_command},
    {"list", "", "Name the shipped platforms and the workloads", list_command},
    {"describe", "PLATFORM", "List a platform's parameters or counters", describe_command},
    {"registers", "", "Print the reference of the NIC's registers, or their C header", registers_command},
    {"validate", "", "Compare the model with measurements of real hardware", validate_command},
    {"check", "CAPTURE", "Check a RoCEv2 capture, and sum up each QP", check_command},
});

std::vector<Command> commands() {
  std::vector<Command> all(kCommands.begin(), kCommands.end());
  std::ranges::copy(sim::Catalogue<Command>::all(), std::back_inserter(all));
  return all;
}

std::string help() {
  std::string text = "nicsim: a cycle-accurate model of an RDMA NIC and the machine around it\n\n";
  for (const Command& command : commands()) {
    text +=
        command.summary.empty()
            ? ""
            : fmt::format("  nicsim {:<27}{}\n", fmt::format("{} {}", command.name, command.operands), command.summary);
  }
  return text +
         "\nEach command has its own --help. To begin:\n"
         "  nicsim run roce100 write_bw -s 1MiB -n 100\n"
         "  nicsim run roce100 write_lat --set link.delay=1us\n\n"
         "Exit status: 0 success, 1 the run or check failed, 2 the input was refused.\n";
}

int dispatch(const Words& words) {
  if (words.empty()) {
    std::cerr << help();
    return kRefused;
  }
  if (words[0] == "--help" || words[0] == "-h" || words[0] == "help" || words[0] == "--version") {
    std::cout << (words[0] == "--version" ? "nicsim " NICSIM_VERSION "\n" : help());
    return kSucceeded;
  }
  Words names;
  for (const Command& command : commands()) {
    if (command.name == words[0]) {
      return command.run({words.begin() + 1, words.end()});
    }
    names.emplace_back(command.name);
  }
  throw sim::InputError(
      fmt::format("unknown command '{}'{}", words[0], sim::suggestion(words[0], names, "; see nicsim --help")));
}

}  // namespace

int main(int argc, char** argv) {
  return guarded([&] { return dispatch({argv + 1, argv + argc}); });
}

}  // namespace nicsim::cli
