#include "systems/coyote/workloads/kinds.h"

#include <numeric>

#include "models/slot/workloads/kernel_calls.h"
#include "systems/coyote/offload.h"
#include "systems/coyote/workloads/workloads.h"
#include "workloads/common_options.h"

namespace nicsim::coyote {
namespace {

namespace option = workloads::option;
using workloads::Option;
using workloads::Order;
using workloads::refuse_if;

constexpr Option kMessageSize{"size,s", Option::Type::size, "64KiB", "1..64MiB", "Bytes in a message"};
constexpr Option kTenants{"tenants", Option::Type::count, "", "1..15", "Tenants (one for each vFPGA)"};
constexpr Option kTenantsInTurn{"tenants", Option::Type::count, "2", "2..15", "Tenants that take turns"};
constexpr Option kStalled{"stalled", Option::Type::count, "0", "0..14",
                          "Tenants that take no data until the others are done"};
constexpr Option kTenantSizes{"tenant-sizes", Option::Type::text, "", "SIZE,...",
                              "The sizes of the tenants' messages, round and round (--size)"};

std::vector<std::uint32_t> read_tenant_sizes(Order& order) {
  if (!order.has(kTenantSizes)) {
    return {order.number<std::uint32_t>(kMessageSize)};
  }
  refuse_if(order.has(kMessageSize), "--tenant-sizes gives the sizes; leave out -s");
  const auto parse = [](const std::string& text) {
    std::vector<std::uint32_t> sizes_B;
    for (const std::string& word : sim::split(text, ',')) {
      sizes_B.push_back(
          static_cast<std::uint32_t>(sim::parse_quantity(word, sim::Dimension::size, kMessageSize.allowed)));
    }
    return sizes_B;
  };
  order.text(kTenantSizes);
  return order.parsed(kTenantSizes, parse).value();
}

std::unique_ptr<workloads::Workload> make_coyote(CoyotePlan::Kind kind, Order& order) {
  using enum CoyotePlan::Kind;
  const auto* config = order.facts.find<OffloadConfig>(0);
  refuse_if(config == nullptr, "node0 has no vFPGA; use the platform coyote, or set nic.coyote.vfpgas");
  CoyotePlan plan{
      .kind = kind,
      .bitstream_B = config->shell.bitstream_B,
      .sizes_B = read_tenant_sizes(order),
      .iterations = order.term.is_set() ? 1 : order.iterations(kind == isolation ? std::optional(1U) : std::nullopt),
      .duration = order.duration.value_or(sim::Time{}),
      .arguments = slot::read_stream_arguments(order)};
  std::ranges::transform(config->kernels, std::back_inserter(plan.kernels), slot::plain_stream_of);
  std::uint64_t tenants = kind == migration ? 1 : 2;
  if (kind == bandwidth) {
    tenants = order.number(kTenants, config->vfpgas);
    plan.stalled = order.number<std::uint32_t>(kStalled);
    refuse_if(plan.stalled >= tenants, "--stalled: one of the {} tenants must run; lower it", tenants);
    refuse_if(plan.sizes_B.size() > tenants, "--tenant-sizes: there are only {} tenants; give fewer", tenants);
  } else if (kind == time_sharing) {
    tenants = order.number(kTenantsInTurn);
  }
  refuse_if(kind != time_sharing && tenants > config->vfpgas, "{} tenants need as many vFPGAs; raise nic.coyote.vfpgas",
            tenants);
  refuse_if(kind != bandwidth && plan.iterations > 1000, "this workload takes at most -n 1000");
  for (std::size_t index = 0; plan.sizes_B.size() < tenants; ++index) {
    plan.sizes_B.push_back(plan.sizes_B[index]);
  }
  refuse_if(std::reduce(plan.sizes_B.begin(), plan.sizes_B.end()) > 256 * sim::kMiB,
            "one message of each tenant may take 256MiB together; lower the sizes or --tenants");
  order.claim("node0", "shell for vFPGAs", "give all tenants to one workload");
  return make_coyote_workload(std::move(plan));
}

}  // namespace

std::vector<workloads::Kind> workload_kinds() {
  using enum CoyotePlan::Kind;
  using option::kAlwaysVerified;
  using slot::option::kStreamArguments;
  return {{"coyote_bw",
           "The bandwidth of tenants that stream through their vFPGAs at once",
           {kMessageSize, option::kIterations.with("100", "Messages of the slowest tenant"), option::kDuration,
            kAlwaysVerified, kStreamArguments, kTenants, kStalled, kTenantSizes},
           std::bind_front(make_coyote, bandwidth)},
          {"coyote_isolation",
           "A tenant aims at another's memory, and must be refused",
           {kMessageSize.with("4KiB"), kAlwaysVerified, kStreamArguments},
           std::bind_front(make_coyote, isolation)},
          {"coyote_migration",
           "A kernel on host and card memory, and the cost of moving pages between them",
           {kMessageSize.with("2MiB"), option::kIterations.with("1", "Rounds of all the moves"), kAlwaysVerified,
            kStreamArguments},
           std::bind_front(make_coyote, migration)},
          {"coyote_time_sharing",
           "Tenants take turns on one vFPGA, by reconfiguration",
           {kMessageSize.with("1MiB"), option::kIterations.with("4", "Turns in all"), kAlwaysVerified, kStreamArguments,
            kTenantsInTurn},
           std::bind_front(make_coyote, time_sharing)}};
}

}  // namespace nicsim::coyote
