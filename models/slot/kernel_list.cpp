#include "models/slot/kernel_list.h"

#include <dlfcn.h>
#include <fmt/format.h>

#include <filesystem>

#include "config/catalogue.h"
#include "config/input_file.h"

namespace nicsim::slot {
namespace {

KernelMaker load_library(const std::string& path) {
  void* library = dlopen(std::filesystem::absolute(path).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    // NOLINTNEXTLINE(concurrency-mt-unsafe): there is one thread
    throw sim::InputError(fmt::format("{}; build a kernel with nicsim-kernel", dlerror()));
  }
  const auto make = reinterpret_cast<Kernel* (*)()>(dlsym(library, "nicsim_make_kernel_1"));
  sim::refuse_if(make == nullptr,
                 "{} has no kernel; add NICSIM_KERNEL(YourClass), and build it with this nicsim-kernel", path);
  return [make] { return std::unique_ptr<Kernel>(make()); };
}

}  // namespace

bool NamedKernel::is(const std::string& name_or_path) const {
  std::error_code absent;
  return name == name_or_path || (is_library && std::filesystem::equivalent(name, name_or_path, absent));
}

NamedKernel find_kernel(const std::string& name_or_path) {
  std::vector<std::string> names;
  for (const ShippedKernel& kernel : sim::Catalogue<ShippedKernel>::all()) {
    if (kernel.name == sim::normalised(name_or_path)) {
      return {kernel.name, kernel.make};
    }
    names.push_back(kernel.name);
  }
  sim::refuse_if(name_or_path.find_first_of("./") == std::string::npos,
                 "there is no kernel '{}'; name a shared library, as in mine.so, or one of {}", name_or_path,
                 fmt::join(names, ", "));
  return {name_or_path, load_library(name_or_path), true};
}

std::vector<NamedKernel> read_kernels(const sim::Params& params, const sim::Declaration& declaration,
                                      std::size_t most) {
  const std::vector names = params.files_or_names(declaration);
  if (names.size() > most) {
    params.refuse(declaration.name, fmt::format("it names {} kernels, and the limit is {}", names.size(), most));
  }
  std::vector<NamedKernel> kernels;
  for (const std::string& name : names) {
    try {
      kernels.push_back(find_kernel(name));
    } catch (const sim::InputError& error) {
      params.refuse(declaration.name, error.what());
    }
  }
  return kernels;
}

}  // namespace nicsim::slot
