#include "systems/coyote/workloads/kinds.h"

#include <numeric>

#include "models/slot/workloads/plain_streams.h"
#include "platforms/cli/offload_workloads.h"
#include "systems/coyote/offload.h"
#include "systems/coyote/workloads/workloads.h"
#include "workloads/option_checks.h"

namespace nicsim::platforms {
namespace {

using workloads::CoyotePlan;

std::vector<std::uint32_t> coyote_sizes(const OffloadOrder& order, std::uint64_t usual_B) {
  constexpr const char* kAllowed = "1..64MiB";
  const bool has_list = order.request.of_offloads.contains("tenant-sizes");
  workloads::refuse_if(has_list && order.request.size_B, "--tenant-sizes gives the sizes; leave out -s");
  const std::string words = has_list ? order.text("tenant-sizes", "")
                                     : order.options["size"] = std::to_string(order.request.size_B.value_or(usual_B));
  std::vector<std::uint32_t> sizes_B;
  try {
    for (const std::string& word : sim::split(words, ',')) {
      sizes_B.push_back(static_cast<std::uint32_t>(sim::parse_quantity(word, sim::Dimension::size, kAllowed)));
    }
  } catch (const sim::InputError& error) {
    throw sim::InputError(fmt::format("--{}: {}", has_list ? "tenant-sizes" : "size", error.what()));
  }
  workloads::refuse_if(sizes_B.empty(), "--tenant-sizes: give one or more, as in 4KiB,64KiB");
  return sizes_B;
}

std::unique_ptr<workloads::Workload> make_coyote(CoyotePlan::Kind kind, std::uint64_t usual_B,
                                                 std::uint64_t usual_iterations, const OffloadOrder& order) {
  using enum CoyotePlan::Kind;
  using workloads::refuse_if;
  const auto* config = order.design.nodes.front().params.find<coyote::OffloadConfig>();
  refuse_if(config == nullptr, "node0 has no vFPGA; use the platform coyote, or set nic.coyote.vfpgas");
  CoyotePlan plan{kind, {}, config->shell.bitstream_B, coyote_sizes(order, usual_B)};
  std::tie(plan.iterations, plan.duration) = stream_length_of(order, usual_iterations);
  std::ranges::transform(config->kernels, std::back_inserter(plan.kernels), plain_stream_of);
  plan.arguments = stream_arguments_of(order);
  std::uint64_t tenants = kind == migration ? 1 : 2;
  if (kind == bandwidth) {
    tenants = order.quantity("tenants", sim::Dimension::count, std::to_string(config->vfpgas).c_str(), "1..15");
    plan.stalled = static_cast<std::uint32_t>(order.quantity("stalled", sim::Dimension::count, "0", "0..14"));
    refuse_if(plan.stalled >= tenants, "--stalled: one of the {} tenants must run; lower it", tenants);
    refuse_if(plan.sizes_B.size() > tenants, "--tenant-sizes: there are only {} tenants; give fewer", tenants);
  } else if (kind == time_sharing) {
    tenants = order.quantity("tenants", sim::Dimension::count, "2", "2..15");
  }
  refuse_if(kind != time_sharing && tenants > config->vfpgas, "{} tenants need as many vFPGAs; raise nic.coyote.vfpgas",
            tenants);
  refuse_if(kind != bandwidth && plan.iterations > 1000, "this workload takes at most -n 1000");
  for (std::size_t index = 0; plan.sizes_B.size() < tenants; ++index) {
    plan.sizes_B.push_back(plan.sizes_B[index]);
  }
  refuse_if(std::reduce(plan.sizes_B.begin(), plan.sizes_B.end()) > 256 * sim::kMiB,
            "one message of each tenant may take 256MiB together; lower the sizes or --tenants");
  return workloads::make_coyote_workload(std::move(plan));
}

}  // namespace

}  // namespace nicsim::platforms

nicsim::platforms::OffloadSystem nicsim::coyote::workload_kinds() {
  using namespace platforms;
  using enum CoyotePlan::Kind;
  OffloadSystem system;
  system.workloads = {
      {"coyote_bw", "The bandwidth of tenants that stream through their vFPGAs at once",
       "size iters duration verify arguments tenants stalled tenant-sizes",
       std::bind_front(make_coyote, bandwidth, 64 * sim::kKiB, 100)},
      {"coyote_isolation", "A tenant aims at another's memory, and must be refused", "size verify arguments",
       std::bind_front(make_coyote, isolation, 4 * sim::kKiB, 1)},
      {"coyote_migration", "A kernel on host and card memory, and the cost of moving pages between them",
       "size iters verify arguments", std::bind_front(make_coyote, migration, 2 * sim::kMiB, 1)},
      {"coyote_time_sharing", "Tenants take turns on one vFPGA, by reconfiguration",
       "size iters verify arguments tenants", std::bind_front(make_coyote, time_sharing, sim::kMiB, 4)}};
  system.options = {{"tenants", "N", "Coyote's tenants (one for each vFPGA; 2 that share time)"},
                    {"stalled", "N", "So many of them take no data until the others are done (0)"},
                    {"tenant-sizes", "SIZE,...", "Their messages' sizes, round and round (--size)"}};
  return system;
}
