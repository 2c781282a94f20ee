#include "platforms/cli/lone_runs.h"

#include <semaphore.h>
#include <sys/wait.h>

#include <csignal>
#include <tuple>

#include "config/node_name.h"
#include "platforms/cli/processes.h"
#include "workloads/flow_ideals.h"
#include "workloads/mix.h"

namespace nicsim::cli {
namespace {

/// Numbers the kinds of way between two NICs. Ways of one kind have like hosts, rates, delays and switches.
class WayKinds {
 public:
  explicit WayKinds(const platforms::Design& design) : graph_(design.graph), hosts_(design.nodes.size()) {
    // A parameter is listed for each node only if the nodes differ in it.
    for (const auto& [key, parameter] : design.settings.parameters()) {
      if (const sim::NodeKey parts(key); parts.node) {
        hosts_.at(*parts.node) += std::string(parts.key) + '=' + parameter.value + '\n';
      }
    }
  }

  std::optional<std::size_t> kind_of(const workloads::Flow& flow, unsigned nic) {
    const network::Plug from{{false, flow.from}, nic};
    const network::Plug to{{false, flow.to}, nic};
    const network::Graph::Way way = graph_.best_way(from, to);
    if (way.has_worse) {
      return std::nullopt;
    }
    const Kind kind{hosts_[flow.from],           hosts_[flow.to],     nic,       graph_.link_at(from).rate.bps,
                    graph_.link_at(to).rate.bps, way.lowest_rate.bps, way.delay, way.switches};
    return kinds_.try_emplace(kind, kinds_.size()).first->second;
  }

 private:
  using Kind = std::tuple<std::string_view, std::string_view, unsigned, std::uint64_t, std::uint64_t, std::uint64_t,
                          sim::Time, unsigned>;

  const network::Graph& graph_;
  /// By node: the parameters in which it may differ from the others.
  std::vector<std::string> hosts_;
  std::map<Kind, std::size_t> kinds_;
};

/// The same machine, with no faults and nothing recorded.
platforms::RunOptions undisturbed(const platforms::RunOptions& options) {
  return {.seed = options.seed,
          .make_cable = options.make_cable,
          .firmware = options.firmware,
          .make_firmware_blocks = options.make_firmware_blocks,
          .make_rate_control = options.make_rate_control,
          .common_firmware = options.common_firmware};
}

}  // namespace

class LoneRuns::Child {
 public:
  Child(workloads::FlowList list, workloads::Options options, workloads::NetworkFacts network)
      : list_(std::move(list)), options_(std::move(options)), network_(std::move(network)) {
    options_.duration.reset();
  }
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;

  ~Child() {
    if (process_ > 0) {
      kill(process_, SIGKILL);
      waitpid(process_, nullptr, 0);
    }
  }

  void stand_by(platforms::Design& design, const platforms::RunOptions& options, bool is_scenario) {
    sem_init(go_.span().data(), 1, 0);
    process_ = fork_child([&] {
      // Ctrl-C reaches the whole group of processes, and the rows so far need their ideal times too.
      std::ignore = std::signal(SIGINT, SIG_IGN);
      while (sem_wait(go_.span().data()) != 0) {
      }
      find_ideal_times(design, options, is_scenario);
      return 0;
    });
  }

  void fill_in(std::span<report::FlowTime> flows) {
    std::ranges::copy(flows, flows_.span().begin());
    sem_post(go_.span().data());
    waitpid(std::exchange(process_, 0), nullptr, 0);
    std::ranges::copy(flows_.span(), flows.begin());
  }

 private:
  void find_ideal_times(platforms::Design& design, const platforms::RunOptions& options, bool is_scenario) {
    const bool is_lossy =
        std::ranges::any_of(design.graph.links(), [](const network::Link& link) { return link.loss_rate > 0; });
    design.graph.remove_losses();
    WayKinds ways(design);
    const auto nic_of = [this](std::size_t place) { return nic_of_connection(options_, list_.connection_of(place)); };
    workloads::find_ideal_times(
        list_, flows_.span(),
        {.was_disturbed = is_scenario || is_lossy || !options.faults.empty(),
         .nic_of = nic_of,
         .kind_of = [&](std::size_t place) { return ways.kind_of(list_.flows[place], nic_of(place)); },
         .simulate =
             [&](workloads::FlowList lone) { return simulate(design, undisturbed(options), std::move(lone)); }});
  }

  [[nodiscard]] std::vector<report::FlowTime> simulate(const platforms::Design& design,
                                                       const platforms::RunOptions& options,
                                                       workloads::FlowList lone) const {
    platforms::Platform platform(design, options);
    workloads::Mix mix;
    mix.add(std::make_unique<workloads::Flows>(std::move(lone), options_, network_), {});
    if (const std::string error = platform.run([&](software::Host& host) { mix.run(host); }).error; !error.empty()) {
      throw sim::RunError("the flows failed when they ran alone: " + error);
    }
    return mix.rows().at(0).flows;
  }

  workloads::FlowList list_;
  workloads::Options options_;
  workloads::NetworkFacts network_;
  SharedArray<report::FlowTime> flows_{list_.flows.size()};
  SharedArray<sem_t> go_{1};
  pid_t process_ = 0;
};

LoneRuns::LoneRuns() = default;
LoneRuns::~LoneRuns() = default;

void LoneRuns::watch(const workloads::Workload& workload) {
  if (const auto* flows = dynamic_cast<const workloads::Flows*>(&workload)) {
    children_.push_back(std::make_unique<Child>(flows->list(), flows->options(), flows->network()));
  }
}

void LoneRuns::stand_by(platforms::Design& design, const platforms::RunOptions& options, bool is_scenario) {
  for (const std::unique_ptr<Child>& child : children_) {
    child->stand_by(design, options, is_scenario);
  }
}

void LoneRuns::complete(report::Results& results) {
  auto child = children_.begin();
  for (report::Row& row : std::exchange(results.rows, {})) {
    if (row.flows.empty()) {
      results.rows.push_back(std::move(row));
      continue;
    }
    (*child++)->fill_in(row.flows);
    if (std::ranges::any_of(row.flows, [](const report::FlowTime& flow) { return flow.completion && !flow.ideal; })) {
      results.warnings.emplace_back("slowdowns are missing, because the flows could not be run alone");
    }
    std::ranges::move(report::rows_of_flows(std::move(row)), std::back_inserter(results.rows));
  }
}

}  // namespace nicsim::cli
