// When a parameter applies, sections that a node lacks, and the names of nodes.

#include "config/node_name.h"
#include "config/params.h"
#include "sim/error.h"
#include "tests/support/test.h"

namespace nicsim::test {
namespace {

constexpr sim::Declaration kCacheWays{"ways", "8", "1..64", sim::Origin::assumed, "Ways of each set"};

TEST_CASE("A parameter is idle only if no node that has it can use it, and its outermost need is reported") {
  sim::Settings settings;
  settings.set("cache.ways", "4", "file:1");
  const auto declare = [&](unsigned node, bool is_on) {
    return sim::Params(settings, node)
        .when(is_on, "outer=true")
        .child("cache")
        .when(is_on, "inner=true")
        .count(kCacheWays);
  };
  CHECK(declare(0, false) == 4);
  CHECK(settings.idle_settings() == std::vector<std::string>{"file:1: cache.ways changes nothing without outer=true"});
  CHECK(declare(1, true) == 4);
  CHECK(settings.idle_settings().empty());
}

TEST_CASE("A section that a node lacks has its defaults, lists nothing, and refuses its keys with the reason") {
  sim::Settings settings;
  settings.set("node1.cache.ways", "4", "file:1");
  CHECK(sim::Params(settings, 0).child("cache").present_if(true, "no room").count(kCacheWays) == 8);
  const sim::Params lacking = sim::Params(settings, 1).child("cache").present_if(false, "no room");
  CHECK(lacking.count(kCacheWays) == 8);
  CHECK_FALSE(lacking.flag({"enabled", "true", "false|true", sim::Origin::assumed, "The cache is on"}));
  CHECK(settings.parameters().size() == 1);
  CHECK_THROWS_WITH(settings.refuse_unknown_keys(), "file:1: node1.cache.ways: no room");
}

TEST_CASE("The files that parameters name are found beside the platform that names them") {
  sim::Settings settings;
  settings.set("table", "own.txt", "designs/a.toml:1");
  settings.set("kernels", "copy,lib/mine.so", "--set");
  const sim::Params params(settings);
  CHECK(params.path({"table", "none", "FILE", sim::Origin::assumed, "A table"}) == "designs/own.txt");
  CHECK(params.files_or_names({"kernels", "none", "KERNEL,...", sim::Origin::assumed, "Kernels"}).size() == 2);
  CHECK(settings.files() == std::set<std::string>{"designs/own.txt", "lib/mine.so"});
}

TEST_CASE("A node is named by its number, with or without the word") {
  CHECK(sim::parse_node(" Node3", 4) == 3);
  CHECK(sim::parse_node("3", 4) == 3);
  CHECK_THROWS_WITH(sim::parse_node("node4", 4), "'node4' is not a node; choose from node0 to node3");
  for (const char* other : {"", "node", "node-1", "node1x", "nodes", "node99999999999"}) {
    CHECK_FALSE(sim::node_number(other));
  }
  CHECK(sim::NodeKey("node12.pcie.lanes").node == 12);
  CHECK(sim::NodeKey("node12.pcie.lanes").key == "pcie.lanes");
  CHECK(sim::NodeKey("nodes.count").key == "nodes.count");
}

}  // namespace
}  // namespace nicsim::test
