#pragma once

#include <map>

#include "config/arguments.h"
#include "platforms/builder/design.h"
#include "workloads/options.h"

namespace nicsim::cli {

void add_workload_options(Arguments& arguments, workloads::Request& request);
workloads::NodeCount node_count_of(const platforms::Design& design);
/// They refer to the design.
workloads::Limits limits_of(const platforms::Design& design, std::uint64_t seed = 0);
/// For the results, by long name and with the defaults filled in.
std::map<std::string, std::string> describe(const workloads::Options& options);

}  // namespace nicsim::cli
