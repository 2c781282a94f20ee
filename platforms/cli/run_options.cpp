#include "platforms/cli/run_options.h"

#include <fmt/format.h>

#include <iostream>

#include "config/input_file.h"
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

}  // namespace

RunArguments::RunArguments(Arguments& arguments) {
  arguments.repeated("set", "KEY=VALUE", overrides_,
                     "Change a parameter: pcie.lanes=8, or node1.pcie.lanes=8 for one node");
  static const std::string fault_help =
      "Inject a fault, such as drop:node=0,frame=3 or drop:rate=1e-3. The actions are " + sim::fault_actions(", ");
  arguments.repeated("fault", "SPEC", faults_, fault_help.c_str());
  arguments.quantity("seed", sim::Dimension::count, "0..18446744073709551615", seed_,
                     "Seed of page placement, PSNs, addresses and faults (1)");
  arguments.flag("json", is_json_, "Print the results, every counter and the configuration as JSON");
  arguments.flag("details", has_details_,
                 "With --json, add each queue's occupancy, each resource's load and the percentiles");
  arguments.text("out", "DIR", folder_, "Also write the results and report.html to a folder");
  arguments.text("pcap", "FILE", pcap_path_, "Write every frame to a capture with nanosecond stamps");
  arguments.text("trace", "FILE", trace_path_, "Write what each block does for each request, for Perfetto");
  arguments.text("vcd", "FILE", vcd_path_, "Write queue depths, credits and states, for GTKWave");
  arguments.option(
      "trace-window", "A..B", [this](const std::string& text) { parse_window(text, trace_filter_); },
      "Keep --trace and --vcd to this simulated time, as in 100us..120us");
  arguments.option(
      "trace-blocks", "NAME,...",
      [this](const std::string& text) { trace_filter_.blocks = sim::split(sim::normalised(text), ','); },
      "Keep --trace and --vcd to these blocks, as in node0.nic,link");
  firmware_.declare(arguments);
  arguments.flag("no-shortcuts", has_no_shortcuts_,
                 "Simulate each step at its own time: slower, with the same results");
  arguments.flag("effort", shows_effort_, "Print the simulator's own event counts to standard error");
}

platforms::RunOptions RunArguments::options() const {
  const bool filters =
      trace_filter_.from != sim::Time{} || trace_filter_.until != sim::kNever || !trace_filter_.blocks.empty();
  sim::refuse_if(filters && trace_path_.empty() && vcd_path_.empty(),
                 "--trace-window and --trace-blocks need --trace or --vcd");
  sim::refuse_if(has_details_ && !is_json_ && folder_.empty(), "--details needs --json or --out");
  platforms::RunOptions options{
      seed_.value_or(1), !has_no_shortcuts_, pcap_path_,   faults_, has_details_ || !folder_.empty(),
      trace_path_,       vcd_path_,          trace_filter_};
  firmware_.apply_to(options);
  options.print = [](const std::string& line) { std::cerr << line << '\n'; };
  return options;
}

std::string RunArguments::fingerprint(const platforms::Design& design, const std::string& workload) const {
  // A sweep takes the fingerprints first, and so refuses a wrong fault before it makes its folder.
  platforms::parse_faults(design, faults_);
  std::string text = fmt::format("{}\n{}\n{}\n{}\n{}", build_digest(), design.name, workload, seed_.value_or(1),
                                 fmt::join(faults_, "\n"));
  for (const auto& [key, parameter] : design.settings.parameters()) {
    text += fmt::format("\n{}={}", key, parameter.value);
  }
  for (const std::string& file : design.files()) {
    text += digest(sim::read_input(file, "a file of the platform", 1024));
  }
  return digest(text + firmware_.fingerprint());
}

const ResultsFolder* RunArguments::claim_folder(const std::function<std::string()>& fingerprint) const {
  if (folder_.empty()) {
    return nullptr;
  }
  const ResultsFolder& folder = claimed_.emplace(folder_, fingerprint());
  for (const std::string& output : {pcap_path_, trace_path_, vcd_path_, firmware_.log_path()}) {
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
            << (firmware_.shows_profile() && !is_json_ ? report::profiles_as_text(results) : "") << std::flush;
  if (firmware_.shows_profile() && results.profiles.empty()) {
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
