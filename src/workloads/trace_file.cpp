#include "workloads/trace_file.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <map>
#include <optional>
#include <regex>
#include <span>
#include <utility>

#include "config/numerals.h"
#include "config/quantity.h"
#include "config/word_table.h"

namespace nicsim::workloads {
namespace {

using sim::InputError;
using Fields = std::vector<std::string>;

constexpr std::size_t kMostRequests = 5'000'000;
constexpr std::size_t kMostNames = 65536;
constexpr std::size_t kLongestLine = 4096;
constexpr std::uint64_t kMostReach_B = 4 * sim::kGiB;

enum Column : std::uint8_t { kTime, kQp, kOperation, kRegion, kOffset, kSize, kColumns };
/// The first name of each is the usual one.
constexpr std::array<std::string_view, kColumns> kColumnNames = {"time|timestamp|t", "qp|qpn", "operation|op|opcode",
                                                                 "region|mr",        "offset", "size|length|bytes"};

std::string_view name_of(std::size_t column) {
  return kColumnNames.at(column).substr(0, kColumnNames.at(column).find('|'));
}

std::optional<Verb> verb_of(std::string_view word) {
  for (const std::string_view prefix : {"ibv_wr_", "rdma_"}) {
    word.remove_prefix(word.starts_with(prefix) ? prefix.size() : 0);
  }
  static const std::map<std::string_view, Verb> verbs = {{"write", Verb::write},
                                                         {"read", Verb::read},
                                                         {"send", Verb::send},
                                                         {"atomic", Verb::atomic},
                                                         {"fetch_add", Verb::atomic}};
  const auto found = verbs.find(word);
  return found != verbs.end() ? std::optional(found->second) : std::nullopt;
}

struct Layout {
  char separator = ',';
  bool has_header = false;
  std::array<std::size_t, kColumns> places{0, 1, 2, 3, 4, 5};
  /// The unit of each column, as in `time_us`, `time (us)` or `size [KiB]`.
  std::array<std::string, kColumns> units{};
  std::size_t width = kColumns;
  std::optional<std::size_t> node_place{};
};

std::optional<Layout> as_header(const Fields& fields, char separator) {
  static const std::regex titled(R"(^[# ]*([a-z]+)[ _(\[]*([^ )\]]*)[ )\]]*$)");
  Layout layout{separator, true};
  layout.width = fields.size();
  std::array<bool, kColumns> is_found{};
  for (std::size_t place = 0; place < fields.size(); ++place) {
    layout.node_place = fields[place].starts_with("node") ? place : layout.node_place;
    std::smatch match;
    for (std::size_t column = 0; column < kColumns && std::regex_match(fields[place], match, titled); ++column) {
      if (std::ranges::count(sim::split(kColumnNames.at(column), '|'), match.str(1)) == 0) {
        continue;
      }
      sim::refuse_if(std::exchange(is_found.at(column), true), "two columns could be the {}; rename or remove one",
                     name_of(column));
      layout.places.at(column) = place;
      layout.units.at(column) = match.str(2) == "bytes" ? "" : match.str(2);
    }
  }
  const auto missing = static_cast<std::size_t>(std::ranges::find(is_found, false) - is_found.begin());
  if (missing < kColumns && std::ranges::count(is_found, true) >= 4) {
    throw InputError(fmt::format("the header has no column '{}'; add it", name_of(missing)));
  }
  return missing == kColumns ? std::optional(layout) : std::nullopt;
}

bool is_comment(const std::string& line) { return line.starts_with('#') && !sim::is_spreadsheet_error(line); }

/// The layout, if this line is the header or a first row that has none above it.
std::optional<Layout> layout_of(const std::string& line) {
  for (const char separator : {',', ';', '\t', '|', ' '}) {
    const Fields fields = sim::fields_of(line, separator);
    if (fields.size() >= kColumns && verb_of(fields[kOperation]) && !is_comment(line)) {
      return Layout{separator};
    }
    if (const std::optional layout = fields.size() >= 4 ? as_header(fields, separator) : std::nullopt) {
      return layout;
    }
  }
  return std::nullopt;
}

/// No way of writing a bare number mends a unit in the header, so the refusal names the header.
std::uint64_t scale_of_column(const std::string& unit, sim::Dimension dimension) {
  try {
    return sim::parse_quantity("1" + unit, dimension);
  } catch (const InputError&) {
    throw InputError(fmt::format("the unit '{}' in the header is unknown or ambiguous; there, write {}", unit,
                                 dimension == sim::Dimension::time ? "s, ms, us, ns or ps" : "B, KiB, MiB or GiB"));
  }
}

std::uint64_t parse_size(const std::string& text, const std::string& unit) {
  const bool is_hex = text.starts_with("0x");
  const std::optional value = sim::exact_number<std::uint64_t>(text.substr(is_hex ? 2 : 0), is_hex ? 16 : 10);
  if (value && (unit.empty() || unit == "b")) {
    return *value;
  }
  const bool is_bare = !text.empty() && std::isdigit(static_cast<unsigned char>(text.back())) != 0;
  // Only a unit of its own that is above a byte makes decimals the likelier reading of a point.
  sim::refuse_if(sim::could_part_thousands(text, ',') ||
                     (sim::could_part_thousands(text, '.') && text.find_first_of("kmg") == std::string::npos),
                 "'{}' could have a thousands separator or decimals; write digits alone", text);
  if (is_bare && !unit.empty()) {
    scale_of_column(unit, sim::Dimension::size);
  }
  return sim::parse_quantity(sim::with_decimal_point(text) + (is_bare ? unit : ""), sim::Dimension::size);
}

/// Returns femtoseconds. Clocks may count from 1970, which takes more digits than a double has.
long double parse_time(const std::string& typed, const std::string& column_unit) {
  const std::string text = sim::with_decimal_point(typed);
  long double value = 0;
  const auto [rest, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  const std::string own_unit = sim::normalised(rest);
  sim::refuse_if(error != std::errc() || !std::isfinite(value) || value < 0 ||
                     own_unit.find_first_of("0123456789.,") != std::string::npos,
                 "'{}' is not a time; write one such as 1.5us", typed);
  const std::string& unit = own_unit.empty() ? column_unit : own_unit;
  sim::refuse_if(unit.empty() && value != 0, "the time '{}' has no unit; write it as {}ns, or name the column time_ns",
                 text, text);
  thread_local std::pair<std::string, long double> scale;
  if (!unit.empty() && unit != scale.first) {
    scale = {unit, static_cast<long double>(own_unit.empty() ? scale_of_column(unit, sim::Dimension::time)
                                                             : sim::parse_quantity("1" + unit, sim::Dimension::time))};
  }
  return value * scale.second;
}

/// A time such as 1,500us has decimals only if other times of its trace show decimal commas.
class TimeMarks {
 public:
  void see(const std::string& time, std::size_t line) {
    has_decimal_commas_ = has_decimal_commas_ || sim::has_decimal_comma(time);
    for (const char mark : {',', '.'}) {
      if (sim::could_part_thousands(time, mark)) {
        first_with_.try_emplace(mark, line, time);
      }
    }
  }

  void refuse_doubtful(const std::string& label) const {
    if (const auto first = first_with_.find(sim::doubtful_mark(has_decimal_commas_)); first != first_with_.end()) {
      const auto& [line, time] = first->second;
      throw InputError(fmt::format("{}:{}: {}", label, line, sim::explain_doubtful_mark(time)));
    }
  }

 private:
  bool has_decimal_commas_ = false;
  /// By mark: the first line in which it could part thousands, and that time.
  std::map<char, std::pair<std::size_t, std::string>> first_with_;
};

class Reader {
 public:
  TimeMarks marks;

  void read(const std::string& line, std::size_t number) {
    sim::refuse_if(line.size() > kLongestLine, "the line is longer than 4,096 characters; is this a trace?");
    if (!layout_) {
      layout_ = layout_of(line);
      sim::refuse_if(layout_ && !layout_->has_header && has_title_,
                     "the lines above this one are neither requests nor a header; begin with "
                     "time_ns,qp,operation,region,offset,size");
      has_title_ = has_title_ || (!line.empty() && !is_comment(line));
      if (!layout_ || layout_->has_header) {
        return;
      }
    }
    if (const Fields fields = sim::fields_of(line, layout_->separator);
        !is_comment(line) && !std::ranges::all_of(fields, &std::string::empty)) {
      add(fields);
      marks.see(fields[layout_->places[kTime]], number);
    }
  }

  RequestTrace finish() {
    sim::refuse_if(trace_.requests.empty(),
                   "it has no requests; write a header time_ns,qp,operation,region,offset,size and rows such as "
                   "0,0,write,0,0,4096");
    const auto [first, last] = std::ranges::minmax(times_);
    sim::refuse_if(last - first > static_cast<long double>(sim::kLongestRun.count()) / 2,
                   "it lasts longer than 30 minutes; check the unit of its times");
    for (std::size_t i = 0; i < times_.size(); ++i) {
      trace_.requests[i].at = sim::Time(std::llround(times_[i] - first));
    }
    std::ranges::stable_sort(trace_.requests, {}, &RequestTrace::Request::at);
    trace_.qps = static_cast<std::uint32_t>(qps_.size());
    return std::move(trace_);
  }

 private:
  static std::uint32_t number_of(std::map<std::string, std::uint32_t>& names, const std::string& name) {
    const std::uint32_t number = names.emplace(name, names.size()).first->second;
    sim::refuse_if(names.size() > kMostNames, "a trace may name 65,536 QPs and as many regions");
    return number;
  }

  void add(const Fields& fields) {
    sim::refuse_if(fields.size() > layout_->width &&
                       !std::ranges::all_of(std::span(fields).subspan(layout_->width), &std::string::empty),
                   "the row has more than {} fields; quote a field that holds the separator", layout_->width);
    const auto field = [&](Column column) -> const std::string& {
      const std::size_t place = layout_->places.at(column);
      sim::refuse_if(place >= fields.size() || fields[place].empty(), "the row has no {}; fill it in", name_of(column));
      return fields[place];
    };
    const std::optional verb = verb_of(field(kOperation));
    sim::refuse_if(!verb, "'{}' is not an operation; choose from write, read, send, atomic", field(kOperation));
    const std::uint64_t offset_B = parse_size(field(kOffset), layout_->units[kOffset]);
    const std::uint64_t size_B = parse_size(field(kSize), layout_->units[kSize]);
    sim::refuse_if(
        size_B > sim::kGiB || offset_B > kMostReach_B,
        "a message may have 1 GiB, and all regions together 4 GiB; give offsets into a region, not addresses");
    sim::refuse_if(verb == Verb::atomic && (size_B != 8 || offset_B % 8 != 0),
                   "an atomic has size 8, and an offset that is a multiple of 8");
    sim::refuse_if(trace_.requests.size() == kMostRequests, "a trace may have 5,000,000 requests; split it");
    const std::uint32_t region = number_of(regions_, field(kRegion));
    trace_.regions_B.resize(regions_.size());
    const std::uint64_t before_B =
        std::exchange(trace_.regions_B[region], std::max(trace_.regions_B[region], offset_B + size_B));
    reach_B_ += trace_.regions_B[region] - before_B;
    sim::refuse_if(reach_B_ > kMostReach_B, "the regions together reach past 4 GiB; use smaller offsets");
    times_.push_back(parse_time(field(kTime), layout_->units[kTime]));
    const std::uint8_t node = node_of(fields);
    trace_.requests.push_back({{},
                               offset_B,
                               static_cast<std::uint32_t>(size_B),
                               number_of(qps_, std::to_string(node) + field(kQp)),
                               region,
                               *verb,
                               node});
  }

  [[nodiscard]] std::uint8_t node_of(const Fields& fields) const {
    if (!layout_->node_place) {
      return 0;
    }
    const std::string name = *layout_->node_place < fields.size() ? fields[*layout_->node_place] : "";
    static const std::regex node(R"((node ?)?([01])([.,]0+)?)");
    std::smatch match;
    sim::refuse_if(!std::regex_match(name, match, node), "'{}' is not a node; write 0 or 1", name);
    return match.str(2) == "1" ? 1 : 0;
  }

  std::optional<Layout> layout_;
  bool has_title_ = false;
  RequestTrace trace_;
  std::vector<long double> times_;
  std::map<std::string, std::uint32_t> qps_, regions_;
  std::uint64_t reach_B_ = 0;
};

}  // namespace

RequestTrace parse_trace(std::string_view text, const std::string& label) {
  Reader reader;
  sim::for_each_line(text, label, [&](const std::string& line, std::size_t number) { reader.read(line, number); });
  reader.marks.refuse_doubtful(label);
  return sim::at_place(label, [&] { return reader.finish(); });
}

}  // namespace nicsim::workloads
