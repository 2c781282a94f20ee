#include "platforms/cli/job.h"

#include <fmt/format.h>

#include <iostream>

#include "config/input_file.h"
#include "platforms/cli/commands.h"
#include "platforms/cli/offload_workloads.h"
#include "platforms/cli/progress.h"
#include "platforms/cli/scenario_file.h"
#include "platforms/cli/workload_options.h"
#include "software/driver/own_driver.h"
#include "systems/card/workloads/run.h"
#include "systems/suet/workloads/benchmark.h"
#include "workloads/boot.h"
#include "workloads/core_bench.h"
#include "workloads/dma_bench.h"
#include "workloads/nanet.h"
#include "workloads/perftest.h"
#include "workloads/replay.h"
#include "workloads/udp_bench.h"

namespace nicsim::cli {

namespace {

/// Blocks that both kinds of platform share name what would help on either, and know credits only as pauses.
void keep_own_relief(report::Results& results, const platforms::Design& design) {
  const bool has_xpus = design.suet.has_value();
  for (report::Row& row : results.rows) {
    std::vector<std::string>& relief = row.bottleneck.relief;
    if (has_xpus && std::erase(relief, "--mtu") > 0) {
      relief.insert(relief.end(), {"suet.commands", "suet.payload"});
    }
    if (design.link.has_credits() && row.bottleneck.name.ends_with(".paused")) {
      relief.insert(relief.begin(), "link.cbfc.buffer");
    }
    if (!has_xpus) {
      platforms::adapt_relief(relief, design.nodes.front().host_link, design.settings);
    }
    std::erase_if(relief, [&](const std::string& key) {
      return has_xpus ? key.starts_with("nic.") || key == "--qp-timeout" : key.starts_with("xpu.");
    });
  }
}

/// What the processor of node0 can address on its NIC.
std::uint64_t device_memory_B(const platforms::Design& design) {
  return design.nodes.empty() ? 0 : design.nodes.front().host_link.device_memory_B;
}

bool runs_on_device_memory(std::string_view workload) { return workload == "load_lat" || workload == "store_bw"; }

Words offload_names() {
  Words names;
  for (const platforms::OffloadSystem& system : platforms::offload_systems()) {
    std::ranges::transform(system.workloads, std::back_inserter(names), &platforms::OffloadWorkload::name);
  }
  return names;
}

platforms::Design::Needs needs_of(const platforms::OffloadWorkload* workload, const Words& operands) {
  if (workload == nullptr || !workload->needs) {
    return {};
  }
  return workload->needs(operands.size() > 2 ? operands[2] : "");
}

void add_unfinished(const workloads::Mix& mix, report::Results& results) {
  for (const workloads::Workload::Unfinished& round : mix.unfinished()) {
    if (round.problem.empty()) {
      results.rows.push_back(round.row);
    } else {
      results.error = round.problem;
      results.is_incomplete = false;
    }
  }
}

}  // namespace

Job::Declared::Declared(Arguments& arguments) : run(arguments) { add_workload_options(arguments, request); }

Job::Job(const Words& words)
    : arguments_(
          "usage: nicsim run PLATFORM WORKLOAD [FILE] [options]\n\n"
          "PLATFORM is a shipped name or a TOML file. 'nicsim list' shows the platforms and the workloads.\n"
          "Example: nicsim run roce100 write_bw -s 1MiB -n 100 --set pcie.gen=3 --out study",
          {"PLATFORM", "WORKLOAD", "[FILE]"}) {
  const std::optional operands = arguments_.parse(words);
  if (!operands) {
    return;
  }
  workload_ = sim::normalised(operands->at(1));
  if (workload_ == "scenario") {
    add_scenario(*operands);
    return;
  }
  const platforms::OffloadWorkload* offload = platforms::find_offload_workload(workload_);
  design_.emplace(operands->front(), declared_.run.overrides(), needs_of(offload, *operands));
  // XPUs have an alltoall of their own.
  if (offload != nullptr && !(design_->suet && workload_ == "alltoall")) {
    add_offload(*offload, *operands);
    describe_duration();
    return;
  }
  const workloads::WorkloadInfo& workload = workloads::find_workload(operands->at(1), offload_names());
  if (!declared_.request.of_offloads.empty()) {
    throw sim::InputError(
        fmt::format("{} does not take --{}; leave it out", workload_, declared_.request.of_offloads.begin()->first));
  }
  if (!workload.runs_on_xpus() && workload.family != workloads::Family::card) {
    design_->require_nics(workload.name);
  }
  if (workload.family == workloads::Family::verbs && !design_->suet) {
    options_ = add({operands->begin() + 1, operands->end()}, declared_.request, {}, "", {});
  } else if (operands->size() > 2 && workload_ != "driver") {
    throw sim::InputError(fmt::format("'{}' is one word too many{}", operands->back(),
                                      workload_ == "boot" ? "; give firmware with --firmware" : ""));
  } else if (workload.family == workloads::Family::udp) {
    add_udp(workload);
  } else if (workload.family == workloads::Family::core ||
             (runs_on_device_memory(workload_) && device_memory_B(*design_) > 0)) {
    add_for_core(workload);
  } else if (workload.family == workloads::Family::card) {
    add_for_card(workload);
  } else if (workload.runs_on_xpus()) {
    add_for_xpus(workload);
  } else {
    add_bare(*operands);
  }
  if (workload.family != workloads::Family::verbs || design_->suet) {
    describe_duration();
  }
}

void Job::describe_duration() {
  if (const std::optional<sim::Time>& duration = declared_.request.duration) {
    options_.erase("iters");
    options_["duration"] = sim::format_quantity(static_cast<std::uint64_t>(duration->count()), sim::Dimension::time);
  }
}

void Job::add_alone(std::unique_ptr<workloads::Workload> workload) {
  mix_.add(std::move(workload), {.term = declared_.request.term()});
}

void Job::keep_warnings(const workloads::Options& options, const std::string& name) {
  for (const std::string& warning : options.warnings) {
    warnings_.push_back(name.empty() ? warning : fmt::format("'{}': {}", name, warning));
  }
}

void Job::require_only(Words options) const {
  std::ranges::copy(RunArguments::names(), std::back_inserter(options));
  if (const Words others = arguments_.given_except(options); !others.empty()) {
    throw sim::InputError(fmt::format("{} does not take {}; leave it out", workload_, others.front()));
  }
}

void Job::add_offload(const platforms::OffloadWorkload& workload, const Words& operands) {
  design_->require_nics(workload.name);
  if (operands.size() > 2 && workload.operand.empty()) {
    throw sim::InputError(fmt::format("'{}' is one word too many", operands.back()));
  }
  if (operands.size() < 3 && !workload.operand.empty()) {
    throw sim::InputError(fmt::format("{0} is missing: write {1} {0}", workload.operand, workload.name));
  }
  Words taken = sim::split(workload.options, ' ');
  for (std::string& name : taken) {
    name.insert(0, "--");
  }
  require_only(taken);
  const std::string operand = operands.size() > 2 ? operands[2] : "";
  add_alone(workload.make({*design_, declared_.request, limits_of(*design_, declared_.run.seed()), operand, options_}));
}

void Job::add_udp(const workloads::WorkloadInfo& workload) {
  // The data is always checked.
  Words taken = {"--size", "--iters", "--ib-dev", "--verify"};
  if (workload_ != "udp_lat") {
    taken.insert(taken.end(), {"--channels", "--rate", "--duration"});
  }
  if (workload_ == "nanet") {
    taken.insert(taken.end(), {"--memory", "--gpu", "--rx-depth"});
  }
  require_only(taken);
  if (design_->link.ip != link::IpVersion::v4 || design_->link.vlan != 0) {
    throw sim::InputError("the UDP path has neither IPv6 nor VLAN tags; leave out link.ip and link.vlan");
  }
  const workloads::Options options = workloads::resolve_udp(workload, declared_.request, limits_of(*design_));
  options_ = describe(options);
  if (workload_ == "nanet") {
    add_alone(std::make_unique<workloads::Nanet>(options));
  } else {
    add_alone(std::make_unique<workloads::UdpBench>(options));
  }
}

void Job::add_for_core(const workloads::WorkloadInfo& workload) {
  // The data is always checked.
  const bool has_window = workload.family != workloads::Family::core;
  Words taken = {"--size", "--iters", has_window ? "--window" : "--ib-dev", "--verify"};
  if (!workload.measures_latency) {
    taken.emplace_back("--duration");
  }
  require_only(taken);
  const workloads::Options options =
      workloads::resolve_core(workload, declared_.request, limits_of(*design_), device_memory_B(*design_));
  options_ = {{"iters", std::to_string(options.iterations)},
              {"size", std::to_string(options.sizes_B.front())},
              {"ib-dev", fmt::format("nic{}", options.nics.front())}};
  if (has_window) {
    options_["window"] = std::to_string(options.window_B);
  }
  add_alone(std::make_unique<workloads::CoreBench>(options));
}

void Job::add_for_xpus(workloads::WorkloadInfo workload) {
  if (!design_->suet) {
    throw sim::InputError(
        fmt::format("{} needs a platform of XPUs, such as suet{}", workload.name,
                    runs_on_device_memory(workload.name) ? ", or an OpenCAPI device with opencapi.memory.size" : ""));
  }
  workload.verb = declared_.request.verb.value_or(workload.verb);
  require_only(xpu_options_of(workload));
  xpu_plan_ = plan_for_xpus(workload, declared_.request, node_count_of(*design_), declared_.run.seed());
  options_ = xpu_plan_->describe();
}

void Job::add_for_card(const workloads::WorkloadInfo& workload) {
  require_only(workloads::card_options_of(workload));
  card_plan_ = plan_for_card(workload, declared_.request, facts_of_card(*design_, declared_.request.memory_name));
  options_ = card_plan_->describe();
}

void Job::add_bare(const Words& operands) {
  require_only(workload_ == "driver" ? Words{"--ib-dev"} : Words{});
  if (workload_ == "boot") {
    return;
  }
  if (operands.size() < 3) {
    throw sim::InputError("FILE is missing: write driver mine.so");
  }
  std::vector<unsigned>& nics = declared_.request.nics;
  nics.resize(std::max<std::size_t>(nics.size(), 1));
  if (nics.size() > 1 || nics.front() >= limits_of(*design_).nics) {
    throw sim::InputError("-d: name one NIC that both nodes have");
  }
  digests_ = digest(sim::read_input(operands[2], "a driver", 1024));
  options_ = {{"file", operands[2]}, {"ib-dev", fmt::format("nic{}", nics.front())}};
}

std::map<std::string, std::string> Job::add(const Words& operands, const workloads::Request& request,
                                            const std::filesystem::path& folder, const std::string& name,
                                            sim::Time start) {
  if (const std::string kind = sim::normalised(operands.front());
      request.runs_until_others_end && (kind == "flows" || kind == "replay")) {
    throw sim::InputError(fmt::format("{} ends with its file; leave out until_others_end", kind));
  }
  if (sim::normalised(operands.front()) == "flows") {
    return add_flows(operands, request, folder, name, start);
  }
  if (sim::normalised(operands.front()) == "replay") {
    if (operands.size() < 2) {
      throw sim::InputError("FILE is missing: write replay trace.csv");
    }
    const std::string text = sim::read_input(folder / operands[1], "a trace", 512);
    digests_ += digest(text);
    workloads::RequestTrace trace = workloads::parse_trace(text, folder / operands[1]);
    const workloads::Options options = workloads::resolve_replay(trace, request, limits_of(*design_));
    mix_.add(std::make_unique<workloads::Replay>(std::move(trace), options), {name, start, {}, false});
    keep_warnings(options, name);
    std::map described = describe(options);
    described.erase("size");
    described["file"] = operands[1];
    return described;
  }
  if (platforms::find_offload_workload(sim::normalised(operands.front())) != nullptr) {
    throw sim::InputError(fmt::format("{} cannot be part of a scenario; run it by itself", operands.front()));
  }
  const workloads::Options options =
      workloads::resolve(operands.front(), request, limits_of(*design_, declared_.run.seed()));
  if (operands.size() > 1) {
    throw sim::InputError(fmt::format("'{}' is one word too many", operands[1]));
  }
  keep_warnings(options, name);
  if (!options.workload.dma) {
    mix_.add(std::make_unique<workloads::Perftest>(options, sides_), {name, start, request.term()});
    sides_ += 2 * options.threads * static_cast<unsigned>(options.pairs.size());
    threads_ += options.threads;
  } else if (std::ranges::count(busy_test_engines_, options.nics.front()) == 0) {
    busy_test_engines_.push_back(options.nics.front());
    mix_.add(std::make_unique<workloads::DmaBench>(options), {name, start, request.term()});
  } else {
    throw sim::InputError(
        "a NIC has one DMA test engine, and another dma_ workload or the background has it; choose another NIC with "
        "-d");
  }
  if (threads_ > 256) {
    throw sim::InputError("the workloads together may have 256 threads");
  }
  return describe(options);
}

std::map<std::string, std::string> Job::add_flows(const Words& operands, const workloads::Request& request,
                                                  const std::filesystem::path& folder, const std::string& name,
                                                  sim::Time start) {
  if (operands.size() < 2) {
    throw sim::InputError("FILE is missing: write flows flow.txt");
  }
  const std::string text = sim::read_input(folder / operands[1], "a file of flows", 64);
  digests_ += digest(text);
  const workloads::Limits limits = limits_of(*design_);
  workloads::FlowList list = workloads::read_flows(
      text, folder / operands[1],
      {request.dialect, request.size_B, request.iterations, request.load, declared_.run.seed()}, limits.network);
  const workloads::Options options = workloads::resolve_flows(list, request, limits);
  std::map described = describe(options);
  const Words own =
      sim::split("cold duration gpu ib-dev iters memory mtu qp-timeout retry_count tx-depth window pattern", ' ');
  std::erase_if(described, [&](const auto& option) { return std::ranges::count(own, option.first) == 0; });
  described["file"] = operands[1];
  described["dialect"] = sim::split(workloads::kDialectNames, '|').at(static_cast<std::size_t>(list.dialect));
  described["size"] = std::to_string(request.size_B.value_or(0));
  described["load"] = fmt::to_string(request.load.value_or(0));
  has_flows_ = true;
  mix_.add(lone_runs_.add(std::move(list), options, limits.network), {name, start, {}, false});
  keep_warnings(options, name);
  return described;
}

void Job::add_scenario(const Words& operands) {
  if (operands.size() < 3) {
    throw sim::InputError("FILE is missing: write scenario mix.toml");
  }
  if (const Words misplaced = arguments_.given_except(RunArguments::names()); !misplaced.empty()) {
    throw sim::InputError(fmt::format("a scenario takes no {}; put it in the run line of a workload in {}",
                                      misplaced.front(), operands[2]));
  }
  const std::string text = sim::read_input(operands[2], "a scenario", 1);
  const platforms::ScenarioFile file(text, operands[2]);
  Words overrides = declared_.run.overrides();
  if (file.memory_load.bps > 0) {
    overrides.insert(overrides.begin(), fmt::format("{}host.memory.background={}bps",
                                                    file.loaded_node ? fmt::format("node{}.", *file.loaded_node) : "",
                                                    file.memory_load.bps));
  }
  design_.emplace(operands.front(), overrides);
  design_->require_nics("a scenario");
  options_["file"] = operands[2];
  if (file.pcie_load.bps > 0) {
    busy_test_engines_.assign(file.loaded_node.value_or(0) == 0 ? 1 : 0, 0);
    mix_.add(std::make_unique<workloads::BackgroundDma>(file.pcie_load, file.loaded_node));
    options_["background.pcie"] = sim::format_quantity(file.pcie_load.bps, sim::Dimension::rate) +
                                  (file.loaded_node ? fmt::format(" on node{}", *file.loaded_node) : "");
  }
  for (const platforms::ScenarioFile::Entry& entry : file.workloads) {
    try {
      Arguments arguments("A run line is a workload and its options.", {"WORKLOAD", "[FILE]"});
      workloads::Request request;
      add_workload_options(arguments, request);
      const std::optional own = arguments.parse(entry.words);
      if (!own || request.all_sizes || sim::normalised(own->front()) == "scenario") {
        throw sim::InputError("a run line is one workload with one size; leave out -a, --help and other scenarios");
      }
      request.runs_until_others_end = entry.runs_until_others_end;
      if (entry.runs_until_others_end) {
        options_[entry.name + ".until_others_end"] = "true";
      }
      options_[entry.name + ".workload"] = own->front();
      options_[entry.name + ".start"] =
          sim::format_quantity(static_cast<std::uint64_t>(entry.start.count()), sim::Dimension::time);
      for (const auto& [key, value] :
           add(*own, request, std::filesystem::path(operands[2]).parent_path(), entry.name, entry.start)) {
        options_[entry.name + '.' + key] = value;
      }
    } catch (const sim::InputError& error) {
      throw sim::InputError(fmt::format("{}: {}", entry.where, error.what()));
    }
  }
}

std::string Job::fingerprint() const {
  std::string text = workload_ + digests_;
  for (const auto& [key, value] : options_) {
    text += fmt::format("\n{}={}", key, value);
  }
  return declared_.run.fingerprint(*design_, text);
}

void Job::claim_folder() const {
  const ResultsFolder* folder = arguments().claim_folder([this] { return fingerprint(); });
  if (folder != nullptr && has_flows_) {
    folder->require_room_for_flows();
  }
  if (folder != nullptr && options_.contains("save")) {
    folder->require_apart(options_.at("save"));
  }
}

report::Results Job::run_on_xpus(platforms::Platform& platform) const {
  workloads::XpuBenchmark benchmark("workload", platform.simulation(), *xpu_plan_, platform.xpu_ports());
  report::Results results =
      platform.run_xpus([&] { return platforms::Headway{benchmark.has_finished(), benchmark.moved_at()}; });
  results.rows = benchmark.rows();
  return results;
}

report::Results Job::run(platforms::RunOptions options, Audience audience) {
  options.is_firmware_alone = workload_ == "boot";
  std::optional<software::OwnDriver> driver;
  if (workload_ == "driver") {
    driver.emplace(options_.at("file"), declared_.request.nics.front());
  }
  std::optional<Progress> progress;
  // A debugger has its own Ctrl-C.
  const bool is_attended = audience == Audience::person && !options.debugger;
  if (is_attended) {
    options.on_pulse = [&progress](sim::Time simulated) { progress.value().on_pulse(simulated); };
  }
  lone_runs_.stand_by(*design_, options, workload_ == "scenario");
  // The workloads hold on to parts of the platform, and so must go first.
  platforms::Platform platform(*design_, options);
  workloads::Mix mix = std::move(mix_);
  if (is_attended) {
    progress.emplace([&mix] {
      const std::vector rounds = mix.unfinished();
      return rounds.size() != 1 ? ""
                                : fmt::format(", {:.0f} % of the messages of {} B", 100 * rounds.front().share_done,
                                              rounds.front().row.size_B);
    });
  }
  report::Results results =
      xpu_plan_    ? run_on_xpus(platform)
      : card_plan_ ? run_on_card(platform, *design_, *card_plan_)
      : is_bare()
          ? platform.run_bare([&](software::BareHost& host) { driver ? driver->run(host) : workloads::boot(host); })
          : platform.run([&](software::Host& host) { mix.run(host); });
  results.workload = workload_;
  results.options = options_;
  results.warnings.insert(results.warnings.begin(), warnings_.begin(), warnings_.end());
  std::ranges::copy(mix.rows(), std::back_inserter(results.rows));
  if (results.is_incomplete) {
    add_unfinished(mix, results);
  }
  lone_runs_.complete(results);
  progress.reset();
  keep_own_relief(results, *design_);
  declared_.run.show_effort(platform.simulation());
  return results;
}

int run_command(const Words& words, const std::function<void(platforms::RunOptions&)>& adjust) {
  Job job(words);
  if (job.is_help()) {
    return kSucceeded;
  }
  platforms::RunOptions options = job.arguments().options();
  if (job.shows_console() && !job.arguments().is_json()) {
    options.print = [](const std::string& line) { std::cout << line << '\n' << std::flush; };
  }
  adjust(options);
  job.claim_folder();
  const int status =
      job.arguments().deliver(job.run(options, Job::Audience::person), "nicsim run " + shell_line(words));
  pass_on_interrupt();
  return status;
}

int run_command(const Words& words) {
  return run_command(words, [](platforms::RunOptions& /*options*/) {});
}

}  // namespace nicsim::cli
