#pragma once

#include <fmt/format.h>

#include <filesystem>

#include "models/nic/offload.h"
#include "models/slot/kernel_list.h"
#include "systems/centaur/hardware/config.h"

namespace nicsim::centaur {

class OffloadConfig final : public nic::OffloadConfig {
 public:
  OffloadConfig(const sim::Params& params, std::vector<slot::NamedKernel> its_kernels)
      : kernels(std::move(its_kernels)), shell{params} {}

  std::vector<slot::NamedKernel> kernels;
  Config shell;

  [[nodiscard]] std::unique_ptr<nic::Offload> build(nic::Parts& parts) const override;

  /// A library goes by its path or its file's name. Throws an InputError.
  [[nodiscard]] std::string operator_named(const std::string& word) const {
    for (const slot::NamedKernel& kernel : kernels) {
      if (kernel.name == word ||
          sim::normalised(std::filesystem::path(kernel.name).filename().string()) == sim::normalised(word)) {
        return kernel.name;
      }
    }
    throw sim::InputError(fmt::format("--operators: no slot has '{}'; add it to nic.centaur.operators", word));
  }
};

}  // namespace nicsim::centaur
