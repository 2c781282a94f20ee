#include "systems/strom/workloads/kinds.h"

#include "models/slot/offload.h"
#include "systems/strom/offload.h"
#include "systems/strom/workloads/read_benches.h"
#include "systems/strom/workloads/remote_kernel_bench.h"
#include "systems/strom/workloads/stream_bench.h"
#include "workloads/common_options.h"

namespace nicsim::strom {
namespace {

namespace option = workloads::option;
using workloads::Option;
using workloads::Order;
using workloads::refuse_if;
using workloads::size_text;

constexpr Option kSide{"side", Option::Type::choice, "receive", "receive|send", "The node that works on the stream"};
constexpr Option kPartitions{"partitions", Option::Type::count, "", "1|2|4|8|16|32|64|128|256|512|1024",
                             "Partitions to make (1024; 32 with --side send)"};
constexpr Option kElements{"elements", Option::Type::count, "8", "1..65536", "Elements in the list"};
constexpr Option kListEnd{"list-end", Option::Type::choice, "null", "null|cycle|outside",
                          "Where the last element points"};
constexpr Option kUpdatePause{"update-pause", Option::Type::time, "0", "0..1ms",
                              "The mean pause of a core that rewrites the object; 0 for no writer"};
constexpr Option kCalls = option::kIterations.with("200", "Calls to make");
constexpr Option kOpenCalls = option::kTxDepth.with("128", "Calls in flight");

/// A run keeps five copies of its data.
constexpr std::uint64_t kMostStromData_B = 256 * sim::kMiB;

/// The slot of that shipped kernel, or else the first with a kernel of the user's.
unsigned strom_slot_of(Order& order, const std::string& kernel, unsigned node) {
  const auto* slots = order.facts.find<slot::OffloadConfig>(node);
  refuse_if(slots == nullptr || order.facts.find<OffloadConfig>(node) == nullptr,
            "node{} has no slots on the network; leave out nic.kernels and nic.strom.enabled", node);
  std::optional found = slot::claim_slot(order, node, [&](const slot::NamedKernel& held) { return held.is(kernel); });
  found = found ? found : slot::claim_slot(order, node, &slot::NamedKernel::is_library);
  refuse_if(!found, "node{} has neither {} nor a kernel of your own; add one to nic.kernels", node, kernel);
  return found.value();
}

/// `gave_up` explains the status of a kernel that does not finish its work.
Plan strom_plan(Order& order, const std::string& kernel, unsigned node, const std::string& gave_up = {}) {
  Plan plan{order.number<std::uint32_t>(option::kSize), order.iterations(), read_path_mtu(order),
            order.number<std::uint8_t>(option::kTimeout)};
  refuse_if(order.given(kCalls) > verbs::kMostQueueDepth, "StRoM's workloads take at most -n {}",
            verbs::kMostQueueDepth);
  if (const std::optional rate = slot::read_host_rate(order, node)) {
    plan.host_rate = *rate;
  } else {
    plan.slot = strom_slot_of(order, kernel, node);
  }
  plan.describe_status = [gave_up](std::uint16_t code) {
    const auto status = static_cast<slot::Status>(code);
    return std::string(describe(status)) + (status == slot::Status::gave_up ? gave_up : "");
  };
  return plan;
}

std::unique_ptr<workloads::Workload> make_strom_traverse(Order& order) {
  Plan plan = strom_plan(order, "traverse", 1, ", as the list has a cycle");
  // A core that walks the list only posts READs, so no rate is in force.
  order.record.erase("host-rate");
  plan.host_rate = {};
  const std::uint64_t elements = order.number(kElements);
  refuse_if(plan.size_B == 0 || elements * plan.size_B > kMostStromData_B,
            "the values must take from 1 B each to {} in all; change -s or --elements", size_text(kMostStromData_B));
  return make_traverse_bench(std::move(plan), static_cast<std::uint32_t>(elements), order.choice<ListEnd>(kListEnd));
}

std::unique_ptr<workloads::Workload> make_strom_consistent_read(Order& order) {
  Plan plan = strom_plan(order, "consistent_read", 1, ", as the CRC stayed wrong; raise --update-pause");
  refuse_if(plan.size_B < 2 * proto::strom::kCrc_B || plan.size_B > proto::strom::kLongestObject_B,
            "an object has from 16 B to 64 KiB; change -s");
  const sim::Time pause(order.number<std::int64_t>(kUpdatePause));
  return make_consistent_read_bench(std::move(plan), pause);
}

/// With a term, the data of all calls that the term could take is made beforehand, as far as `most_calls` allows.
void fit_calls_to_term(const Order& order, std::uint32_t depth, std::uint64_t most_calls, Plan& plan) {
  if (order.term.is_set()) {
    const std::uint64_t calls = workloads::most_messages(plan.iterations, order.duration, plan.size_B) + depth + 1;
    plan.iterations = std::max<std::uint64_t>(1, std::min<std::uint64_t>({calls, most_calls, verbs::kMostQueueDepth}));
  }
}

std::uint32_t strom_depth(Order& order) {
  const auto depth = order.number<std::uint32_t>(option::kTxDepth);
  refuse_if(depth > RpcClient::kMostCalls, "at most {} calls can be open; lower -t", RpcClient::kMostCalls);
  return depth;
}

std::unique_ptr<workloads::Workload> make_strom_stream(const std::string& kernel, StreamKind kind, Order& order) {
  StreamPlan stream{kind, order.choice<bool>(kSide), strom_depth(order)};
  Plan plan = strom_plan(order, kernel, stream.is_on_sender ? 0 : 1);
  refuse_if(plan.size_B == 0 || plan.size_B % proto::strom::kTuple_B != 0,
            "a message holds tuples of 8 B; make -s a multiple of 8");
  fit_calls_to_term(order, stream.depth, kMostStromData_B / plan.size_B, plan);
  refuse_if(plan.size_B * plan.iterations > kMostStromData_B, "the messages may take {} in all; lower -s{}",
            size_text(kMostStromData_B), plan.iterations > 1 ? " or -n" : "");
  if (kind == StreamKind::shuffle) {
    stream.partitions = order.number<std::uint32_t>(kPartitions, stream.is_on_sender ? 32 : 1024);
  }
  return make_stream_bench(std::move(plan), stream);
}

std::unique_ptr<workloads::Workload> make_strom_kernel(Order& order) {
  slot::KernelCalls calls(order);
  const bool is_on_sender = order.choice<bool>(kSide);
  const unsigned node = is_on_sender ? 0 : 1;
  Plan plan = strom_plan(order, calls.kernel.name, node);
  plan.size_B = order.note(option::kSize, calls.size_B);
  refuse_if(order.facts.find<slot::OffloadConfig>(node)->kernels[*plan.slot].name != calls.kernel.name,
            "node{} has no slot with {}; leave out nic.kernels", node, *order.line.operand);
  refuse_if(is_on_sender && !calls.has_streams(), "{} has no stream to send; leave out --side", *order.line.operand);
  fit_calls_to_term(order, strom_depth(order), 2 * kMostStromData_B / calls.place_B(), plan);
  refuse_if(calls.place_B() * plan.iterations > 2 * kMostStromData_B,
            "the inputs and outputs may take {} in all; lower -s{}", size_text(2 * kMostStromData_B),
            plan.iterations > 1 ? ", --room or -n" : " or --room");
  return make_remote_kernel_bench(std::move(plan), std::move(calls), is_on_sender, strom_depth(order));
}

std::vector<workloads::Need> needs_for(const std::string& kernel) {
  return {{"nic.strom.enabled", "true"}, {"nic.kernels", kernel, true}};
}

workloads::Kind strom_kind(const std::string& kernel, const char* description, std::vector<Option> options,
                           decltype(workloads::Kind::make) make) {
  append(options, {option::kMtu, option::kTimeout, option::kAlwaysVerified, slot::option::kRunOn});
  return {.name = "strom_" + kernel,
          .description = description,
          .options = std::move(options),
          .make = std::move(make),
          .needs = [kernel](const auto& /*line*/) { return needs_for(kernel); }};
}

workloads::Kind stream_kind(const std::string& kernel, StreamKind kind, const char* description) {
  std::vector options = {option::kSize, kCalls, option::kDuration, kOpenCalls, kSide, slot::option::kHostRate};
  append(options, {kPartitions}, kind == StreamKind::shuffle);
  return strom_kind(kernel, description, options, std::bind_front(make_strom_stream, kernel, kind));
}

}  // namespace

std::vector<workloads::Kind> workload_kinds() {
  using enum StreamKind;
  return {strom_kind("traverse", "Latency of a search in a list on the other node",
                     {option::kSize.with("64", "Bytes in a value"), kCalls.with("100"), kElements, kListEnd},
                     make_strom_traverse),
          strom_kind("consistent_read", "Latency of a read of an object that its CRC-64 shows to be whole",
                     {option::kSize.with("1KiB", "Bytes in the object"), kCalls.with("100"), kUpdatePause,
                      slot::option::kHostRate},
                     make_strom_consistent_read),
          stream_kind("shuffle", shuffle, "Bandwidth of tuples that are partitioned on their way"),
          stream_kind("filter", filter, "Bandwidth of tuples of which half are dropped on their way"),
          stream_kind("aggregate", aggregate, "Bandwidth of tuples that are added up on their way"),
          stream_kind("hyperloglog", hyperloglog, "Bandwidth of tuples whose distinct ones are estimated on their way"),
          {.name = "strom_kernel",
           .description = "strom_kernel KERNEL: calls a shipped kernel, or your own, between node0 and node1",
           .options = {option::kSize, kCalls, option::kDuration, kOpenCalls, kSide, option::kMtu, option::kTimeout,
                       option::kAlwaysVerified, slot::option::kArguments, slot::option::kInput, slot::option::kRoom,
                       slot::option::kSave},
           .make = make_strom_kernel,
           .operand = {"KERNEL", "write strom_kernel KERNEL"},
           .needs = [](const workloads::RunLine& line) { return needs_for(slot::kernel_of(line).name); },
           .shows_console = true}};
}

}  // namespace nicsim::strom
