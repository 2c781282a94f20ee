#pragma once

#include <filesystem>
#include <memory>
#include <vector>

#include "software/host.h"

struct nicsim_nic;

namespace nicsim::software {

/// A user's driver in a shared library, behind the C interface of src/software/kit/nicsim_driver.h.
class OwnDriver {
 public:
  /// Throws an InputError if the library cannot be loaded, or has no `nicsim_driver`.
  OwnDriver(const std::filesystem::path& library, unsigned nic);

  /// Every node runs this. The platform uses the memory that it lends, and so must be destroyed before this object.
  void run(BareHost& host);

 private:
  struct Session;

  int (*entry_)(nicsim_nic*) = nullptr;
  unsigned nic_;
  std::vector<std::shared_ptr<Session>> sessions_;
};

}  // namespace nicsim::software
