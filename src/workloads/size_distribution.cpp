#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "config/numerals.h"
#include "config/quantity.h"
#include "sim/random.h"
#include "workloads/flow_list.h"

namespace nicsim::workloads {
namespace {

using SizeLine = sim::WordTable::Line;

/// For telling what a line is, before it is read and checked.
double rough_value(const std::string& word) { return std::strtod(sim::with_decimal_point(word).c_str(), nullptr); }

/// What a header may call the column of shares, as a regular expression.
constexpr std::string_view kShareName =
    R"((?:cum[a-z]*[._ ]*)?(?:e?cdf|share|prob|percent|pct|fraction|quantile|cum)\w*(?: ?[(\[]%[)\]])?)";

/// A sum of rounded shares may fall just short.
bool is_about(double share, double whole) { return std::abs((share / whole) - 1) <= 1e-6; }
bool is_whole_share(double share) { return is_about(share, 1) || is_about(share, 100); }

/// Sizes with their cumulative shares, between which it is linear.
class SizeDistribution {
 public:
  /// Warnings are added to `list`.
  SizeDistribution(const sim::WordTable& table, const FlowReading& reading, FlowList& list) : table_(table) {
    // Homa's files begin with their mean.
    const bool has_mean = table.lines.size() > 1 && table.lines.front().words.size() == 1;
    const auto rows = std::span(table.lines).subspan(has_mean ? 1 : 0);
    const auto first = std::ranges::find_if(rows, &SizeLine::begins_with_number);
    table.refuse_if(first == rows.end(), rows.front(), "no row follows; write a size and its cumulative share in each");
    const double unit_B = choose_unit(*first, has_mean, reading, list);
    read_points({first, rows.end()}, unit_B);
    if (has_mean) {
      fit_to_mean(unit_B, list);
    } else if (!table.title.empty()) {
      refuse_lost_row(table.title.back(), *first);
    }
  }

  [[nodiscard]] double mean_B() const { return mean_of(points_); }

  /// `share` is below 1.
  [[nodiscard]] std::uint64_t size_at(double share) const {
    const auto above = std::ranges::upper_bound(points_, share, {}, &Point::share);
    const Point& below = above[-1];
    const double size_B = std::lerp(below.size_B, above->size_B, (share - below.share) / (above->share - below.share));
    return std::max<std::uint64_t>(1, static_cast<std::uint64_t>(std::llround(size_B)));
  }

 private:
  struct Point {
    double size_B;
    double share;
  };

  static double mean_of(const std::vector<Point>& points) {
    double mean_B = 0;
    for (std::size_t i = 1; i < points.size(); ++i) {
      mean_B += (points[i].share - points[i - 1].share) * (points[i].size_B + points[i - 1].size_B) / 2;
    }
    return std::max(mean_B, 1.0);
  }

  // pFabric's files have three columns, as ns-2 reads them, and count packets of 1460 B. So does one of Homa's.
  double choose_unit(const SizeLine& row, bool has_mean, const FlowReading& reading, FlowList& list) const {
    constexpr std::uint64_t kPacket_B = 1460;
    const SizeUnit unit = size_unit_above(table_, row, list);
    const bool counts_packets =
        !unit.scale_B && (!unit.name.empty() || row.words.size() == 3 || (has_mean && reading.size_B));
    sim::refuse_if(!counts_packets && reading.size_B, "{}: the file gives the sizes; leave out -s", table_.label);
    if (counts_packets && !reading.size_B) {
      list.warnings.push_back(fmt::format("{}: the sizes count packets of {} B, as pFabric's do; -s gives another size",
                                          table_.place(row), kPacket_B));
    }
    return counts_packets ? static_cast<double>(std::max<std::uint64_t>(1, reading.size_B.value_or(kPacket_B)))
                          : unit.scale_B.value_or(1);
  }

  /// A first row whose size is spoilt would pass for a title.
  void refuse_lost_row(const SizeLine& above, const SizeLine& first) const {
    const bool commas_part =
        first.text.find(',') != std::string::npos && first.words.back().find(',') == std::string::npos;
    const std::string share = commas_part ? sim::split(above.words.back(), ',').back() : above.words.back();
    table_.refuse_if(sim::WordTable::is_number(share) && rough_value(share) <= rough_value(first.words.back()), above,
                     "this line ends like a row, and has no size; correct it, or make it a comment with #");
  }

  [[nodiscard]] Point read_point(SizeLine line, const SizeLine& first, double unit_B) const {
    table_.refuse_if(line.words.size() != first.words.size() || line.words.size() < 2 || line.words.size() > 3, line,
                     "write a size and its cumulative share in each row, and nothing else");
    table_.refuse_if(
        line.words.size() == 3 && (line.words[1] != first.words[1] || !sim::WordTable::is_number(line.words[1]) ||
                                   !sim::WordTable::is_number(line.words[2])),
        line,
        "three columns are pFabric's only if they are numbers, and the second never changes; keep just the "
        "size and its cumulative share");
    if (line.words.back().ends_with('%')) {
      line.words.back().pop_back();
    }
    return {unit_B * table_.real(line, 0, "the size", kLargestFlow_B / unit_B),
            table_.real(line, line.words.size() - 1, "the share", 100)};
  }

  /// The header's order decides, unless one column is too high for a share. Without a header the last row does.
  [[nodiscard]] bool has_share_first(std::span<const SizeLine> rows) const {
    const std::vector<std::string>& last = rows.back().words;
    if (last.size() != 2 || rough_value(last[0]) > 100) {
      return false;
    }
    const auto is_headed = [&](std::string_view left, std::string_view right) {
      // The names are neighbours, which those in a title such as "CDF of sizes" are not.
      return !table_.unit_above(rows.front(), fmt::format(R"(^[# "]*(?:{})\W+)", left), right).empty();
    };
    constexpr std::string_view kSizeName =
        R"((?:(?:flow|message|msg)[ _]?)?(?:size|length|bytes|[kmg]i?b|packets|pkts)\w*(?: ?[(\[]\w+[)\]])?)";
    const double left = rough_value(last[0]);
    const double right = rough_value(last[1]);
    if (is_headed(kShareName, kSizeName) || last[0].ends_with('%')) {
      return true;
    }
    return right > 100 ? is_whole_share(left)
                       : is_about(left, 1) && !is_whole_share(right) && !is_headed(kSizeName, kShareName);
  }

  void read_points(std::span<const SizeLine> rows, double unit_B) {
    const bool is_reversed = has_share_first(rows);
    for (SizeLine line : rows) {
      if (is_reversed) {
        std::ranges::reverse(line.words);
      }
      const Point point = read_point(line, rows.front(), unit_B);
      table_.refuse_if(!points_.empty() && (point.size_B < points_.back().size_B || point.share < points_.back().share),
                       line, "a size or a share falls; sort the rows, and make the shares cumulative");
      points_.push_back(point);
    }
    const double whole = points_.back().share;
    table_.refuse_if(!is_whole_share(whole), rows.back(), "the shares must end at 1 or at 100; add the last row");
    for (Point& point : points_) {
      point.share /= whole;
    }
    // A first share above 0 belongs to the first size.
    points_.insert(points_.begin(), {points_.front().size_B, 0});
  }

  /// Homa draws only the sizes that are listed. The mean in the first line shows whether a file is meant so.
  void fit_to_mean(double unit_B, FlowList& list) {
    constexpr double kTolerance = 0.02;
    const SizeLine& line = table_.lines.front();
    const double stated_B = unit_B * table_.real(line, 0, "the mean", kLargestFlow_B);
    table_.refuse_if(stated_B < points_.front().size_B, line,
                     "one number is neither a row nor, at this size, the mean; write a size and its share");
    const auto error_of = [&](const std::vector<Point>& points) { return std::abs((stated_B / mean_of(points)) - 1); };
    std::vector<Point> steps;
    for (std::size_t i = 1; i < points_.size(); ++i) {
      steps.insert(steps.end(), {{points_[i].size_B, points_[i - 1].share}, points_[i]});
    }
    if (error_of(steps) <= std::min(kTolerance, error_of(points_))) {
      points_ = std::move(steps);
    } else if (error_of(points_) > kTolerance) {
      list.warnings.push_back(fmt::format("{}: this mean of {:.1f} B is not used, for the rows give {:.1f} B",
                                          table_.place(line), stated_B, mean_B()));
    }
  }

  const sim::WordTable& table_;
  std::vector<Point> points_;
};

}  // namespace

SizeUnit size_unit_above(const sim::WordTable& table, const sim::WordTable::Line& row, FlowList& list) {
  // Bits and a bare prefix count only after the column's name, as they could belong to a rate or a title.
  SizeUnit unit{table.unit_above(row, "(?:sizes?|length)(?:,(?= in ))?",
                                 R"((?:[kmg]i?|kilo|mega|giga)?bits?|[kmg]i?(?! *[=\d]))")};
  if (unit.name.empty()) {
    // Another unit may also stand in brackets, be the first of two names, or follow the name of the shares.
    const std::string names = fmt::format(
        R"((?:sizes?|length)(?:,(?= ))?|[a-z](?=_)|[(\[](?=\w+[)\]])|^[# "]*(?=\w+\W+\w+\W*$)|^[# "]*{}\W+)",
        kShareName);
    unit.name = table.unit_above(row, names, "(?:[kmg]i?|kilo|mega|giga)?b(?:ytes?)?|packets?|pkts?");
  }
  table.refuse_if(unit.name.starts_with("bit"), row,
                  "the header counts the sizes in bits; divide them by 8, and write size_B");
  if (unit.name.empty() || unit.name.starts_with('p')) {
    return unit;
  }
  const bool is_binary = unit.name.substr(1).starts_with("ib") || unit.name.ends_with('i');
  const bool counts_bits = unit.name.find("bit") != std::string::npos;
  const std::size_t power = std::string_view("bkmg").find(unit.name.front());
  unit.scale_B = std::pow(is_binary ? 1024 : 1000, power) / (counts_bits ? 8 : 1);
  if (power > 0 && !is_binary && !counts_bits) {
    list.warnings.push_back(fmt::format("{}: the header's unit is taken as {:.0f} B; write {}iB for the binary one",
                                        table.place(row), *unit.scale_B, "BKMG"[power]));
  }
  return unit;
}

// A Poisson process, between nodes that are drawn evenly.
FlowList draw_flows(const sim::WordTable& table, const FlowReading& reading, const NetworkFacts& network) {
  constexpr std::uint64_t kFlowStream = 0xF10'0000;
  FlowList list;
  const SizeDistribution sizes(table, reading, list);
  const std::uint64_t count = reading.count.value_or(1000);
  sim::refuse_if(!reading.load,
                 "{}: this is a distribution of sizes; say how full the nodes' links are to be, as in --load 0.3",
                 table.label);
  sim::refuse_if(count > kMostFlows, "a run takes at most {} flows; lower -n", kMostFlows);
  const std::chrono::duration<double> mean_gap(8 * sizes.mean_B() / (*reading.load * network.capacity_bps));
  sim::Random random(reading.seed, kFlowStream);
  list.dialect = Dialect::cdf;
  for (std::chrono::duration<double> start{}; list.flows.size() < count;
       start -= mean_gap * std::log1p(-random.fraction())) {
    sim::refuse_if(start > kLatestStart, "the flows would start later than 30 minutes; raise --load, or lower -n");
    const auto from = static_cast<unsigned>(random.below(network.nodes));
    const auto to = static_cast<unsigned>((from + 1 + random.below(network.nodes - 1)) % network.nodes);
    list.flows.push_back(
        {from, to, sizes.size_at(random.fraction()), std::chrono::round<std::chrono::nanoseconds>(start)});
  }
  return list;
}

}  // namespace nicsim::workloads
