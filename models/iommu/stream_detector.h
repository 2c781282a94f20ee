#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

namespace nicsim::iommu {

/// Tells when one of the last few streams of accesses moves on to its next page.
class StreamDetector {
 public:
  bool advances(std::uint64_t page) {
    if (pages_[newest_] == page) {
      return false;
    }
    auto* stream = std::ranges::find(pages_, page);
    const bool is_known = stream != pages_.end();
    stream = is_known ? stream : std::ranges::find(pages_, page - 1);
    const bool has_advanced = !is_known && stream != pages_.end();
    newest_ = stream != pages_.end() ? static_cast<std::size_t>(stream - pages_.begin()) : victim_++ % pages_.size();
    pages_[newest_] = page;
    return has_advanced;
  }

 private:
  std::array<std::uint64_t, 8> pages_{};
  std::size_t newest_ = 0;
  std::size_t victim_ = 0;
};

}  // namespace nicsim::iommu
