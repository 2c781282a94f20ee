#pragma once

#include <map>
#include <string>

#include "workloads/options.h"

namespace nicsim::workloads {

/// How many clients and servers each node has.
std::map<unsigned, std::uint64_t> sides_by_node(const Options& options);
/// The advice that would make the buffers smaller, from the options that this workload takes.
std::string smaller_buffers(const Options& options);

// Each throws an InputError for options that the platform or this machine cannot carry.

/// Applies every Restriction.
void fit_to_nics(const Order& order, Options& options);
void check_bar(const Options& options, std::uint64_t needed_B, const Facts& facts, const std::string& smaller);
void check_memory(const Options& options, const Facts& facts);

}  // namespace nicsim::workloads
