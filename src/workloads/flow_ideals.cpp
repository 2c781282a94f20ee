#include "workloads/flow_ideals.h"

#include <algorithm>
#include <array>
#include <map>
#include <numeric>
#include <tuple>

namespace nicsim::workloads {
namespace {

using report::FlowTime;

class IdealTimes {
 public:
  IdealTimes(const FlowList& list, std::span<FlowTime> flows, const LonePlatform& platform)
      : list_(list), flows_(flows), platform_(platform), order_(flows.size()), lone_size_B_(flows.size()) {
    std::iota(order_.begin(), order_.end(), 0);
    std::ranges::stable_sort(order_, {}, [&](std::size_t place) { return start_of(place); });
  }

  void find() {
    if (!platform_.was_disturbed) {
      settle_lone_flows();
    }
    group_like_flows();
    if (groups_.empty()) {
      return;
    }
    for (auto& [likeness, group] : groups_) {
      choose_samples(group);
    }
    const std::vector<sim::Time> times = simulate_alone();
    for (const auto& [likeness, group] : groups_) {
      for (const std::size_t place : group.places) {
        // The caches may have favoured a flow in company, and then it has shown a better time itself.
        flows_[place].ideal = std::min(*flows_[place].completion, interpolate(group, place, times));
      }
    }
  }

 private:
  /// A NIC's TLBs are cold until it has sent, and until it has received. These are the flows that did so first for
  /// the NICs at both ends, and then the first flow of the QP.
  using Forerunners = std::array<std::optional<std::size_t>, 5>;
  /// The kind of way, the size of the messages, and a bit for each forerunner that a flow had.
  using Likeness = std::tuple<std::size_t, std::uint64_t, unsigned>;

  struct Group {
    std::vector<std::size_t> places, samples;
  };

  [[nodiscard]] sim::Time start_of(std::size_t place) const { return flows_[place].start.value_or(sim::kNever); }

  void settle_lone_flows() {
    sim::Time busy_until{};
    for (std::size_t rank = 0; rank < order_.size(); ++rank) {
      FlowTime& flow = flows_[order_[rank]];
      if (!flow.completion) {
        return;
      }
      const sim::Time end = *flow.start + *flow.completion;
      if (*flow.start >= busy_until && (rank + 1 == order_.size() || end <= start_of(order_[rank + 1]))) {
        flow.ideal = flow.completion;
      }
      busy_until = std::max(busy_until, end);
    }
  }

  void group_like_flows() {
    using Port = std::pair<unsigned, unsigned>;
    std::map<Port, std::size_t> first_sent, first_received;
    std::map<std::size_t, std::size_t> first_of_connection;
    const auto find = [](const auto& firsts, const auto& key) {
      return firsts.contains(key) ? std::optional(firsts.at(key)) : std::nullopt;
    };
    forerunners_.resize(flows_.size());
    for (const std::size_t place : order_) {
      const Flow& flow = list_.flows[place];
      const Port from{flow.from, platform_.nic_of(place)};
      const Port to{flow.to, from.second};
      forerunners_[place] = {find(first_sent, from), find(first_received, from), find(first_sent, to),
                             find(first_received, to), find(first_of_connection, list_.connection_of(place))};
      first_sent.emplace(from, place);
      first_received.emplace(to, place);
      first_of_connection.emplace(list_.connection_of(place), place);
      if (!flows_[place].completion || flows_[place].ideal) {
        continue;
      }
      unsigned warmth = 0;
      for (const std::optional<std::size_t>& forerunner : forerunners_[place]) {
        warmth = (2 * warmth) + (forerunner ? 1 : 0);
      }
      const std::optional kind = platform_.kind_of(place);
      needs_every_qp_ = needs_every_qp_ || !kind;
      groups_[{kind.value_or(~place), *flow.message_B, warmth}].places.push_back(place);
    }
  }

  void choose_samples(Group& group) {
    const auto size_of = [this](std::size_t place) { return flows_[place].size_B; };
    std::ranges::stable_sort(group.places, {}, size_of);
    for (const std::size_t place : group.places) {
      const std::uint64_t last_B = group.samples.empty() ? 0 : size_of(group.samples.back());
      if (size_of(place) == last_B ||
          (size_of(place) <= last_B + (last_B / 10) && size_of(place) < size_of(group.places.back()))) {
        continue;
      }
      group.samples.push_back(place);
      lone_size_B_[place] = size_of(place);
      // Its forerunners warm the TLBs, for which one message will do.
      for (const std::optional<std::size_t>& first : forerunners_[place]) {
        if (first) {
          lone_size_B_[*first] =
              std::max(lone_size_B_[*first], std::min(size_of(*first), *list_.flows[*first].message_B));
        }
      }
    }
  }

  /// By place. The flows keep their order in the list, which gives QPs their numbers, and start in their order in time.
  [[nodiscard]] std::vector<sim::Time> simulate_alone() const {
    // Time enough for a slow host to take what its NIC still holds.
    constexpr sim::Time kRest = std::chrono::milliseconds(1);
    FlowList lone;
    std::vector<std::optional<std::size_t>> lone_place(flows_.size());
    for (std::size_t place = 0; place < flows_.size(); ++place) {
      if (const Flow& flow = list_.flows[place]; lone_size_B_[place] > 0 || needs_every_qp_) {
        lone_place[place] = lone.flows.size();
        lone.flows.push_back({.from = flow.from,
                              .to = flow.to,
                              .size_B = std::max<std::uint64_t>(1, lone_size_B_[place]),
                              .start = sim::kNever,
                              .priority = flow.priority,
                              .connection = list_.connection_of(place),
                              .message_B = flow.message_B});
      }
    }
    Flow* before = nullptr;
    for (const std::size_t place : order_) {
      if (!lone_place[place]) {
        continue;
      }
      if (before == nullptr) {
        lone.flows[*lone_place[place]].start = start_of(place);
      } else {
        before->fires = {lone.triggers.size()};
        lone.triggers.push_back({.flows = {*lone_place[place]}, .delay = kRest});
      }
      before = &lone.flows[*lone_place[place]];
    }
    const std::vector<FlowTime> results = platform_.simulate(std::move(lone));
    std::vector<sim::Time> times;
    std::ranges::transform(lone_place, std::back_inserter(times), [&](std::optional<std::size_t> place) {
      return place ? *results.at(*place).completion : sim::Time{};
    });
    return times;
  }

  [[nodiscard]] sim::Time interpolate(const Group& group, std::size_t place, std::span<const sim::Time> times) const {
    const auto size_of = [this](std::size_t other) { return static_cast<double>(flows_[other].size_B); };
    const auto above = std::ranges::lower_bound(group.samples, size_of(place), {}, size_of);
    if (above == group.samples.begin()) {
      return times[*above];
    }
    const std::size_t below = above[-1];
    const double short_of_above = (size_of(*above) - size_of(place)) / (size_of(*above) - size_of(below));
    return times[*above] - std::chrono::round<sim::Time>((times[*above] - times[below]) * short_of_above);
  }

  const FlowList& list_;
  std::span<FlowTime> flows_;
  const LonePlatform& platform_;
  /// The places, in order of start.
  std::vector<std::size_t> order_;
  // By place. A flow of size 0 is not simulated again.
  std::vector<std::uint64_t> lone_size_B_;
  std::vector<Forerunners> forerunners_;
  std::map<Likeness, Group> groups_;
  bool needs_every_qp_ = false;
};

}  // namespace

void find_ideal_times(const FlowList& list, std::span<FlowTime> flows, const LonePlatform& platform) {
  IdealTimes(list, flows, platform).find();
}

}  // namespace nicsim::workloads
