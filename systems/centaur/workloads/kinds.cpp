#include "systems/centaur/workloads/kinds.h"

#include <bit>

#include "models/slot/workloads/kernel_calls.h"
#include "systems/centaur/offload.h"
#include "systems/centaur/software/driver.h"
#include "systems/centaur/workloads/workloads.h"
#include "workloads/common_options.h"

namespace nicsim::centaur {
namespace {

namespace option = workloads::option;
using workloads::Option;
using workloads::Order;
using workloads::refuse_if;

constexpr Option kOperators{"operators", Option::Type::text, "", "KERNEL,...",
                            "The operator of each FThread (that of the first slot)"};
constexpr Option kRing{"ring", Option::Type::size, "64KiB", "8KiB..64MiB",
                       "The size of each of a pipeline's rings in memory"};

std::unique_ptr<workloads::Workload> make_centaur(bool is_pipeline, Order& order) {
  const auto* config = order.facts.find<OffloadConfig>(0);
  refuse_if(config == nullptr, "node0 has no Centaur; use the platform centaur, or set nic.centaur.operators");
  CentaurPlan plan{.join_interval = config->shell.join_interval, .arguments = slot::read_stream_arguments(order)};
  for (const slot::NamedKernel& kernel : config->kernels) {
    plan.slots.push_back(kernel.name);
    plan.plain.push_back(plain_stream_of(kernel));
  }
  const auto usual = std::span(plan.slots).first(std::min<std::size_t>(is_pipeline ? 2 : 1, plan.slots.size()));
  std::vector words = sim::split(order.text(kOperators, workloads::with_commas(usual)), ',');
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
    plan.ring_B = order.number<std::uint32_t>(kRing);
    order.note(kRing, workloads::size_text(plan.ring_B));
    refuse_if(!std::has_single_bit(plan.ring_B), "--ring: give a power of two, such as 64KiB");
  }
  plan.size_B = order.number<std::uint32_t>(option::kSize);
  refuse_if(plan.size_B == 0 || plan.size_B * words.size() > 256 * sim::kMiB,
            "-s: give 1 B or more, and at most 256MiB for all FThreads together");
  plan.iterations = order.term.is_set() ? 1 : order.iterations();
  plan.duration = order.duration.value_or(sim::Time{});
  check_samples(order);
  order.claim("node0", "queue of FThreads", "name all operators in one workload");
  return make_centaur_workload(std::move(plan));
}

}  // namespace

std::vector<workloads::Kind> workload_kinds() {
  constexpr Option kInput = option::kSize.with("64", "Bytes of an FThread's input");
  constexpr Option kRounds = option::kIterations.with("100", "Times that the FThreads are created and joined");
  return {{"centaur_fthreads",
           "The time from creating FThreads to having joined them",
           {kInput, kRounds, option::kDuration, option::kAlwaysVerified, slot::option::kStreamArguments, kOperators},
           std::bind_front(make_centaur, false)},
          {.name = "centaur_pipeline",
           .description = "A pipeline of FThreads on the chip, and the same through memory",
           .options = {kInput.with("1MiB"), kRounds.with("1"), option::kDuration, option::kAlwaysVerified,
                       slot::option::kStreamArguments,
                       kOperators.with(
                           "", "The stages, of which software may be the first and the last (the first two slots)"),
                       kRing},
           .make = std::bind_front(make_centaur, true),
           .length = workloads::Kind::Length::count_or_duration}};
}

}  // namespace nicsim::centaur
