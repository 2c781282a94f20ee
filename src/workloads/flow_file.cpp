#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "config/quantity.h"
#include "workloads/flow_list.h"

namespace nicsim::workloads {
namespace {

using sim::WordTable;

/// The count and the rows of HPCC, ns3-rdma and ConWeave.
class CountedFlows {
 public:
  CountedFlows(const WordTable& table, const FlowReading& reading, const NetworkFacts& network)
      : table_(table), reading_(reading), network_(network), rows_(std::span(table.lines).subspan(1)) {
    const WordTable::Line& head = table.lines.front();
    table.refuse_if(head.words.size() > 2 || (head.words.size() == 2 && WordTable::is_number(head.words.back())), head,
                    "the count of flows is missing; put it in a line of its own above the rows, in digits alone");
    // HPCC's generator writes the true count over an estimate, whose last digit may stay.
    if (!rows_.empty() && rows_.front().words.size() == 1 && rows_.front().words.front().size() == 1) {
      rows_ = rows_.subspan(1);
    }
    // The names of the columns may stand below the count.
    rows_ = {std::ranges::find_if(rows_, &WordTable::Line::begins_with_number), rows_.end()};
    const auto listed = static_cast<std::uint64_t>(
        std::ranges::find_if_not(rows_, &WordTable::Line::begins_with_number) - rows_.begin());
    std::uint64_t count = table.whole(head, 0, "the count of flows", 1ULL << 40U);
    if (listed > 0 && count / 10 == listed) {
      list.warnings.push_back(fmt::format("{}: the count {} is taken as {} with a stray digit, for so many rows follow",
                                          table.place(head), count, listed));
      count = listed;
    }
    table.refuse_if(count > listed, head, "the file counts {} flows, and {} rows follow; {}", count, listed,
                    listed < rows_.size() ? fmt::format("they end at line {}, which is no row", rows_[listed].number)
                    : listed > 0          ? "correct the count"
                                          : "add them");
    table.refuse_if(count == 0 || count > kMostFlows, head, "a run takes from 1 to {} flows; change the count",
                    kMostFlows);
    if (listed > count) {
      list.warnings.push_back(fmt::format("{}: the file counts {} flows, so this row and the rest are left out",
                                          table.place(rows_[count]), count));
    }
    list.dialect = choose_dialect();
    choose_units();
    std::vector<const WordTable::Line*> lines;
    for (const WordTable::Line& row : rows_.first(count)) {
      list.flows.push_back(read_row(row));
      lines.push_back(&row);
    }
    check_nodes(table, list.flows, lines, network);
    check_priorities();
  }

  FlowList list;

 private:
  [[nodiscard]] Dialect choose_dialect() const {
    table_.refuse_if(
        !reading_.dialect && rows_.front().words.size() == 6, rows_.front(),
        "six columns fit two dialects; add --dialect hpcc if the last three are a port, bytes and a start, "
        "or --dialect ns3-rdma if they are packets, a start and an end");
    return reading_.dialect.value_or(Dialect::conweave);
  }

  void choose_units() {
    constexpr std::uint64_t kUsualPacket_B = 1000;
    const SizeUnit unit = size_unit_above(table_, rows_.front(), list);
    if (unit.scale_B || (unit.name.empty() && list.dialect != Dialect::ns3_rdma)) {
      sim::refuse_if(reading_.size_B.has_value(), "{}: the file gives the sizes; leave out -s", table_.label);
      size_unit_B_ = unit.scale_B;
    } else {
      packet_B_ = std::max<std::uint64_t>(1, reading_.size_B.value_or(kUsualPacket_B));
    }
    if (const std::string name = table_.unit_above(rows_.front(), "start|times?", "s|ms|us|\u00b5s|ns|ps");
        !name.empty()) {
      time_unit_ = sim::Time(sim::parse_quantity("1" + name, sim::Dimension::time));
      time_unit_name_ = name;
    }
  }

  void check_priorities() const {
    unsigned used = 0;
    for (const Flow& flow : list.flows) {
      used |= 1U << *flow.priority;
    }
    for (std::size_t place = 0; place < list.flows.size(); ++place) {
      const unsigned priority = *list.flows[place].priority;
      table_.refuse_if((network_.priorities >> priority & 1U) == 0, rows_[place],
                       "PFC does not protect priority {}; add --set link.more_lossless={}", priority,
                       network_.priorities | used);
    }
  }

  [[nodiscard]] std::uint64_t size_in(const WordTable::Line& row, std::size_t column) const {
    if (size_unit_B_ > 1) {
      return static_cast<std::uint64_t>(
          std::llround(*size_unit_B_ * table_.real(row, column, "the size", kLargestFlow_B / *size_unit_B_)));
    }
    return packet_B_ * table_.whole(row, column, "the size", kLargestFlow_B / packet_B_);
  }

  [[nodiscard]] unsigned node_in(const WordTable::Line& row, std::size_t column) const {
    const std::uint64_t id = table_.whole(row, column, column == 0 ? "the source" : "the destination", 1U << 30U);
    const std::vector<std::uint64_t>& ids = network_.file_ids;
    table_.refuse_if(!ids.empty() && !std::ranges::binary_search(ids, id), row,
                     "there is no node {}: the topology file has a switch with that id, or nothing; correct the row",
                     id);
    return static_cast<unsigned>(
        ids.empty() ? id : static_cast<std::uint64_t>(std::ranges::lower_bound(ids, id) - ids.begin()));
  }

  [[nodiscard]] sim::Time time_in(const WordTable::Line& row, std::size_t column, std::string_view what,
                                  std::chrono::duration<double> most) const {
    const std::chrono::duration<double> time =
        time_unit_ * table_.real(row, column, fmt::format("{}, in {},", what, time_unit_name_), most / time_unit_);
    return std::chrono::round<std::chrono::nanoseconds>(
        std::min<std::chrono::duration<double>>(time, sim::kLongestRun));
  }

  [[nodiscard]] Flow read_row(const WordTable::Line& row) const {
    const Dialect dialect = list.dialect;
    table_.refuse_if(row.words.size() != (dialect == Dialect::conweave ? 5 : 6), row,
                     "the row has {} columns; write source, destination, priority, {}, or check --dialect",
                     row.words.size(),
                     dialect == Dialect::hpcc       ? "port, bytes and start"
                     : dialect == Dialect::conweave ? "bytes and start"
                                                    : "packets, start and end");
    const std::size_t size_column = dialect == Dialect::hpcc ? 4 : 3;
    Flow flow{node_in(row, 0), node_in(row, 1), size_in(row, size_column),
              time_in(row, size_column + 1, "the start", kLatestStart)};
    flow.priority = table_.whole(row, 2, "the priority", 7);
    flow.stop =
        dialect == Dialect::ns3_rdma ? time_in(row, 5, "the end", std::chrono::duration<double>(1e12)) : sim::kNever;
    table_.refuse_if(flow.from == flow.to, row, "the flow goes to its own source; change one");
    table_.refuse_if(flow.size_B == 0, row, "the flow is empty; give it a size, or check --dialect");
    table_.refuse_if(flow.stop <= flow.start, row, "the flow ends before it starts; correct it, or check --dialect");
    return flow;
  }

  const WordTable& table_;
  const FlowReading& reading_;
  const NetworkFacts& network_;
  std::span<const WordTable::Line> rows_;
  /// What a header makes of a size, or else the bytes of what the sizes count.
  std::optional<double> size_unit_B_;
  std::uint64_t packet_B_ = 1;
  std::chrono::duration<double> time_unit_{1};
  std::string time_unit_name_ = "seconds";
};

/// A row of flows has five columns or more, and one of a distribution two or three.
bool looks_like_distribution(const WordTable& table, const FlowReading& reading) {
  constexpr std::size_t kLinesToFirstRow = 4;
  std::size_t widest = 0;
  for (const WordTable::Line& line : std::span(table.lines).first(std::min(kLinesToFirstRow, table.lines.size()))) {
    widest = std::max(widest, line.begins_with_number() ? line.words.size() : 0);
  }
  return widest <= 3 && (widest > 1 || reading.load);
}

}  // namespace

void check_nodes(const WordTable& table, std::span<const Flow> flows, std::span<const WordTable::Line* const> lines,
                 const NetworkFacts& network, std::uint64_t wanted) {
  const auto higher = [](const Flow& flow) { return std::max(flow.from, flow.to); };
  const auto first = std::ranges::find_if(flows, [&](const Flow& flow) { return higher(flow) >= network.nodes; });
  if (first == flows.end()) {
    return;
  }
  std::set<unsigned> used;
  for (const Flow& flow : flows) {
    used.insert({flow.from, flow.to});
  }
  const unsigned needed = *used.rbegin() + 1;
  std::string remedy = "its links say how many there are, so correct them or this file";
  if (const std::optional most = network.most_nodes; most && needed > *most) {
    remedy = fmt::format("this file needs {}, and a platform may have at most {}. Its flows use {} nodes, so {}",
                         needed, *most, used.size(), used.size() > *most ? "leave some out" : "number those from 0");
  } else if (most) {
    remedy = fmt::format("add --set nodes={}", wanted > needed && wanted <= *most ? wanted : needed);
  }
  table.refuse(
      *lines[static_cast<std::size_t>(first - flows.begin())],
      fmt::format("there is no node {}: the platform has {}, from 0; {}", higher(*first), network.nodes, remedy));
}

FlowList read_flows(std::string_view text, const std::string& label, const FlowReading& reading,
                    const NetworkFacts& network) {
  WordTable table(text, label);
  const bool has_arrows = std::ranges::any_of(table.lines, [](const WordTable::Line& line) {
    return line.begins_with_number() && line.text.find("->") != std::string::npos;
  });
  const bool is_htsim =
      reading.dialect ? reading.dialect == Dialect::htsim || reading.dialect == Dialect::uet_htsim : has_arrows;
  if (!is_htsim) {
    table.skip_title();
  }
  if (reading.dialect ? reading.dialect == Dialect::cdf : !is_htsim && looks_like_distribution(table, reading)) {
    return draw_flows(table, reading, network);
  }
  FlowList list = is_htsim ? read_htsim(table, reading, network) : CountedFlows(table, reading, network).list;
  sim::refuse_if(reading.load || reading.count,
                 "{}: --load and -n are for a distribution of sizes, and this file lists flows; leave them out", label);
  return list;
}

}  // namespace nicsim::workloads
