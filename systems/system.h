#pragma once

#include <string_view>
#include <vector>

#include "config/catalogue.h"

namespace nicsim::systems {

struct About {
  std::string_view name;
  std::string_view summary;
  /// Systems with lower ranks are read, built and listed first. Those that are shipped have ranks below 1000.
  int rank = 1000;
};

/// A system plugs in by defining one constant of this type, from its parts. docs/internals/extending.md lists the
/// kinds of part. The code that uses a kind finds its parts in the `sim::Catalogue` of that type.
class System {
 public:
  /// Each argument after the first is one part, or a vector of them.
  template <class... Parts>
  explicit System(const About& about, Parts... parts) : about_(about) {
    add(about);
    (add(std::move(parts)), ...);
  }

 private:
  template <class Part>
  void add(Part part) const {
    if constexpr (requires { part.system; }) {
      part.system = part.system.empty() ? about_.name : part.system;
    }
    sim::Catalogue<Part>::add(about_.rank, std::move(part));
  }

  template <class Part>
  void add(std::vector<Part> parts) const {
    for (Part& part : parts) {
      add(std::move(part));
    }
  }

  About about_;
};

}  // namespace nicsim::systems
