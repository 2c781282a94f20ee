#include "platforms/builder/host_links.h"

namespace nicsim::platforms {

void adapt_relief(std::vector<std::string>& relief, const attach::Config& link, const sim::Settings& settings) {
  if (link.is_pcie()) {
    return;
  }
  const std::map parameters = settings.parameters();
  std::vector<std::string> own;
  for (const std::string& key : relief) {
    const std::string_view names = link.relief.contains(key) ? link.relief.at(key) : key;
    std::ranges::copy_if(sim::split(names, ' '), std::back_inserter(own), [&](const std::string& name) {
      return name.starts_with("--") || parameters.contains(name) || parameters.contains("node0." + name);
    });
  }
  relief = std::move(own);
}

}  // namespace nicsim::platforms
