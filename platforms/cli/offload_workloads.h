#pragma once

#include <map>
#include <string>

#include "models/slot/kernel_list.h"
#include "platforms/builder/design.h"
#include "workloads/options.h"
#include "workloads/workload.h"

// The systems of compute on the NIC, as the command knows them.

namespace nicsim::platforms {

using slot::find_kernel;
using slot::NamedKernel;

/// What a workload is asked to do.
struct OffloadOrder {
  const Design& design;
  const workloads::Request& request;
  workloads::Limits limits;
  /// The operand after its name, if it takes one.
  std::string operand;
  /// For the results and the fingerprint: every option by its long name, with the defaults filled in.
  std::map<std::string, std::string>& options;

  // These read an OffloadOption, note its value in `options`, and throw an InputError that names it.
  [[nodiscard]] std::uint64_t quantity(const char* name, sim::Dimension dimension, const char* usual,
                                       const char* allowed) const;
  /// Its place in `allowed`, whose first word is the default.
  [[nodiscard]] std::size_t choice(const char* name, std::string_view allowed) const;
  [[nodiscard]] std::string text(const char* name, const std::string& usual) const;
};

struct OffloadWorkload {
  std::string name;
  std::string description;
  /// The long names of the options that it takes, with blanks between, as in `size iters verify`.
  std::string options;
  /// Throws an InputError. The workload may refer to the design.
  std::function<std::unique_ptr<workloads::Workload>(const OffloadOrder&)> make;
  /// What it switches on. It gets the operand.
  std::function<Design::Needs(const std::string&)> needs{};
  /// What it takes after its name, if anything, as in `FILE`.
  std::string operand{};
};

/// One that takes a value. Systems may share a name, and the first one's help counts.
struct OffloadOption {
  const char* name;
  const char* value;
  const char* help;
};

struct OffloadSystem {
  std::vector<OffloadWorkload> workloads{};
  std::vector<OffloadOption> options{};
};

const std::vector<OffloadSystem>& offload_systems();
/// Null if there is none of that name.
const OffloadWorkload* find_offload_workload(std::string_view name);

}  // namespace nicsim::platforms
