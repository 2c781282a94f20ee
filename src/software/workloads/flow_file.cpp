#include <fmt/format.h>

#include <algorithm>

#include "sim/error.h"
#include "software/workloads/flow_list.h"

namespace nicsim::workloads {
namespace {

using sim::WordTable;

/// The count and the rows of HPCC, ns3-rdma and ConWeave.
class CountedFlows {
 public:
  CountedFlows(const WordTable& table, const FlowReading& reading, const NetworkFacts& network)
      : table_(table), reading_(reading), network_(network), rows_(std::span(table.lines).subspan(1)) {
    const WordTable::Line& head = table.lines.front();
    if (head.words.size() > 2) {
      table.refuse(head, "the count of flows is missing; put it in a line of its own above the rows");
    }
    // HPCC's generator writes the true count over an estimate, whose last digit may stay.
    if (!rows_.empty() && rows_.front().words.size() == 1 && rows_.front().words.front().size() == 1) {
      rows_ = rows_.subspan(1);
    }
    const auto listed = static_cast<std::uint64_t>(
        std::ranges::find_if_not(rows_, &WordTable::Line::begins_with_digit) - rows_.begin());
    std::uint64_t count = table.whole(head, 0, "the count of flows", 1ULL << 40U);
    if (listed > 0 && count / 10 == listed) {
      list.warnings.push_back(fmt::format("{}: the count {} is taken as {} with a stray digit, for so many rows follow",
                                          table.place(head), count, listed));
      count = listed;
    }
    if (count == 0 || count > listed || count > kMostFlows) {
      table.refuse(head, count > listed ? fmt::format("the file counts {} flows, and {} rows follow; correct the count",
                                                      count, listed)
                                        : fmt::format("a run takes from 1 to {} flows; change the count", kMostFlows));
    }
    if (listed > count) {
      list.warnings.push_back(fmt::format("{}: the file counts {} flows, so this row and the rest are left out",
                                          table.place(rows_[count]), count));
    }
    list.dialect = choose_dialect();
    for (const WordTable::Line& row : rows_.first(count)) {
      list.flows.push_back(read_row(row));
    }
  }

  FlowList list;

 private:
  [[nodiscard]] Dialect choose_dialect() const {
    if (!reading_.dialect && rows_.front().words.size() == 6) {
      table_.refuse(rows_.front(),
                    "six columns fit two dialects; add --dialect hpcc if the last three are a port, bytes and a start, "
                    "or --dialect ns3-rdma if they are packets, a start and an end");
    }
    return reading_.dialect.value_or(Dialect::conweave);
  }

  [[nodiscard]] unsigned node_in(const WordTable::Line& row, std::size_t column) const {
    const std::uint64_t id = table_.whole(row, column, column == 0 ? "the source" : "the destination", 1U << 30U);
    const std::vector<std::uint64_t>& ids = network_.file_ids;
    if (ids.empty() && id >= network_.nodes) {
      table_.refuse(row, fmt::format("there is no node {}: the platform has {}, from 0; add --set nodes={}, or give "
                                     "its topology with --set network.file=FILE",
                                     id, network_.nodes, id + 1));
    }
    if (!ids.empty() && !std::ranges::binary_search(ids, id)) {
      table_.refuse(
          row,
          fmt::format("there is no node {}: the topology file has a switch with that id, or nothing; correct the row",
                      id));
    }
    return static_cast<unsigned>(
        ids.empty() ? id : static_cast<std::uint64_t>(std::ranges::lower_bound(ids, id) - ids.begin()));
  }

  [[nodiscard]] sim::Time time_in(const WordTable::Line& row, std::size_t column, std::string_view what,
                                  double most_s) const {
    const std::chrono::duration<double> seconds(table_.real(row, column, what, most_s));
    return std::chrono::round<std::chrono::nanoseconds>(
        std::min<std::chrono::duration<double>>(seconds, sim::kLongestRun));
  }

  [[nodiscard]] Flow read_row(const WordTable::Line& row) const {
    const Dialect dialect = list.dialect;
    if (row.words.size() != (dialect == Dialect::conweave ? 5 : 6)) {
      table_.refuse(
          row, fmt::format("the row has {} columns; write source, destination, priority, {}, with a point in decimals",
                           row.words.size(),
                           dialect == Dialect::hpcc       ? "port, bytes and start"
                           : dialect == Dialect::conweave ? "bytes and start"
                                                          : "packets, start and end"));
    }
    const std::size_t size_column = dialect == Dialect::hpcc ? 4 : 3;
    constexpr std::uint64_t kUsualPacket_B = 1000;
    const std::uint64_t unit_B =
        dialect == Dialect::ns3_rdma ? std::max<std::uint64_t>(1, reading_.size_B.value_or(kUsualPacket_B)) : 1;
    Flow flow{
        node_in(row, 0), node_in(row, 1), unit_B * table_.whole(row, size_column, "the size", kLargestFlow_B / unit_B),
        time_in(row, size_column + 1, "the start, in seconds,", std::chrono::duration<double>(kLatestStart).count())};
    flow.priority = table_.whole(row, 2, "the priority", 7);
    flow.stop = dialect == Dialect::ns3_rdma ? time_in(row, 5, "the end, in seconds,", 1e12) : sim::kNever;
    if (flow.from == flow.to || flow.size_B == 0 || flow.stop <= flow.start) {
      table_.refuse(row, flow.from == flow.to ? "the flow goes to its own source; change one"
                         : flow.size_B == 0   ? "the flow is empty; give it a size, or check --dialect"
                                              : "the flow ends before it starts; correct it, or check --dialect");
    }
    if ((network_.priorities >> *flow.priority & 1U) == 0) {
      table_.refuse(row, fmt::format("PFC does not protect priority {}; add --set link.more_lossless={}",
                                     *flow.priority, network_.priorities | 1U << *flow.priority));
    }
    return flow;
  }

  const WordTable& table_;
  const FlowReading& reading_;
  const NetworkFacts& network_;
  std::span<const WordTable::Line> rows_;
};

}  // namespace

FlowList read_flows(std::string_view text, const std::string& label, const FlowReading& reading,
                    const NetworkFacts& network) {
  WordTable table(text, label);
  const bool has_arrows = std::ranges::any_of(table.lines, [](const WordTable::Line& line) {
    return line.begins_with_digit() && line.words.front().find("->") != std::string::npos;
  });
  const bool is_htsim = reading.dialect ? reading.dialect == Dialect::htsim : has_arrows;
  if (!is_htsim) {
    table.skip_title();
  }
  const auto has_two_columns = [](const WordTable::Line& line) { return line.words.size() == 2; };
  const bool is_cdf = reading.dialect ? reading.dialect == Dialect::cdf
                                      : !is_htsim && table.lines.size() > 1 && has_two_columns(table.lines[0]) &&
                                            has_two_columns(table.lines[1]);
  if (!is_cdf && (reading.load || reading.count)) {
    throw sim::InputError(fmt::format(
        "{}: --load and -n are for a distribution of sizes, and this file lists flows; leave them out", label));
  }
  FlowList list = is_htsim ? read_htsim(table, reading, network)
                  : is_cdf ? draw_flows(table, reading, network)
                           : CountedFlows(table, reading, network).list;
  if (reading.size_B && list.dialect != Dialect::ns3_rdma && list.dialect != Dialect::htsim) {
    throw sim::InputError(fmt::format("{}: the file gives the sizes; leave out -s", label));
  }
  return list;
}

}  // namespace nicsim::workloads
