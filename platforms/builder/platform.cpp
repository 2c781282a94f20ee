#include "platforms/builder/platform.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "config/quantity.h"
#include "platforms/builder/shipped.h"

namespace nicsim::platforms {
namespace {

using sim::Time;

constexpr std::string_view kStall = "nothing can move, and a program has not finished";
constexpr report::OutputKind kRegisterLog{"a register log", R"(\d+\.\d{3} us node\d+)"};

/// Fills in the firmware that goes without saying, and the debugger's node.
void settle_firmware(const Design& design, RunOptions& options) {
  if (!options.firmware.empty() || options.common_firmware || options.debugger || options.is_firmware_alone) {
    design.require_nics("firmware");
  }
  const unsigned highest = std::max(options.firmware.empty() ? 0 : options.firmware.rbegin()->first,
                                    options.debugger ? options.debugger->node.value_or(0) : 0);
  if (highest >= design.graph.nodes()) {
    throw sim::InputError(
        fmt::format("'node{}' is not a node; choose from node0 to node{}", highest, design.nodes.size() - 1));
  }
  for (unsigned node = 0; options.common_firmware && node < design.nodes.size(); ++node) {
    options.firmware.try_emplace(node, options.common_firmware);
  }
  const bool is_for_all = options.is_firmware_alone && options.firmware.empty() &&
                          std::ranges::none_of(design.nodes, &nic::Config::needs_firmware, &NodeConfig::nic);
  for (unsigned node = 0; node < design.nodes.size(); ++node) {
    const nic::Config& nic = design.nodes[node].nic;
    if (!options.firmware.contains(node) && (nic.needs_firmware() || (is_for_all && nic.front_end.has_processor))) {
      options.firmware[node] = shipped_firmware();
    }
    if (!options.firmware.contains(node)) {
      nic.note_no_firmware();
    }
  }
  if (options.is_firmware_alone && options.firmware.empty()) {
    throw sim::InputError(
        fmt::format("boot runs firmware, and {} has no processor", design.nodes.front().nic.front_end.name));
  }
  if (options.debugger) {
    std::optional<unsigned>& node = options.debugger->node;
    node = node.value_or(options.firmware.empty() ? 0 : options.firmware.begin()->first);
    if (!options.firmware.contains(*node)) {
      throw sim::InputError(
          fmt::format("--gdb: the NIC of node{} runs no firmware; add --firmware FILE, or --firmware shipped", *node));
    }
  }
}

std::vector<std::string> shortened(std::vector<std::string> lines) {
  constexpr std::size_t kMostLines = 100;
  if (const std::size_t all = lines.size(); all > kMostLines) {
    lines.resize(kMostLines);
    lines.push_back(fmt::format("and {} more such lines", all - kMostLines));
  }
  return lines;
}

bool counts_drops(std::string_view counter) {
  return std::ranges::any_of(
             std::array{"dropped", "_errors", "icrc", "violations", "out_of_buffer", "_drops", ".faults", "_timeouts"},
             [&](std::string_view word) { return counter.find(word) != std::string_view::npos; }) &&
         !counter.ends_with("faults_fired");
}

}  // namespace

std::vector<link::Fault> parse_faults(const Design& design, const std::vector<std::string>& texts) {
  std::vector<link::Fault> faults;
  for (const std::string& text : texts) {
    faults.push_back(link::parse_fault(text, design.graph.nodes()));
    if (faults.back().action > link::Fault::Action::unmap) {
      design.require_nics("--fault " + text);
    }
    if (faults.back().action == link::Fault::Action::fec && !design.suet &&
        design.nodes.front().cmac.chosen_fec() == cmac::Fec::off) {
      throw sim::InputError(fmt::format("--fault {}: the link has no RS-FEC; use corrupt instead", text));
    }
  }
  return faults;
}

/// Ends a run that would never fall idle: only RNR retries without limit are left, or firmware with nothing to do.
class Platform::Watchdog : public sc_core::sc_module {
 public:
  Watchdog(const sc_core::sc_module_name& name, Platform& platform) : sc_module(name), platform_(platform) {
    SC_METHOD(check);
  }

 private:
  SC_HAS_PROCESS(Watchdog);

  void check() {
    // Twice the longest RNR wait, so that a receive request posted before this has been found.
    constexpr Time kPeriod = std::chrono::milliseconds(1400);
    sim::Calendar& calendar = platform_.simulation_.calendar;
    const bool was_stuck = !std::exchange(deadlock_, platform_.find_deadlock(sim::kernel_time() - kPeriod)).empty();
    if (was_stuck && !deadlock_.empty() && !calendar.idle()) {
      calendar.fail(std::make_exception_ptr(sim::RunError(std::string(deadlock_))));
    } else if (!calendar.idle() || sc_core::sc_pending_activity() || sim::kernel_time() == Time{}) {
      next_trigger(sim::delay_until(sim::kernel_time() + kPeriod));
    }
  }

  Platform& platform_;
  std::string_view deadlock_;
};

Platform::Platform(const Design& design, const RunOptions& options)
    : design_(design),
      options_(options),
      faults_(parse_faults(design, options.faults)),
      simulation_(options.shortcuts),
      barrier_(static_cast<unsigned>(design.nodes.size())) {
  if (options.watches_levels || !options.vcd_path.empty()) {
    simulation_.gauges.watch();
  }
  if (!options.register_log_path.empty()) {
    register_log_.emplace(options.register_log_path, kRegisterLog);
  }
  settle_firmware(design, options_);
  link::Cable::Tap tap;
  if (!options.pcap_path.empty()) {
    tap = [&capture = capture_.emplace(options.pcap_path)](Time at, proto::ConstBytes frame) {
      capture.write(at, frame);
    };
  }
  simulation_.seed = options.seed;
  simulation_.warnings = design.warnings();
  fabric_.emplace(simulation_, design, Fabric::Setup{options.seed, faults_, tap, options.make_cable});
  for (unsigned index = 0; index < design.nodes.size(); ++index) {
    const std::string name = fmt::format("node{}", index);
    Node& node = *nodes_.emplace_back(
        std::make_unique<Node>(name.c_str(), sim::Scope(simulation_, name), design.nodes[index], design.link_of(index),
                               Node::Identity{index, options.seed, faults_, firmware_setup(index)}));
    for (unsigned nic = 0; nic < node.nics.size(); ++nic) {
      fabric_->plug_in({{false, index}, nic}, node.nics[nic]->mac.tx.line, node.nics[nic]->mac.line_rx);
      node.nics[nic]->engine.congestion().make_control = options.make_rate_control;
    }
  }
  add_xpus();
  open_traces();
}

void Platform::add_xpus() {
  if (!options_.trace_path.empty() && design_.xpus.size() > software::kMostTracedXpus) {
    throw sim::InputError(fmt::format("--trace takes up to {} XPUs; lower nodes", software::kMostTracedXpus));
  }
  const Time timeout = design_.suet ? design_.suet_timeout() : Time{};
  for (unsigned index = 0; index < design_.xpus.size(); ++index) {
    const std::string name = fmt::format("node{}", index);
    const sim::Scope scope(simulation_, name);
    xpus_.push_back(std::make_unique<XpuNode>(name.c_str(), scope, design_, index, timeout, options_.seed));
    xpu::Endpoint& endpoint = xpus_.back()->endpoint;
    fabric_->plug_in({{false, index}, 0}, endpoint.mac.line_tx, endpoint.mac.line_rx);
    for (const link::Fault& fault : faults_) {
      if (fault.action == link::Fault::Action::unmap && fault.node == index) {
        endpoint.executor.unmap(fault.page, fault.firings);
      }
    }
  }
}

// SystemC looks for each socket from the end of a list, so any other order takes quadratic time.
Platform::~Platform() {
  while (!nodes_.empty()) {
    nodes_.pop_back();
  }
  while (!xpus_.empty()) {
    xpus_.pop_back();
  }
}

firmware::Setup Platform::firmware_setup(unsigned node) {
  firmware::Setup setup{options_.firmware.contains(node) ? options_.firmware.at(node) : nullptr, options_.seed,
                        options_.is_firmware_alone};
  if (options_.debugger && options_.debugger->node == node) {
    setup.gdb_port = options_.debugger->port;
  }
  setup.print = [this, node](const std::string& line) {
    constexpr std::size_t kMostKept = 100'000;
    const std::string labelled = fmt::format("node{}: {}", node, line);
    if (console_.size() <= kMostKept) {
      console_.push_back(console_.size() < kMostKept ? labelled : "(further lines are left out)");
    }
    if (options_.print) {
      options_.print(labelled);
    }
  };
  if (register_log_) {
    setup.log = [this](const std::string& line) { register_log_->write(line + '\n'); };
  }
  setup.make_blocks = options_.make_firmware_blocks;
  return setup;
}

void Platform::close_firmware(report::Results& results) {
  for (const auto& node : nodes_) {
    for (const nic::Nic* nic : node->nics) {
      if (nic->processor) {
        results.sim_time = std::max(results.sim_time, nic->processor->exited_at());
        results.profiles.push_back(nic->processor->finish(results.error.empty()));
      }
    }
  }
  results.output = std::move(console_);
}

void Platform::open_traces() {
  std::vector<std::string> names = simulation_.spans.blocks();
  std::ranges::transform(simulation_.gauges.specs(), std::back_inserter(names), &sim::GaugeSpec::name);
  for (const std::string& block : options_.trace_filter.blocks) {
    if (std::ranges::none_of(names,
                             [&](const std::string& name) { return report::TraceFilter::matches(name, block); })) {
      throw sim::InputError(
          fmt::format("--trace-blocks: there is no block '{}'{}", block, sim::suggestion(block, names)));
    }
  }
  if (!options_.trace_path.empty()) {
    trace_.emplace(options_.trace_path, options_.trace_filter, simulation_.spans);
  }
  if (!options_.vcd_path.empty()) {
    vcd_.emplace(options_.vcd_path, options_.trace_filter, simulation_.gauges);
  }
}

void Platform::close_traces(report::Results& results) {
  results.storage = simulation_.gauges.finish(results.sim_time);
  results.timeline_begin = simulation_.gauges.timeline_begin();
  results.timeline_step = simulation_.gauges.timeline_step();
  const report::Ending ending{results.is_incomplete, &simulation_.warnings};
  if (capture_) {
    capture_->close(ending);
  }
  if (register_log_) {
    register_log_->close(ending);
  }
  if (vcd_) {
    vcd_->close(ending);
  }
  if (trace_) {
    trace_->close(ending);
    if (trace_->is_empty()) {
      simulation_.warnings.push_back(
          fmt::format("the trace is empty: the run ended at {:.0f} us; check --trace-window and --trace-blocks",
                      sim::to_ns(results.sim_time) / 1000));
    }
  }
}

std::string_view Platform::find_deadlock(Time since) const {
  using Outlook = roce::Transport::Outlook;
  auto best = Outlook::idle;
  bool is_awaited = false;
  bool is_quiet = true;
  bool has_firmware = false;
  for (const auto& node : nodes_) {
    if (std::min(node->processor.blocked_since(), node->processor.finished_at()) > since) {
      return {};
    }
    is_awaited = is_awaited || !node->processor.has_finished();
    for (const nic::Nic* nic : node->nics) {
      best = std::max(best, nic->engine.outlook());
      is_quiet = is_quiet && nic->engine.is_quiet();
      has_firmware = has_firmware || (nic->processor && nic->processor->is_running());
    }
  }
  return best == Outlook::refused_forever ? "nothing can move: requests are refused again and again"
         : best == Outlook::idle && is_awaited && is_quiet && has_firmware ? kStall
                                                                           : "";
}

report::Results Platform::simulate(const std::function<Headway()>& headway) {
  report::Results results;
  const Watchdog watchdog("watchdog", *this);
  if (options_.on_pulse) {
    simulation_.calendar.on_pulse = [this] { options_.on_pulse(simulation_.calendar.now()); };
  }
  try {
    simulation_.run();
    results.error = headway().has_finished ? "" : kStall;
    if (capture_) {
      capture_->flush();
    }
  } catch (const sim::RunError& error) {
    results.error = error.what();
    results.is_incomplete = dynamic_cast<const sim::Interruption*>(&error) != nullptr;
    if (!results.is_incomplete && !simulation_.first_hardware_error.empty()) {
      results.error += "; before that, on " + simulation_.first_hardware_error;
    }
  }
  const bool was_stopped = !results.error.empty() && results.error != kStall;
  results.sim_time = was_stopped ? std::max(sim::kernel_time(), simulation_.calendar.failed_at()) : headway().moved_at;
  close_firmware(results);
  close_traces(results);
  describe_run(results);
  return results;
}

std::vector<std::string> Platform::explain_failure(const report::Results& results) const {
  std::vector<std::string> drops;
  for (const sim::CounterInfo& counter : simulation_.statistics.counters()) {
    if (results.counters.at(counter.name) > 0 && counts_drops(counter.name)) {
      drops.push_back(fmt::format("{} = {}: {}", counter.name, results.counters.at(counter.name), counter.description));
    }
  }
  std::vector<std::string> lines = shortened(simulation_.waits());
  std::ranges::move(shortened(std::move(drops)), std::back_inserter(lines));
  return lines;
}

std::vector<std::string> Platform::faults_never_fired() const {
  std::vector<std::string> unfired;
  for (const link::Fault& fault : faults_) {
    if (fault.firings.count() == 0) {
      unfired.push_back(fault.text);
    }
  }
  return unfired;
}

report::Results Platform::run(const software::Program& program) {
  return run_systems([&](software::System& system) { program(system.host()); });
}

report::Results Platform::run_bare(const software::BareProgram& program) {
  return run_systems([&](software::System& system) { program(system.bare_host()); });
}

report::Results Platform::run_systems(const std::function<void(software::System&)>& program) {
  design_.require_nics("a program");
  std::size_t running = nodes_.size();
  const auto run_and_halt = [&](software::System& system) {
    program(system);
    if (--running == 0 && !options_.is_firmware_alone) {
      for (const auto& node : nodes_) {
        std::ranges::for_each(node->nics, &nic::Nic::halt);
      }
    }
  };
  for (const auto& node : nodes_) {
    node->load(run_and_halt, barrier_);
  }
  return simulate([this] {
    Headway headway{true};
    for (const auto& node : nodes_) {
      headway.has_finished = headway.has_finished && node->processor.has_finished();
      headway.moved_at =
          std::max(headway.moved_at, std::min(node->processor.finished_at(), node->processor.blocked_since()));
    }
    return headway;
  });
}

std::vector<sc_core::sc_module*> Platform::node_modules() const {
  std::vector<sc_core::sc_module*> modules;
  std::ranges::transform(nodes_, std::back_inserter(modules), [](const auto& node) { return node.get(); });
  std::ranges::transform(xpus_, std::back_inserter(modules), [](const auto& node) { return node.get(); });
  return modules;
}

std::vector<software::XpuPort> Platform::xpu_ports() const {
  std::vector<software::XpuPort> ports;
  std::ranges::transform(xpus_, std::back_inserter(ports), &XpuNode::port);
  return ports;
}

report::Results Platform::run_xpus(const std::function<Headway()>& headway) {
  report::Results results = simulate(headway);
  const auto any_counted = [&](const auto& matches) {
    return std::ranges::any_of(results.counters,
                               [&](const auto& counter) { return counter.second > 0 && matches(counter.first); });
  };
  if (faults_.empty() && any_counted([](std::string_view name) { return name.ends_with(".timeouts"); }) &&
      !any_counted(counts_drops)) {
    results.warnings.emplace_back(
        "suet.timeout ran out though nothing was lost, because packets waited in queues; raise it");
  }
  return results;
}

void Platform::describe_run(report::Results& results) {
  results.platform = design_.name;
  results.seed = options_.seed;
  results.counters = simulation_.statistics.values();
  results.counters["payloads_in_use"] = simulation_.buffers.in_use();
  for (const auto& [key, parameter] : design_.settings.parameters()) {
    results.config[key] = parameter.value;
  }
  results.faults = options_.faults;
  results.faults_never_fired = results.is_incomplete ? std::vector<std::string>() : faults_never_fired();
  results.warnings = simulation_.warnings;
  if (!results.error.empty() && !results.is_incomplete) {
    results.waits = explain_failure(results);
  }
}

}  // namespace nicsim::platforms
