#include "workloads/options.h"

#include <algorithm>

#include "workloads/kind.h"
#include "workloads/option_checks.h"

namespace nicsim::workloads {
namespace {

/// Devices are numbered without gaps, so all up to the one that is wanted must be added.
std::string settings_that_add(std::string_view kind, std::size_t present, std::size_t wanted) {
  std::string settings;
  for (std::size_t number = present; number <= wanted; ++number) {
    settings += fmt::format(" --set pcie.{}{}.parent=switch0", kind, number);
  }
  return settings;
}

}  // namespace

// Without a window, perftest steps small messages through 4 KiB, a cache line at a time.
Slots Options::slots(std::uint32_t size_B) const {
  const std::uint64_t stride_B = sim::round_up<std::uint64_t>(std::max(size_B, 1U), sim::kCacheLine_B);
  if (window_B > 0) {
    const std::uint64_t step_B = pattern == Pattern::strided ? this->stride_B : stride_B;
    return {size_B, offset_B, step_B, window_B / step_B / qps, pattern, zipf};
  }
  return {size_B, offset_B, stride_B,
          workload.measures_latency ? 1 : std::max<std::uint64_t>(1, sim::kPage_B / stride_B)};
}

std::uint64_t Options::buffer_B() const {
  std::uint64_t most_B = 0;
  for (const std::uint32_t size_B : sizes_B) {
    const Slots layout = slots(size_B);
    most_B = std::max(most_B, layout.first_B + (layout.stride_B * layout.per_qp * qps));
  }
  return most_B;
}

proto::QpAttributes Options::applied_to(proto::QpAttributes attributes) const {
  attributes.mtu_B = mtu_B;
  attributes.max_reads = attributes.max_remote_reads = outstanding_reads;
  attributes.timeout = timeout;
  attributes.retry_count = retry_count;
  return attributes;
}

Options Options::share_of(std::uint32_t thread) const {
  Options share = *this;
  share.qps = (qps / threads) + (thread < qps % threads ? 1 : 0);
  share.window_B = threads == 1 ? window_B : window_B / qps * share.qps;
  share.nics = {nics[thread % nics.size()]};
  share.pairs = std::vector<sim::NodePair>();
  return share;
}

Options read_placement(Order& order, const Traffic& workload, const std::vector<unsigned>& usual_nics) {
  const Facts& facts = order.facts;
  Options options;
  options.workload = workload;
  options.duration = order.duration;
  options.verify = order.has(option::kVerify);
  options.memory = order.choice<software::MemoryKind>(option::kMemory);
  options.gpu = order.number<std::uint32_t>(option::kGpu);
  options.nics = read_nics(order, usual_nics);
  const bool takes_several = std::ranges::count(order.kind.options, option::kNics.allowed, &Option::allowed) > 0;
  refuse_if(options.nics.size() > 1 && !takes_several, "{} takes one NIC in -d", workload.name);
  const bool is_on_gpu = options.memory == software::MemoryKind::gpu;
  refuse_if(order.has(option::kGpu) && !is_on_gpu, "--gpu needs --memory gpu");
  if (const unsigned nic = std::ranges::max(options.nics); nic >= facts.nics) {
    refuse_if(!facts.is_pcie, "-d: there is no nic{}, and only PCIe takes a second NIC; leave out -d", nic);
    throw sim::InputError(fmt::format("-d: there is no nic{}; add it with{}{}", nic,
                                      settings_that_add("nic", facts.nics, nic),
                                      facts.network.most_nodes ? "" : ", and give each node a link for each NIC"));
  }
  if (is_on_gpu) {
    refuse_if(!facts.is_pcie, "--memory gpu needs a platform with host.link=pcie, such as roce100");
    refuse_if(facts.gpus == 0, "--memory gpu needs gpu.enabled=true on both nodes");
    refuse_if(options.gpu >= facts.gpus, "--gpu: not both nodes have a gpu{}; add it with{}", options.gpu,
              settings_that_add("gpu", facts.gpus, options.gpu));
  }
  return options;
}

void read_cold(Order& order, Options& options) {
  options.cold = order.flag(option::kCold);
  const bool is_in_host = options.memory == software::MemoryKind::host;
  refuse_if(options.cold && is_in_host && !order.facts.has_host_cache,
            "--cold needs a cache to be outside of; set host.cache.size");
  if (options.cold && !is_in_host) {
    order.warn("--cold changes nothing, because the host's cache holds only host memory");
  }
}

void read_connection(Order& order, Options& options) {
  options.mtu_B = read_path_mtu(order);
  options.timeout = order.number<std::uint8_t>(option::kTimeout);
  options.retry_count = order.number<std::uint8_t>(option::kRetries);
  options.outstanding_reads =
      static_cast<std::uint8_t>(order.given(option::kOutstanding).value_or(order.facts.max_reads));
}

}  // namespace nicsim::workloads
