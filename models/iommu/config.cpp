#include "models/iommu/config.h"

#include <fmt/format.h>

namespace nicsim::iommu {

void TranslatorConfig::check() const {
  if (entries > ways && entries % ways != 0) {
    params.refuse("entries", fmt::format("{} entries do not divide into sets of {} ways; change it or {}", entries,
                                         ways, params.key("ways")));
  }
}

}  // namespace nicsim::iommu
