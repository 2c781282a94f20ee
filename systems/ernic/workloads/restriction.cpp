#include "systems/ernic/workloads/restriction.h"

#include "systems/ernic/formats/registers.h"
#include "systems/ernic/hardware/config.h"
#include "workloads/option_checks.h"

namespace nicsim::ernic {
namespace {

using proto::Service;
using software::MemoryKind;
using workloads::refuse_if;
using workloads::Verb;

/// The highest QP number of a node's ERNIC, or 0 if the node has another NIC.
std::uint32_t highest_qp(const workloads::Facts& facts, unsigned node) {
  const auto* config = facts.find<Config>(node);
  return config != nullptr ? config->qps : 0;
}

void fit_options(const workloads::Order& order, workloads::Options& options) {
  refuse_if(options.workload.name == "nanet" && highest_qp(order.facts, 1) > 0,
            "nanet writes through the TLB of node1's NIC to host or GPU memory, and an ERNIC has no TLB");
  const bool suits_card = options.service == Service::rc && !options.on_demand &&
                          (options.workload.verb == Verb::write || options.workload.verb == Verb::read);
  options.has_card_memory = true;
  std::uint64_t sides = 0;
  for (const auto& [node, its_sides] : sides_by_node(options)) {
    const std::uint32_t highest = highest_qp(order.facts, node);
    refuse_if(options.memory == MemoryKind::card && highest == 0, "--memory card needs nic.model=ernic on both nodes{}",
              suits_card ? "" : ", which cannot run this workload there; leave out --memory");
    const std::uint64_t needed = sim::divide_up<std::size_t>(options.qps, options.nics.size()) * its_sides;
    refuse_if(highest > 0 && needed >= highest, "this ERNIC has {} QPs for RC, and node{} needs {}; use fewer{}",
              highest - 1, node, needed, needed < proto::ernic::kMostQps ? ", or raise nic.ernic.qps" : "");
    sides = std::max(sides, highest > 0 ? its_sides : 0);
  }
  if (sides == 0) {
    return;
  }
  const bool is_send = options.workload.verb == Verb::send;
  refuse_if(options.outstanding_reads > proto::ernic::kOutstanding,
            "-o is more than the {} that the NIC allows; lower it", proto::ernic::kOutstanding);
  refuse_if(options.workload.verb == Verb::atomic, "an ERNIC has no atomics, so it cannot run {}",
            options.workload.name);
  refuse_if(options.service != Service::rc, "an ERNIC has only RC; leave out -c");
  refuse_if(options.on_demand, "an ERNIC has no paging on demand; leave out --odp");
  refuse_if(options.sizes_B.back() > proto::ernic::kLongestTransfer_B,
            "an ERNIC moves at most 8MiB in a request; lower -s");
  refuse_if(is_send && options.sizes_B.front() == 0, "an ERNIC has no SEND of 0 B; raise -s");
  refuse_if(is_send && options.memory != MemoryKind::host,
            "an ERNIC's driver copies what it receives, so SEND needs --memory host");
  refuse_if(sides * 2 * options.regions * options.threads > proto::ernic::kRegions,
            "an ERNIC has {} regions, and each thread has two buffers to register; lower --regions or --threads",
            proto::ernic::kRegions);
  refuse_if(options.memory == MemoryKind::card &&
                options.buffer_B() * 2 * sides > proto::ernic::kCardMemory.size_B - sim::kGiB / 4,
            "a source and a destination must fit the 3840MiB that the card has for them; {}", smaller_buffers(options));
  // Its driver puts a short SEND into the WQE in any case.
  options.inline_B = std::max<std::uint32_t>(options.inline_B, is_send ? sizeof(proto::ernic::Wqe::data) : 0);
}

void check_trace(const workloads::Facts& facts, const workloads::RequestTrace& trace) {
  for (const workloads::RequestTrace::Request& traced : trace.requests) {
    refuse_if(std::max(highest_qp(facts, 0), highest_qp(facts, 1)) > 0 &&
                  (traced.verb == Verb::atomic || traced.size_B > proto::ernic::kLongestTransfer_B ||
                   (traced.verb == Verb::send && traced.size_B == 0)),
              "request {} of the trace is an atomic, a SEND of 0 B or longer than 8MiB, and an ERNIC has none of these",
              &traced - trace.requests.data() + 1);
  }
}

}  // namespace

workloads::Restriction restriction() { return {fit_options, check_trace}; }

}  // namespace nicsim::ernic
