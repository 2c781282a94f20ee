#include "systems/centaur/workloads/kinds.h"

#include <bit>
#include <filesystem>

#include "models/slot/workloads/plain_streams.h"
#include "platforms/cli/offload_workloads.h"
#include "systems/centaur/offload.h"
#include "systems/centaur/software/driver.h"
#include "systems/centaur/workloads/workloads.h"
#include "workloads/option_checks.h"

namespace nicsim::platforms {
namespace {

std::unique_ptr<workloads::Workload> make_centaur(bool is_pipeline, const OffloadOrder& order) {
  using workloads::refuse_if;
  const auto* config = order.design.nodes.front().params.find<centaur::OffloadConfig>();
  refuse_if(config == nullptr, "node0 has no Centaur; use the platform centaur, or set nic.centaur.operators");
  workloads::CentaurPlan plan{.join_interval = config->shell.join_interval, .arguments = stream_arguments_of(order)};
  for (const NamedKernel& kernel : config->kernels) {
    plan.slots.push_back(kernel.name);
    plan.plain.push_back(plain_stream_of(kernel));
  }
  const auto usual = std::span(plan.slots).first(std::min<std::size_t>(is_pipeline ? 2 : 1, plan.slots.size()));
  std::vector words = sim::split(order.text("operators", fmt::to_string(fmt::join(usual, ","))), ',');
  if (is_pipeline) {
    refuse_if(words.size() < 2, "--operators: a pipeline has two stages or more, as in transform,software");
    plan.is_fed = sim::normalised(words.front()) == "software";
    plan.is_collected = sim::normalised(words.back()) == "software";
    words = {words.begin() + (plan.is_fed ? 1 : 0), words.end() - (plan.is_collected ? 1 : 0)};
  }
  for (const std::string& word : words) {
    refuse_if(sim::normalised(word) == "software", "--operators: software can only begin or end a pipeline");
    plan.operators.push_back(config->operator_named(word));
  }
  refuse_if(words.empty() || words.size() > proto::centaur::kQueueEntries, "--operators: name 1 to {} of the slots'",
            proto::centaur::kQueueEntries);
  if (is_pipeline) {
    plan.places = software::place_pipeline(plan.slots, plan.operators);
    refuse_if(plan.places.empty(), "--operators: each stage needs a slot of its own, and they hold {}",
              fmt::join(plan.slots, ","));
    plan.ring_B = static_cast<std::uint32_t>(order.quantity("ring", sim::Dimension::size, "64KiB", "8KiB..64MiB"));
    refuse_if(!std::has_single_bit(plan.ring_B), "--ring: give a power of two, such as 64KiB");
  }
  const std::uint64_t size_B = order.request.size_B.value_or(is_pipeline ? sim::kMiB : sim::kCacheLine_B);
  refuse_if(size_B == 0 || size_B * words.size() > 256 * sim::kMiB,
            "-s: give 1 B or more, and at most 256MiB for all FThreads together");
  plan.size_B = static_cast<std::uint32_t>(size_B);
  std::tie(plan.iterations, plan.duration) = stream_length_of(order, is_pipeline ? 1 : 100);
  refuse_if(plan.iterations > workloads::kMostLatencySamples, "this workload takes at most -n {}",
            workloads::kMostLatencySamples);
  order.options["size"] = std::to_string(size_B);
  return workloads::make_centaur_workload(std::move(plan));
}

}  // namespace

}  // namespace nicsim::platforms

nicsim::platforms::OffloadSystem nicsim::centaur::workload_kinds() {
  using namespace platforms;
  OffloadSystem system;
  system.workloads = {{"centaur_fthreads", "The time from creating FThreads to having joined them",
                       "size iters duration verify arguments operators", std::bind_front(make_centaur, false)},
                      {"centaur_pipeline", "A pipeline of FThreads on the chip, and the same through memory",
                       "size iters duration verify arguments operators ring", std::bind_front(make_centaur, true)}};
  system.options = {{"operators", "KERNEL,...", "Of Centaur's FThreads; software may begin and end a pipeline"},
                    {"ring", "SIZE", "Of each of a pipeline's rings in memory (64KiB)"}};
  return system;
}
