#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "workloads/order.h"
#include "workloads/workload.h"

namespace nicsim::workloads {

/// A parameter that a workload sets on the nodes. It overrides a shipped platform, and never the user.
struct Need {
  std::string key;
  std::string value;
  /// The key takes a list, to which each workload of a scenario adds its own value.
  bool is_item = false;
};

/// A part of a system: a workload that `nicsim run` can name, by itself or in a scenario.
///
/// Kinds may share a name and an operand if they run on different platforms. Of those that apply, the one of the
/// system with the highest rank runs.
struct Kind {
  /// The word that follows the name, if there is one.
  struct Operand {
    std::string_view name{};
    /// What a user is told who leaves it out, or who gives one that the workload does not take.
    std::string_view remedy{};
  };

  struct Platforms {
    bool (*include)(const Facts&) = [](const Facts& facts) { return facts.has_nics; };
    /// It follows "NAME needs" in the refusal on any other platform.
    std::string_view description = "a platform with NICs, such as roce100";
  };

  /// What runs on the hosts.
  enum class Software : std::uint8_t {
    driver,
    /// The workload is Standalone, and nicsim's driver runs only if the workload is part of a scenario.
    optional_driver,
    /// It is Standalone, and drives the NIC itself. So it cannot be part of a scenario.
    own_driver,
    /// The same, but the NIC's firmware is in charge, and the run lasts until that exits.
    firmware,
  };

  /// What says how long it runs.
  enum class Length : std::uint8_t {
    /// If it takes --duration, it watches its Term, and so can run until the others of a scenario end.
    count_or_term,
    /// It must know its length before it starts.
    count_or_duration,
    /// A file does, and it gets no Term.
    file,
  };

  std::string name;
  std::string description;
  std::vector<Option> options{};
  /// Reads the options, and throws an InputError for those that do not go together. It builds nothing of SystemC.
  std::function<std::unique_ptr<Workload>(Order&)> make{};
  Operand operand{};
  std::function<std::vector<Need>(const RunLine&)> needs{};
  Platforms platforms{};
  Software software = Software::driver;
  /// What the consoles print is part of its result, and so goes to standard output.
  bool shows_console = false;
  Length length = Length::count_or_term;
  /// Registration fills in the name of the system.
  std::string_view system{};
};

/// The `make` of a workload whose constructor reads the order.
template <class OwnWorkload>
std::unique_ptr<Workload> construct(Order& order) {
  return std::make_unique<OwnWorkload>(order);
}

}  // namespace nicsim::workloads
