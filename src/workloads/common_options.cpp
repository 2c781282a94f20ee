#include "workloads/common_options.h"

#include <set>

#include "config/numerals.h"
#include "sim/random.h"
#include "software/verbs/device.h"
#include "workloads/kind.h"

namespace nicsim::workloads {
namespace {

constexpr std::string_view kNodeNumbers = "0..4095";

unsigned parse_numbered(const std::string& text, std::string_view prefix, std::string_view allowed) {
  const std::string name = sim::normalised(text);
  return static_cast<unsigned>(
      sim::parse_quantity(name.substr(name.starts_with(prefix) ? prefix.size() : 0), sim::Dimension::count, allowed));
}

}  // namespace

std::vector<std::uint32_t> read_sizes(Order& order, std::optional<std::uint64_t> usual_B, std::uint64_t largest_B) {
  if (!order.has(option::kAllSizes)) {
    return {order.number<std::uint32_t>(option::kSize, usual_B)};
  }
  refuse_if(order.has(option::kSize), "-a runs every size; give either -s or -a");
  std::vector<std::uint32_t> sizes_B;
  for (std::uint32_t size_B = 2; size_B <= largest_B; size_B *= 2) {
    sizes_B.push_back(size_B);
  }
  order.note(option::kSize, with_commas(sizes_B));
  return sizes_B;
}

std::uint32_t read_path_mtu(Order& order) {
  const std::uint32_t largest_B = verbs::largest_path_mtu(order.facts.link_mtu_B);
  const auto mtu_B = order.number<std::uint32_t>(option::kMtu, largest_B);
  refuse_if(mtu_B > largest_B, "-m {} needs link.mtu of at least {}, and it is {}; lower -m or raise link.mtu", mtu_B,
            mtu_B + proto::kPathMtuAllowance_B, order.facts.link_mtu_B);
  return mtu_B;
}

std::vector<unsigned> read_nics(Order& order, const std::vector<unsigned>& usual) {
  const auto parse = [](const std::string& text) {
    std::vector<unsigned> nics;
    for (const std::string& item : sim::split(text, ',')) {
      nics.push_back(parse_numbered(item, "nic", "0..15"));
    }
    return nics;
  };
  std::vector nics = order.parsed(option::kNic, parse).value_or(usual);
  order.note(option::kNic, fmt::format("nic{}", fmt::join(nics, ",nic")));
  return nics;
}

unsigned read_nic(Order& order) {
  const std::vector nics = read_nics(order);
  refuse_if(nics.size() > 1 || nics.front() >= order.facts.nics, "-d: name one NIC that both nodes have");
  return nics.front();
}

std::vector<unsigned> given_list(const Order& order, const Option& option, std::string_view prefix,
                                 std::string_view allowed) {
  constexpr std::size_t kLongest = 4096;
  const auto parse = [&](const std::string& text) {
    std::vector<unsigned> items;
    for (const std::string& item : sim::split(text, ',')) {
      const std::size_t dash = item.find('-');
      const unsigned first = parse_numbered(item.substr(0, dash), prefix, allowed);
      const unsigned last = dash == std::string::npos ? first : parse_numbered(item.substr(dash + 1), prefix, allowed);
      refuse_if(last < first || items.size() > kLongest, "name each {} once, as in 1,4-7", prefix);
      for (unsigned next = first; next <= last; ++next) {
        items.push_back(next);
      }
    }
    return items;
  };
  return order.parsed(option, parse).value_or(std::vector<unsigned>());
}

std::optional<double> given_positive(const Order& order, const Option& option, double most, std::string_view example) {
  return order.parsed(option, [&](const std::string& text) {
    const double value = sim::exact_number<double>(text).value_or(0);
    refuse_if(!(value > 0 && value <= most), "'{}' is not a number above 0 and up to {}, such as {}", text, most,
              example);
    return value;
  });
}

std::vector<sim::NodePair> choose_pairs(const Order& order, Shape shape, bool is_loopback) {
  const unsigned nodes = order.facts.network.nodes;
  std::vector from = given_list(order, option::kFrom, "node", kNodeNumbers);
  const unsigned to =
      order.parsed(option::kTo, [](const std::string& text) { return parse_numbered(text, "node", kNodeNumbers); })
          .value_or(shape == Shape::incast || from == std::vector{1U} ? 0 : 1);
  const bool has_senders = !from.empty();
  for (unsigned node = 0; !has_senders && node < nodes; ++node) {
    if (shape == Shape::permutation || (node != to && (shape == Shape::incast || from.empty()))) {
      from.push_back(node);
    }
  }
  const unsigned highest = std::max(to, std::ranges::max(from));
  refuse_if(highest >= nodes, "there is no node{}; choose from node0 to node{}{}", highest, nodes - 1,
            highest < order.facts.network.most_nodes ? fmt::format(", or add --set nodes={}", highest + 1) : "");
  refuse_if(std::set(from.begin(), from.end()).size() < from.size(), "--from names a node twice");
  refuse_if(shape == Shape::pair && from.size() > 1, "{} takes one node in --from; for more, run incast",
            order.kind.name);
  refuse_if(shape == Shape::permutation && from.size() < 2, "{} needs two nodes or more in --from", order.kind.name);
  refuse_if(shape != Shape::permutation && !is_loopback && std::ranges::count(from, to) > 0,
            "node{} would send to itself; change --from or --to", to);
  std::vector<sim::NodePair> pairs;
  pairs.reserve(from.size());
  for (const unsigned client : from) {
    pairs.push_back({client, shape == Shape::permutation || is_loopback ? client : to});
  }
  // Sattolo's shuffle leaves no node in its place.
  constexpr std::uint64_t kPermutationStream = 0x9E53'0000;
  sim::Random random(order.facts.seed, kPermutationStream);
  for (std::size_t i = from.size() - 1; shape == Shape::permutation && i > 0; --i) {
    std::swap(pairs[i].to, pairs[random.below(i)].to);
  }
  return pairs;
}

void note_pairs(Order& order, const std::vector<sim::NodePair>& pairs) {
  std::vector<std::string> texts;
  std::ranges::transform(pairs, std::back_inserter(texts),
                         [](sim::NodePair pair) { return fmt::format("{}>{}", pair.from, pair.to); });
  order.record["pairs"] = with_commas(texts);
}

std::uint64_t most_messages(std::uint64_t iterations, std::optional<sim::Time> duration, std::uint64_t size_B) {
  constexpr std::uint64_t kBytesPerNs = 100, kShortest_B = 200;
  if (iterations != kEndless || !duration) {
    return iterations;
  }
  const auto duration_ns = static_cast<std::uint64_t>(sim::to_ns(*duration));
  return std::min(kEndless, 1 + (duration_ns * kBytesPerNs / std::max(size_B, kShortest_B)));
}

void check_samples(const Order& order, bool keeps_samples) {
  refuse_if(keeps_samples && order.given(option::kIterations) > kMostLatencySamples,
            "{} keeps every sample, and takes at most -n {}", order.kind.name, kMostLatencySamples);
}

void check_window(std::uint64_t window_B, std::uint64_t needed_B, std::string_view content, std::string_view smaller) {
  refuse_if(needed_B > kLargestBuffer_B, "--window must hold {}, which is {}, and may be at most {}; {}", content,
            size_text(needed_B), size_text(kLargestBuffer_B), smaller);
  refuse_if(window_B < needed_B, "--window must hold {}: at least {}", content, size_text(needed_B));
}

}  // namespace nicsim::workloads
