#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "config/arguments.h"
#include "platforms/builder/design.h"
#include "workloads/kind.h"

// From the words of a command to the workloads that the systems have registered.

namespace nicsim::cli {

/// This name stands where that of a workload would, for a file that lists several.
inline constexpr std::string_view kScenario = "scenario";

/// Lets the options of every workload stand anywhere among `words`, and makes --help show those of the one they name.
void accept_workload_options(Arguments& arguments, const Words& words);

/// `operands` begin with the workload's name. Throws an InputError for an unknown name, or a missing or extra operand.
workloads::RunLine run_line_of(const Arguments& arguments, std::span<const std::string> operands);

/// What workloads may know of a design. The result refers to it.
workloads::Facts facts_of(const platforms::Design& design, std::uint64_t seed);

/// The kinds of that name, beginning with the system of the highest rank.
std::vector<const workloads::Kind*> kinds_named(std::string_view name);
/// The first of them that runs on the platform. Throws an InputError if none does.
const workloads::Kind& kind_for(std::string_view name, const workloads::Facts& facts);

}  // namespace nicsim::cli
