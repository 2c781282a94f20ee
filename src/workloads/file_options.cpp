#include <map>
#include <set>

#include "config/quantity.h"
#include "software/verbs/device.h"
#include "systems/ernic/formats/registers.h"
#include "workloads/flows.h"
#include "workloads/option_checks.h"

namespace nicsim::workloads {
namespace {

using proto::Service;
using software::MemoryKind;

/// Whether it has an option that no workload from a file takes.
bool shapes_messages(const Request& request) {
  return request.all_sizes || request.qps || request.inline_B || request.post_list || request.cq_moderation ||
         request.offset_B || request.threads || request.bidirectional || request.loopback || request.random_qp ||
         request.warm_up || request.service != Service::rc || request.pattern || request.zipf || request.stride_B ||
         request.regions;
}

}  // namespace

Options resolve_replay(const RequestTrace& trace, const Request& request, const Limits& limits) {
  refuse_if(request.duration.has_value(),
            "replay does not take --duration, for a trace has its own times; leave it out");
  refuse_if(
      request.size_B || request.iterations || request.window_B || request.nics.size() > 1 || shapes_messages(request),
      "replay takes only -m, -t, -o, -u, --retry_count, -d with one NIC, --memory, --gpu, --odp, --cold and --verify");
  Options options = resolve("replay", request, limits);
  options.tx_depth = static_cast<std::uint32_t>(request.tx_depth.value_or(128));
  options.iterations = trace.requests.size();
  options.qps = trace.qps;
  Options one = options;
  for (const RequestTrace::Request& traced : trace.requests) {
    refuse_if(std::max(limits.ernic_qps[0], limits.ernic_qps[1]) > 0 &&
                  (traced.verb == Verb::atomic || traced.size_B > proto::ernic::kLongestTransfer_B ||
                   (traced.verb == Verb::send && traced.size_B == 0)),
              "request {} of the trace is an atomic, a SEND of 0 B or longer than 8MiB, and an ERNIC has none of these",
              &traced - trace.requests.data() + 1);
    one.workload.verb = traced.verb;
    one.sizes_B = {traced.size_B};
    fit_to_ernic(limits, one);
  }
  refuse_if(std::uint64_t{options.qps} * options.tx_depth > verbs::kMostCqEntries,
            "the queues would hold more than {} requests in all; lower -t", verbs::kMostCqEntries);
  std::uint64_t buffer_B = 0;
  for (const std::uint64_t size_B : trace.regions_B) {
    buffer_B += sim::round_up<std::uint64_t>(size_B + 1, sim::kPage_B);
  }
  check_bar(options, 2 * sim::round_up<std::uint64_t>(buffer_B, limits.gpu_page_B), limits);
  return options;
}

Options resolve_flows(const FlowList& list, const Request& request, const Limits& limits) {
  refuse_if(shapes_messages(request) || request.on_demand || request.memory == MemoryKind::card,
            "flows takes only --dialect, --load, -s, -n, -m, -t, -u, --retry_count, -d, --memory host or gpu, --gpu, "
            "--window, --duration, --cold and --verify");
  Request plain = request;
  plain.size_B = std::min(sim::kMiB, std::ranges::max(list.flows, {}, &Flow::size_B).size_B);
  plain.iterations = plain.window_B = std::nullopt;
  plain.duration.reset();
  for (unsigned nic = 0; request.nics.empty() && nic < limits.nics; ++nic) {
    plain.nics.push_back(nic);
  }
  Options options = resolve("flows", plain, limits);
  options.iterations = list.flows.size();
  options.duration = request.duration;
  const sim::Time first_start = std::ranges::min(list.flows, {}, &Flow::start).start;
  refuse_if(request.duration && *request.duration <= first_start,
            "--duration counts from 0, as the file's times do, and the first flow starts at {}; give a longer one",
            sim::format_quantity(static_cast<std::uint64_t>(first_start.count()), sim::Dimension::time));
  options.tx_depth = static_cast<std::uint32_t>(request.tx_depth.value_or(16));
  options.window_B = request.window_B.value_or(*plain.size_B);
  options.pattern = request.window_B ? Pattern::random : Pattern::sequential;
  refuse_if(options.window_B < *plain.size_B, "--window must hold a message: at least {}", size_text(*plain.size_B));
  check_bar(options, 2 * sim::round_up<std::uint64_t>(options.window_B, limits.gpu_page_B), limits);
  std::map<std::pair<unsigned, unsigned>, std::uint64_t> qps;
  std::set<unsigned> nodes;
  std::uint64_t total_B = 0;
  std::uint64_t requests = 0;
  for (std::size_t place = 0; place < list.flows.size(); ++place) {
    const Flow& flow = list.flows[place];
    total_B += std::min(flow.size_B, kMostResident_B) + sim::kPage_B;
    requests += std::min<std::uint64_t>(
        options.tx_depth, flow.stop != sim::kNever ? flow.size_B : sim::divide_up(flow.size_B, *plain.size_B));
    if (list.connection_of(place) != place) {
      continue;
    }
    for (const unsigned node : {flow.from, flow.to}) {
      const std::uint64_t most = limits.ernic_qps[node] > 0 ? limits.ernic_qps[node] - 1 : kMostQps;
      refuse_if(++qps[{node, nic_of_connection(options, place)}] > most,
                "each flow has a QP, and a NIC of node{} has only {}; use fewer flows", node, most);
      nodes.insert(node);
    }
  }
  refuse_if(requests > verbs::kMostCqEntries, "the queues would hold more than {} requests in all; lower -t",
            verbs::kMostCqEntries);
  refuse_if(2 * std::min(total_B, nodes.size() * options.window_B) > kMostResident_B ||
                nodes.size() * options.window_B > 4 * kLargestBuffer_B,
            "the buffers would take more than {} of real memory; lower --window", size_text(kMostResident_B));
  return options;
}

}  // namespace nicsim::workloads
