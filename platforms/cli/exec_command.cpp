#include <fmt/format.h>

#include "analysis/stalls.h"
#include "config/input_file.h"
#include "config/node_name.h"
#include "platforms/cli/commands.h"
#include "software/exec/session.h"

namespace nicsim::cli {
namespace {

/// Takes each `--on NODE COMMAND` out of the words. A command may begin with a dash, or look like an operand.
std::vector<std::pair<std::string, std::string>> take_programs(Words& words) {
  std::vector<std::pair<std::string, std::string>> programs;
  for (auto on = std::ranges::find(words, "--on"); on != words.end(); on = std::find(on, words.end(), "--on")) {
    sim::refuse_if(words.end() - on < 3 || on[2].starts_with('-'),
                   "--on takes a node and one quoted command, as in --on node0 'ib_write_bw node1'");
    programs.emplace_back(on[1], on[2]);
    on = words.erase(on, on + 3);
  }
  return programs;
}

exec::Options::Kill parse_kill(const std::string& text, std::size_t nodes) {
  const Words parts = sim::split(text, '@');
  sim::refuse_if(parts.size() != 2, "--kill {}: write NODE@TIME, as in node1@5ms", text);
  return {sim::parse_node(parts[0], nodes), sim::parse_time(parts[1], "0..1800s")};
}

std::optional<unsigned> parse_memory(const std::string& text) {
  const std::string name = sim::normalised(text);
  sim::refuse_if(name != "host" && !name.starts_with("gpu"), "choose from host, gpu, gpu1, gpu2 and so on");
  return name == "host" ? std::nullopt
                        : std::optional(static_cast<unsigned>(
                              name == "gpu" ? 0 : sim::parse_quantity(name.substr(3), sim::Dimension::count, "0..15")));
}

/// What the results depend on beside the platform.
std::string describe(const exec::Options& options) {
  std::string text = fmt::format("exec {}", options.gpu ? static_cast<int>(*options.gpu) : -1);
  for (const exec::Command& command : options.commands) {
    text += fmt::format("\n{} {} {} {}", command.node, shell_line(command.environment), shell_line(command.words),
                        digest(sim::read_input(command.file, "a program", 4096)));
  }
  for (const exec::Options::Kill& kill : options.kills) {
    text += fmt::format("\n{} {}", kill.node, kill.at.count());
  }
  return text;
}

}  // namespace

int exec_command(const Words& words) {
  Arguments arguments(
      "usage: nicsim exec PLATFORM --on NODE 'COMMAND' [--on NODE 'COMMAND']... [options]\n\n"
      "Runs unmodified libibverbs and librdmacm programs on the simulated NICs, in simulated time.\n"
      "Example: nicsim exec roce100 --on node1 'ib_write_bw' --on node0 'ib_write_bw node1'",
      {"PLATFORM"});
  RunArguments run(arguments);
  exec::Options options;
  Words kills;
  std::string debugged;
  arguments.section("Programs");
  arguments.option(
      "on", "NODE 'COMMAND'",
      [](const std::string& /*text*/) { throw sim::InputError("write a space after it, and no ="); },
      "Run a program on a node. A node may have several");
  arguments.option(
      "memory", "host|gpu", [&](const std::string& text) { options.gpu = parse_memory(text); },
      "Where the memory that programs register lies (host)");
  arguments.text("record", "FILE", options.record_path, "Write their send requests as a trace for replay");
  arguments.repeated("kill", "NODE@TIME", kills, "Kill a node's programs at a simulated time, as in node1@5ms");
  arguments.text("debug", "NODE", debugged, "Hold a node's programs at their start until gdb attaches");
  arguments.option(
      "hang-after", "TIME",
      [&](const std::string& text) { options.hang_limit = sim::parse_time(text, "100ms..3600s"); },
      "Real time for which programs may do nothing but compute, or nothing but wait (30s)");
  Words rest = words;
  const auto programs = take_programs(rest);
  const std::string platform_name = arguments.parse(rest).front();
  const platforms::Design design(platform_name, run.overrides());
  design.require_nics("exec");
  for (const platforms::NodeConfig& node : design.nodes) {
    node.host_link.check_exec();
  }
  const std::size_t nodes = design.nodes.size();
  sim::refuse_if(nodes > guest::kMostNodes, "exec takes up to {} nodes; use fewer", guest::kMostNodes);
  sim::refuse_if(programs.empty() || programs.size() > 256,
                 "name from 1 to 256 programs, as in --on node0 ibv_devinfo");
  for (const auto& [node, text] : programs) {
    const exec::Command& command =
        options.commands.emplace_back(exec::parse_command(sim::parse_node(node, nodes), text));
    const std::size_t gpus = design.nodes[command.node].topology.all(pcie::DeviceKind::gpu).size();
    sim::refuse_if(options.gpu >= gpus, "--memory: node{} has no gpu{}; see gpu.enabled and pcie.gpuN", command.node,
                   options.gpu.value_or(0));
  }
  std::ranges::transform(kills, std::back_inserter(options.kills),
                         [&](const std::string& text) { return parse_kill(text, nodes); });
  options.debugged_node = debugged.empty() ? std::nullopt : std::optional(sim::parse_node(debugged, nodes));
  options.prints_to_error = run.is_json();
  options.keeps_output = run.is_json() || !run.folder().empty();
  const platforms::RunOptions run_options = run.options();
  run.claim_folder([&] { return run.fingerprint(design, describe(options)); });

  platforms::Platform platform(design, run_options);
  exec::Session session(std::move(options), static_cast<unsigned>(nodes));
  report::Results results = platform.run([&](software::Host& host) { session.run(host); });
  const bool has_hardware_report = !results.error.empty();
  session.finish(results);
  if (!has_hardware_report && !results.error.empty()) {
    std::ranges::move(analysis::explain_failure(platform.simulation()), std::back_inserter(results.waits));
  }
  platform.settle_remedies(results);
  results.workload = "exec";
  run.show_effort(platform.simulation());
  return run.deliver(results, "nicsim exec " + shell_line(words), RunArguments::Table::hidden);
}

}  // namespace nicsim::cli
