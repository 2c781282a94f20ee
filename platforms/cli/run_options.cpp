#include "platforms/cli/run_options.h"

#include <fmt/format.h>

#include <iostream>
#include <map>

#include "config/input_file.h"
#include "config/node_name.h"
#include "platforms/builder/shipped.h"
#include "report/output_file.h"
#include "report/study.h"

namespace nicsim::cli {

namespace {

void parse_window(const std::string& text, report::TraceFilter& filter) {
  const std::size_t dots = text.find("..");
  sim::refuse_if(dots == std::string::npos, "write FROM..UNTIL, as in 100us..120us; either may be left out");
  const auto time_or = [](const std::string& part, sim::Time otherwise) {
    return part.empty() ? otherwise : sim::parse_time(part, "0..3600s");
  };
  filter.from = time_or(text.substr(0, dots), {});
  filter.until = time_or(text.substr(dots + 2), sim::kNever);
  sim::refuse_if(filter.until <= filter.from, "the window must end after it begins");
}

constexpr std::string_view kShipped = "shipped";

/// Splits `[NODE=]VALUE`. A path may hold a = too.
std::pair<std::optional<unsigned>, std::string> split_off_node(const std::string& text) {
  const std::size_t equals = text.find('=');
  const std::string head = sim::normalised(text.substr(0, equals));
  const std::size_t digits = head.starts_with("node") ? 4 : 0;
  if (equals == std::string::npos || head.size() == digits ||
      head.find_first_not_of("0123456789", digits) != std::string::npos) {
    return {std::nullopt, text};
  }
  return {sim::parse_node(head, network::kMostNodes), text.substr(equals + 1)};
}

std::string read_firmware(const std::string& path) { return sim::read_input(path, "a firmware file", 256); }

/// The files of --firmware. The one without a node is for all that have none of their own.
std::map<std::optional<unsigned>, std::string> firmware_by_node(const Words& texts) {
  std::map<std::optional<unsigned>, std::string> given;
  for (const std::string& text : texts) {
    sim::refuse_if(!given.insert(split_off_node(text)).second,
                   "--firmware {}: a NIC runs one file; give each node's once, as in node0=a.elf", text);
  }
  return given;
}

}  // namespace

RunArguments::RunArguments(Arguments& arguments) {
  arguments.repeated("set", "KEY=VALUE", overrides_,
                     "Change a parameter: pcie.lanes=8, or node1.pcie.lanes=8 for one node");
  static const std::string fault_help =
      "Inject a fault, such as drop:node=0,frame=3 or drop:rate=1e-3. The actions are " + sim::fault_actions(", ");
  arguments.repeated("fault", "SPEC", options_.faults, fault_help.c_str());
  arguments.quantity("seed", sim::Dimension::count, "0..18446744073709551615", seed_,
                     "Seed of page placement, PSNs, addresses and faults (1)");
  arguments.flag("json", is_json_, "Print the results, every counter and the configuration as JSON");
  arguments.flag("details", has_details_,
                 "With --json, add each queue's occupancy, each resource's load and the percentiles");
  arguments.text("out", "DIR", folder_, "Also write the results and report.html to a folder");
  arguments.text("pcap", "FILE", options_.pcap_path, "Write every frame to a capture with nanosecond stamps");
  arguments.text("trace", "FILE", options_.trace_path, "Write what each block does for each request, for Perfetto");
  arguments.text("vcd", "FILE", options_.vcd_path, "Write queue depths, credits and states, for GTKWave");
  arguments.option(
      "trace-window", "A..B", [this](const std::string& text) { parse_window(text, options_.trace_filter); },
      "Keep --trace and --vcd to this simulated time, as in 100us..120us");
  arguments.option(
      "trace-blocks", "NAME,...",
      [this](const std::string& text) { options_.trace_filter.blocks = sim::split(sim::normalised(text), ','); },
      "Keep --trace and --vcd to these blocks, as in node0.nic,link");
  arguments.repeated("firmware", "[NODE=]FILE", firmware_,
                     "Run an ELF file, or shipped, on the processor of each NIC or of one node's");
  arguments.option(
      "gdb", "[NODE=]PORT",
      [this](const std::string& text) {
        const auto [node, port] = split_off_node(text);
        options_.debugger = {node,
                             static_cast<std::uint16_t>(sim::parse_quantity(port, sim::Dimension::count, "0..65535"))};
      },
      "Hold that processor until GDB connects on loopback; 0 for any free port");
  arguments.flag("profile", shows_profile_, "Also print its cycles by function");
  arguments.text("register-log", "FILE", options_.register_log_path,
                 "Write each register access of firmware, or of a driver of your own");
  arguments.flag("no-shortcuts", has_no_shortcuts_,
                 "Simulate each step at its own time: slower, with the same results");
  arguments.flag("effort", shows_effort_, "Print the simulator's own event counts to standard error");
}

platforms::RunOptions RunArguments::options() const {
  const report::TraceFilter& filter = options_.trace_filter;
  const bool filters = filter.from != sim::Time{} || filter.until != sim::kNever || !filter.blocks.empty();
  sim::refuse_if(filters && options_.trace_path.empty() && options_.vcd_path.empty(),
                 "--trace-window and --trace-blocks need --trace or --vcd");
  sim::refuse_if(has_details_ && !is_json_ && folder_.empty(), "--details needs --json or --out");
  platforms::RunOptions options = options_;
  options.seed = seed();
  options.shortcuts = !has_no_shortcuts_;
  options.watches_levels = has_details_ || !folder_.empty();
  for (const auto& [node, path] : firmware_by_node(firmware_)) {
    (node ? options.firmware[*node] : options.common_firmware) =
        sim::normalised(path) == kShipped ? platforms::shipped_firmware()
                                          : std::make_shared<const riscv::Image>(read_firmware(path), path);
  }
  options.print = [](const std::string& line) { std::cerr << line << '\n'; };
  return options;
}

std::string RunArguments::fingerprint(const platforms::Design& design, const std::string& workload) const {
  // A sweep takes the fingerprints first, and so refuses a wrong fault before it makes its folder.
  platforms::parse_faults(design, options_.faults);
  std::string text = fmt::format("{}\n{}\n{}\n{}\n{}", build_digest(), design.name, workload, seed(),
                                 fmt::join(options_.faults, "\n"));
  for (const auto& [key, parameter] : design.settings.parameters()) {
    text += fmt::format("\n{}={}", key, parameter.value);
  }
  for (const std::string& file : design.settings.files()) {
    text += digest(sim::read_input(file, "a file of the platform", 1024));
  }
  for (const auto& [node, path] : firmware_by_node(firmware_)) {
    text += fmt::format("\nfirmware {} {} {}", node.value_or(network::kMostNodes), path,
                        sim::normalised(path) == kShipped ? "" : digest(read_firmware(path)));
  }
  return digest(text);
}

const ResultsFolder* RunArguments::claim_folder(const std::function<std::string()>& fingerprint) const {
  if (folder_.empty()) {
    return nullptr;
  }
  const ResultsFolder& folder = claimed_.emplace(folder_, fingerprint());
  for (const std::string& output :
       {options_.pcap_path, options_.trace_path, options_.vcd_path, options_.register_log_path}) {
    folder.require_apart(output);
  }
  return &folder;
}

void RunArguments::fill_folder(const report::Results& results, const std::string& command) const {
  if (!claimed_) {
    claimed_.emplace(folder_, digest(command));
  }
  const std::filesystem::path& folder = claimed_->path();
  if (!results.error.empty() && is_finished_run(folder / "results.json")) {
    std::cerr << fmt::format("nicsim: {} keeps the results of the earlier run, which finished\n", folder_);
    return;
  }
  const std::string record = report::to_json(results, true);
  report::Study study(command, {});
  study.add({}, record);
  claimed_->mark();
  report::write_whole_file(folder / "results.json", record);
  report::write_whole_file(folder / "storage.csv", report::storage_csv(results));
  if (const std::string flows = report::flows_csv(results); !flows.empty()) {
    claimed_->require_room_for_flows();
    report::write_whole_file(folder / "flows.csv", flows);
  }
  write_study(folder, study);
}

void RunArguments::show_effort(const sim::Simulation& simulation) const {
  if (shows_effort_) {
    std::cerr << fmt::format("kernel_events {} process_runs {}\n", simulation.calendar.kernel_events(),
                             simulation.calendar.process_runs());
  }
}

int RunArguments::deliver(const report::Results& results, const std::string& command, Table table) const {
  std::cout << (is_json_                ? report::to_json(results, has_details_)
                : table == Table::shown ? report::to_text(results)
                                        : "")
            << (shows_profile_ && !is_json_ ? report::profiles_as_text(results) : "") << std::flush;
  if (shows_profile_ && results.profiles.empty()) {
    std::cerr << "nicsim: there is no profile, because no NIC runs firmware; add --firmware\n";
  }
  if (!folder_.empty()) {
    fill_folder(results, command);
  }
  for (const std::string& fault : results.faults_never_fired) {
    std::cerr << "nicsim: " << report::never_fired(fault) << '\n';
  }
  for (const std::string& warning : results.warnings) {
    std::cerr << fmt::format("nicsim: {}\n", warning);
  }
  for (const auto& [name, frames] : results.counters) {
    if (frames > 0 && name.ends_with("rx_dropped_buffer_full") && results.error.empty()) {
      std::cerr << fmt::format("nicsim: {} = {}: flow control did not protect the receive buffer\n", name, frames);
    }
  }
  explain_failure(results);
  return results.error.empty() ? kSucceeded : kFailed;
}

void explain_failure(const report::Results& results) {
  if (results.error.empty()) {
    return;
  }
  if (results.is_incomplete) {
    std::cerr << fmt::format("nicsim: interrupted at {:.3f} us; the results are incomplete\n",
                             sim::to_ns(results.sim_time) / 1000);
    return;
  }
  std::cerr << fmt::format("nicsim: the run failed at {:.3f} us: {}\n", sim::to_ns(results.sim_time) / 1000,
                           results.error);
  for (const std::string& line : results.waits) {
    std::cerr << "  " << line << '\n';
  }
}

int guarded(const std::function<int()>& command) try {
  int status = kSucceeded;
  try {
    status = command();
  } catch (const HelpRequest& help) {
    std::cout << help.what();
  }
  if (!std::cout.flush()) {
    throw sim::RunError("standard output could not be written");
  }
  return status;
} catch (const std::exception& error) {
  std::cerr << "nicsim: " << error.what() << '\n';
  return dynamic_cast<const sim::InputError*>(&error) != nullptr ? kRefused : kFailed;
}

}  // namespace nicsim::cli
