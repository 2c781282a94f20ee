#include "platforms/cli/offload_workloads.h"

#include <fmt/format.h>

#include "config/catalogue.h"

namespace nicsim::platforms {
namespace {

template <class Parser>
auto parse_option(const char* name, const Parser& parse) {
  try {
    return parse();
  } catch (const sim::InputError& error) {
    throw sim::InputError(fmt::format("--{}: {}", name, error.what()));
  }
}

}  // namespace

std::string OffloadOrder::text(const char* name, const std::string& usual) const {
  const auto given = request.of_offloads.find(name);
  return options[name] = given != request.of_offloads.end() ? given->second : usual;
}

std::uint64_t OffloadOrder::quantity(const char* name, sim::Dimension dimension, const char* usual,
                                     const char* allowed) const {
  const std::uint64_t value =
      parse_option(name, [&] { return sim::parse_quantity(text(name, usual), dimension, allowed); });
  options[name] = sim::format_quantity(value, dimension);
  return value;
}

std::size_t OffloadOrder::choice(const char* name, std::string_view allowed) const {
  const std::vector words = sim::split(allowed, '|');
  const std::size_t place = parse_option(name, [&] { return sim::parse_choice(text(name, words.front()), allowed); });
  options[name] = words[place];
  return place;
}

const std::vector<OffloadSystem>& offload_systems() { return sim::Catalogue<OffloadSystem>::all(); }

const OffloadWorkload* find_offload_workload(std::string_view name) {
  for (const OffloadSystem& system : offload_systems()) {
    const auto found = std::ranges::find(system.workloads, name, &OffloadWorkload::name);
    if (found != system.workloads.end()) {
      return &*found;
    }
  }
  return nullptr;
}

}  // namespace nicsim::platforms
