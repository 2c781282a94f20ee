#pragma once

#include <string>
#include <vector>

#include "config/params.h"
#include "models/slot/kernel.h"

namespace nicsim::slot {

/// In an `analysis::Reach`, the slots of `nic.kernels` count as a system of this name.
inline constexpr std::string_view kSlots = "slots";

/// A part of a system: a kernel that `nic.kernels` and the workloads can name.
struct ShippedKernel {
  std::string name;
  KernelMaker make;
};

template <class OwnKernel>
ShippedKernel shipped(const std::string& name) {
  return {name, [] { return std::make_unique<OwnKernel>(); }};
}

struct NamedKernel {
  /// The name of a shipped kernel, or the path of a shared library.
  std::string name;
  KernelMaker make;
  bool is_library = false;

  /// Two paths may lead to one library.
  [[nodiscard]] bool is(const std::string& name_or_path) const;
};

/// Finds a shipped kernel, or loads a shared library, which stays loaded. Throws an InputError.
NamedKernel find_kernel(const std::string& name_or_path);

/// Reads a parameter that lists at most `most` kernels, with commas between, or is `none`.
std::vector<NamedKernel> read_kernels(const sim::Params& params, const sim::Declaration& declaration, std::size_t most);

}  // namespace nicsim::slot
