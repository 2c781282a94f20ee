#include "systems/strom/workloads/kinds.h"

#include "models/slot/offload.h"
#include "platforms/cli/offload_workloads.h"
#include "systems/strom/offload.h"
#include "systems/strom/workloads/read_benches.h"
#include "systems/strom/workloads/remote_kernel_bench.h"
#include "systems/strom/workloads/stream_bench.h"
#include "workloads/option_checks.h"

namespace nicsim::platforms {
namespace {

using workloads::refuse_if;

/// A run keeps five copies of its data.
constexpr std::uint64_t kMostStromData_B = 256 * sim::kMiB;

/// The slot of that shipped kernel, or else the first with a kernel of the user's.
unsigned strom_slot_of(const OffloadOrder& order, const std::string& kernel, unsigned node) {
  const sim::Params& offloads = order.design.nodes.at(node).params;
  const auto* slots = offloads.find<slot::OffloadConfig>();
  refuse_if(slots == nullptr || offloads.find<strom::OffloadConfig>() == nullptr,
            "node{} has no slots on the network; leave out nic.kernels and nic.strom.enabled", node);
  auto found = std::ranges::find_if(slots->kernels, [&](const NamedKernel& held) { return held.is(kernel); });
  found = found != slots->kernels.end() ? found : std::ranges::find_if(slots->kernels, &NamedKernel::is_library);
  refuse_if(found == slots->kernels.end(), "node{} has neither {} nor a kernel of your own; add one to nic.kernels",
            node, kernel);
  return static_cast<unsigned>(found - slots->kernels.begin());
}

struct StromUsuals {
  std::uint64_t size_B, iterations;
  /// The kernel's status for work that it does not finish means this.
  std::string gave_up{};
  bool has_host_work = true;
};

strom::Plan strom_plan(const OffloadOrder& order, const std::string& kernel, unsigned node, const StromUsuals& usual) {
  const workloads::Request& request = order.request;
  refuse_if(order.design.nodes.size() < 2, "StRoM's workloads need two nodes; raise nodes");
  const std::uint32_t largest_mtu_B = verbs::largest_path_mtu(order.limits.link_mtu_B);
  strom::Plan plan{static_cast<std::uint32_t>(request.size_B.value_or(usual.size_B)),
                   request.iterations_or(usual.iterations),
                   static_cast<std::uint32_t>(request.mtu_B.value_or(largest_mtu_B)),
                   static_cast<std::uint8_t>(request.timeout.value_or(proto::QpAttributes().timeout))};
  refuse_if(plan.mtu_B > largest_mtu_B, "the link carries a path MTU of {}; lower -m or raise link.mtu", largest_mtu_B);
  refuse_if(request.iterations > verbs::kMostQueueDepth, "StRoM's workloads take at most -n {}",
            verbs::kMostQueueDepth);
  if (order.choice("run-on", "nic|host") == 0) {
    refuse_if(request.of_offloads.contains("host-rate"), "--host-rate needs --run-on host");
    plan.slot = strom_slot_of(order, kernel, node);
  } else if (usual.has_host_work) {
    const std::string copying = fmt::format("{}bps", order.design.nodes.at(node).host.costs.copy_rate.bps);
    plan.host_rate = {order.quantity("host-rate", sim::Dimension::rate, copying.c_str(), "1Mbps..8000Gbps")};
  }
  plan.describe_status = [gave_up = usual.gave_up](std::uint16_t code) {
    const auto status = static_cast<slot::Status>(code);
    return std::string(describe(status)) + (status == slot::Status::gave_up ? gave_up : "");
  };
  order.options.insert({{"size", std::to_string(plan.size_B)},
                        {"iters", std::to_string(plan.iterations)},
                        {"mtu", std::to_string(plan.mtu_B)},
                        {"qp-timeout", std::to_string(plan.timeout)}});
  return plan;
}

std::unique_ptr<workloads::Workload> make_strom_traverse(const OffloadOrder& order) {
  strom::Plan plan = strom_plan(order, "traverse", 1, {64, 100, ", as the list has a cycle", false});
  const std::uint64_t elements = order.quantity("elements", sim::Dimension::count, "8", "1..65536");
  refuse_if(plan.size_B == 0 || elements * plan.size_B > kMostStromData_B,
            "the values must take from 1 B each to {} in all; change -s or --elements",
            workloads::size_text(kMostStromData_B));
  const auto end = static_cast<strom::ListEnd>(order.choice("list-end", "null|cycle|outside"));
  return strom::make_traverse_bench(std::move(plan), static_cast<std::uint32_t>(elements), end);
}

std::unique_ptr<workloads::Workload> make_strom_consistent_read(const OffloadOrder& order) {
  strom::Plan plan =
      strom_plan(order, "consistent_read", 1, {1024, 100, ", as the CRC stayed wrong; raise --update-pause"});
  refuse_if(plan.size_B < 2 * proto::strom::kCrc_B || plan.size_B > proto::strom::kLongestObject_B,
            "an object has from 16 B to 64 KiB; change -s");
  const sim::Time pause(static_cast<std::int64_t>(order.quantity("update-pause", sim::Dimension::time, "0", "0..1ms")));
  return strom::make_consistent_read_bench(std::move(plan), pause);
}

/// With --duration, the data of all calls that the term could take is made beforehand, as far as `most_calls` allows.
void fit_calls_to_term(const OffloadOrder& order, std::uint32_t depth, std::uint64_t most_calls, strom::Plan& plan) {
  if (order.request.duration) {
    const std::uint64_t calls =
        workloads::most_messages(plan.iterations, order.request.duration, plan.size_B) + depth + 1;
    plan.iterations = std::max<std::uint64_t>(1, std::min<std::uint64_t>({calls, most_calls, verbs::kMostQueueDepth}));
  }
}

std::uint32_t strom_depth(const OffloadOrder& order) {
  const std::uint64_t depth = order.request.tx_depth.value_or(128);
  refuse_if(depth > strom::RpcClient::kMostCalls, "at most {} calls can be open; lower -t",
            strom::RpcClient::kMostCalls);
  order.options["tx-depth"] = std::to_string(depth);
  return static_cast<std::uint32_t>(depth);
}

std::unique_ptr<workloads::Workload> make_strom_stream(const std::string& kernel, strom::StreamKind kind,
                                                       const OffloadOrder& order) {
  strom::StreamPlan stream{kind, order.choice("side", "receive|send") == 1, strom_depth(order)};
  strom::Plan plan = strom_plan(order, kernel, stream.is_on_sender ? 0 : 1, {64 * sim::kKiB, 200});
  refuse_if(plan.size_B == 0 || plan.size_B % proto::strom::kTuple_B != 0,
            "a message holds tuples of 8 B; make -s a multiple of 8");
  fit_calls_to_term(order, stream.depth, kMostStromData_B / plan.size_B, plan);
  refuse_if(plan.size_B * plan.iterations > kMostStromData_B, "the messages may take {} in all; lower -s{}",
            workloads::size_text(kMostStromData_B), plan.iterations > 1 ? " or -n" : "");
  if (kind == strom::StreamKind::shuffle) {
    stream.partitions = static_cast<std::uint32_t>(order.quantity(
        "partitions", sim::Dimension::count, stream.is_on_sender ? "32" : "1024", "1|2|4|8|16|32|64|128|256|512|1024"));
  }
  return strom::make_stream_bench(std::move(plan), stream);
}

std::unique_ptr<workloads::Workload> make_strom_kernel(const OffloadOrder& order) {
  KernelCalls calls(order, 64 * sim::kKiB);
  const bool is_on_sender = order.choice("side", "receive|send") == 1;
  const unsigned node = is_on_sender ? 0 : 1;
  strom::Plan plan = strom_plan(order, calls.kernel.name, node, {calls.size_B, 200});
  refuse_if(order.design.nodes[node].params.find<slot::OffloadConfig>()->kernels[*plan.slot].name != calls.kernel.name,
            "node{} has no slot with {}; leave out nic.kernels", node, order.operand);
  refuse_if(is_on_sender && !calls.has_streams(), "{} has no stream to send; leave out --side", order.operand);
  fit_calls_to_term(order, strom_depth(order), 2 * kMostStromData_B / calls.place_B(), plan);
  refuse_if(calls.place_B() * plan.iterations > 2 * kMostStromData_B,
            "the inputs and outputs may take {} in all; lower -s{}", workloads::size_text(2 * kMostStromData_B),
            plan.iterations > 1 ? ", --room or -n" : " or --room");
  return make_remote_kernel_bench(std::move(plan), std::move(calls), is_on_sender, strom_depth(order));
}

}  // namespace

}  // namespace nicsim::platforms

nicsim::platforms::OffloadSystem nicsim::strom::workload_kinds() {
  using namespace platforms;
  OffloadSystem system;
  const auto add = [&](const std::string& kernel, const char* description, const std::string& options,
                       const decltype(OffloadWorkload::make)& make) {
    system.workloads.push_back({"strom_" + kernel, description, "size iters mtu qp-timeout verify run-on " + options,
                                make, [kernel](const std::string& /*operand*/) {
                                  return Design::Needs{{"nic.strom.enabled", "true"}, {"nic.kernels", kernel}};
                                }});
  };
  const auto add_stream = [&](const std::string& kernel, strom::StreamKind kind, const char* description) {
    add(kernel, description,
        kind == strom::StreamKind::shuffle ? "duration host-rate tx-depth side partitions"
                                           : "duration host-rate tx-depth side",
        std::bind_front(make_strom_stream, kernel, kind));
  };
  using enum strom::StreamKind;
  add("traverse", "Latency of a search in a list on the other node", "elements list-end", make_strom_traverse);
  add("consistent_read", "Latency of a read of an object that its CRC-64 shows to be whole", "host-rate update-pause",
      make_strom_consistent_read);
  add_stream("shuffle", shuffle, "Bandwidth of tuples that are partitioned on their way");
  add_stream("filter", filter, "Bandwidth of tuples of which half are dropped on their way");
  add_stream("aggregate", aggregate, "Bandwidth of tuples that are added up on their way");
  add_stream("hyperloglog", hyperloglog, "Bandwidth of tuples whose distinct ones are estimated on their way");
  system.workloads.push_back(
      {"strom_kernel", "strom_kernel KERNEL: calls a shipped kernel, or your own, between node0 and node1",
       "size iters duration mtu qp-timeout verify tx-depth side arguments input room save", make_strom_kernel,
       [](const std::string& kernel) {
         return Design::Needs{{"nic.strom.enabled", "true"},
                              {"nic.kernels", kernel.empty() ? "none" : find_kernel(kernel).name}};
       },
       "KERNEL"});
  system.options = {{"side", "receive|send", "Where a stream is worked on (receive)"},
                    {"partitions", "N", "Of strom_shuffle (1024; 32 with --side send)"},
                    {"elements", "N", "In the list of strom_traverse (8)"},
                    {"list-end", "null|cycle|outside", "Where its last element points (null)"},
                    {"update-pause", "TIME",
                     "The mean pause of a core that rewrites the object of strom_consistent_read (0: no writer)"}};
  return system;
}
