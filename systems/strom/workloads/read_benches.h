#pragma once

#include "systems/strom/workloads/bench.h"

namespace nicsim::strom {

/// Where the last element of a list points. With a flaw there, the key that is sought is in no element.
enum class ListEnd : std::uint8_t { null, cycle, outside };

/// node0 fetches the value of the last element of a list on node1.
std::unique_ptr<workloads::Workload> make_traverse_bench(Plan plan, std::uint32_t elements, ListEnd end);

/// node0 fetches an object that a core of node1 rewrites, with this pause between two updates. Zero stands for none.
std::unique_ptr<workloads::Workload> make_consistent_read_bench(Plan plan, sim::Time update_pause);

}  // namespace nicsim::strom
