#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <regex>
#include <set>

#include "models/network/graph.h"
#include "sim/error.h"
#include "sim/input_file.h"
#include "sim/word_table.h"

namespace nicsim::network {
namespace {

using sim::InputError;
using Line = sim::WordTable::Line;

sim::BitRate link_rate(std::string_view text) {
  return {sim::parse_quantity(text, sim::Dimension::rate, "10Gbps..800Gbps")};
}
sim::Time link_delay(std::string_view text) { return sim::parse_time(text, "1ps..100ms"); }

void add_written_link(const std::string& text, const Config& config, const link::Config& link, Graph& graph) {
  static const std::regex form(
      R"re((node|switch)(\d{1,6}) ?[- ] ?(node|switch)(\d{1,6})(?: ([\d.]+ ?[a-z]*b(?:ps|/s)))?(?: (\S+ ?\S*))?)re");
  std::smatch match;
  if (text.size() > 100 || !std::regex_match(text, match, form)) {
    throw InputError("write two ends and perhaps a rate and a delay, as in switch0-switch1 400Gbps 1us");
  }
  const auto vertex = [&](std::size_t group) {
    return Vertex{match.str(group) == "switch", static_cast<unsigned>(std::stoul(match.str(group + 1)))};
  };
  const bool is_uplink = vertex(1).is_switch && vertex(3).is_switch;
  graph.add(vertex(1), vertex(3),
            match[5].matched ? link_rate(match.str(5))
                             : sim::BitRate{is_uplink ? config.uplink_bps.value_or(link.rate.bps) : link.rate.bps},
            match[6].matched ? link_delay(match.str(6)) : link.delay);
}

Graph read_links(const Config& config, const link::Config& link) {
  Graph graph;
  for (const std::string& item : sim::split(config.links, ',')) {
    try {
      if (const std::string text = sim::normalised(item); !text.empty()) {
        add_written_link(text, config, link, graph);
      }
    } catch (const InputError& error) {
      config.params.refuse("links", fmt::format("'{:.100}': {}", sim::normalised(item), error.what()));
    }
  }
  try {
    graph.find_routes();
  } catch (const InputError& error) {
    config.params.refuse("links", error.what());
  }
  return graph;
}

/// HPCC's topology.txt, and SimAI's with its longer header. As in their parsers, the counts say how much is read.
class TopologyFile {
 public:
  explicit TopologyFile(const std::string& path) : table_(sim::read_input(path, "a topology file", 8), path) {
    table_.skip_title();
    const Line& header = take_line("the counts");
    const bool is_simai = header.words.size() == 6;
    if (header.words.size() != 3 && !is_simai) {
      table_.refuse(header, "begin with the counts of nodes, switches and links, as in 17 1 16");
    }
    const std::uint64_t total =
        table_.whole(header, 0, "the count of nodes and switches", kMostXpus + (2 * kMostSwitches));
    const std::uint64_t nvswitches = is_simai ? table_.whole(header, 2, "the count of NVSwitches", total) : 0;
    const std::uint64_t switches = table_.whole(header, is_simai ? 3 : 1, "the count of switches", total - nvswitches);
    const std::uint64_t links = table_.whole(header, is_simai ? 4 : 2, "the count of links", 2 * kMostLinks);
    number_vertices(total, nvswitches, switches);
    for (std::uint64_t read = 0; read < links; ++read) {
      read_link(take_line(fmt::format("link {} of the {} that it counts", read + 1, links)));
    }
    if (next_ < table_.lines.size() && table_.lines[next_].begins_with_digit()) {
      graph.warnings.push_back(fmt::format("{}: the file counts {} links, so this line and the rest are left out",
                                           table_.place(table_.lines[next_]), links));
    }
    if (nvswitches > 0) {
      graph.warnings.push_back(fmt::format("{}: NVLink is not modelled, so the NVSwitches and their links are left out",
                                           table_.place(header)));
    }
    check_whole(header);
  }

  Graph graph;

 private:
  const Line& take_line(const std::string& wanted) {
    if (next_ == table_.lines.size() || !table_.lines[next_].begins_with_digit()) {
      table_.refuse(table_.lines[std::min(next_, table_.lines.size() - 1)],
                    fmt::format("the numbers end before {}; correct the counts in the first line", wanted));
    }
    return table_.lines[next_++];
  }

  void number_vertices(std::uint64_t total, std::uint64_t nvswitches, std::uint64_t switches) {
    std::map<std::uint64_t, bool> is_nvswitch;
    while (is_nvswitch.size() < nvswitches + switches) {
      const Line& line = take_line("the last switch id");
      for (std::size_t column = 0; column < line.words.size(); ++column) {
        const std::uint64_t id = table_.whole(line, column, "a switch id", total - 1);
        if (!is_nvswitch.emplace(id, is_nvswitch.size() < nvswitches).second ||
            is_nvswitch.size() > nvswitches + switches) {
          table_.refuse(
              line, fmt::format("the first line counts {} switches; list the id of each once", nvswitches + switches));
        }
      }
    }
    unsigned next_switch = 0;
    for (std::uint64_t id = 0; id < total; ++id) {
      if (const auto found = is_nvswitch.find(id); found == is_nvswitch.end()) {
        vertices_.emplace_back(Vertex{false, static_cast<unsigned>(graph.file_ids.size())});
        graph.file_ids.push_back(id);
      } else {
        vertices_.push_back(found->second ? std::nullopt : std::optional(Vertex{true, next_switch++}));
      }
    }
  }

  void read_link(const Line& line) {
    if (line.words.size() != 5) {
      table_.refuse(line, "write a link as two ids, a rate, a delay and an error rate, as in 0 1 100Gbps 0.001ms 0");
    }
    std::array<std::optional<Vertex>, 2> ends;
    for (std::size_t end = 0; end < ends.size(); ++end) {
      const std::uint64_t id = table_.whole(line, end, "an id", 1U << 30U);
      if (id >= vertices_.size()) {
        table_.refuse(line, fmt::format("there is no node {}: the first line counts {}, from 0; correct one of them",
                                        id, vertices_.size()));
      }
      ends.at(end) = vertices_[id];
    }
    const double loss_rate = table_.real(line, 4, "the error rate", 1);
    try {
      if (ends[0] && ends[1]) {
        graph.add(*ends[0], *ends[1], link_rate(line.words[2]), link_delay(line.words[3]), loss_rate);
      }
    } catch (const InputError& error) {
      table_.refuse(line, error.what());
    }
  }

  void check_whole(const Line& header) {
    for (unsigned node = 0; node < graph.file_ids.size(); ++node) {
      if (node >= graph.nodes() || graph.ports({false, node}) == 0) {
        table_.refuse(header,
                      fmt::format("node {} has no link; add one, or correct these counts", graph.file_ids[node]));
      }
    }
    try {
      graph.find_routes();
    } catch (const InputError& error) {
      table_.refuse(header, error.what());
    }
  }

  sim::WordTable table_;
  std::size_t next_ = 0;
  /// By id. An NVSwitch has none.
  std::vector<std::optional<Vertex>> vertices_;
};

}  // namespace

Graph read_graph(const Config& config, const link::Config& link) {
  if (config.links.empty() && config.file.empty()) {
    return {};
  }
  if (config.topology != Topology::automatic || (!config.links.empty() && !config.file.empty())) {
    config.params.refuse(config.file.empty() ? "links" : "file",
                         "give only one of network.topology, network.links and network.file");
  }
  return config.file.empty() ? read_links(config, link) : std::move(TopologyFile(config.file).graph);
}

}  // namespace nicsim::network
