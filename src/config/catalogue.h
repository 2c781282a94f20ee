#pragma once

#include <algorithm>
#include <vector>

namespace nicsim::sim {

/// Everything of one kind that the systems have registered, such as all workloads or all host links.
/// It is complete before `sc_main` begins. Entries stand in order of their systems' ranks, and then of registration.
template <class Entry>
class Catalogue {
 public:
  static void add(int rank, Entry entry) {
    Catalogue& catalogue = instance();
    const auto place = std::ranges::upper_bound(catalogue.ranks_, rank);
    catalogue.entries_.insert(catalogue.entries_.begin() + (place - catalogue.ranks_.begin()), std::move(entry));
    catalogue.ranks_.insert(place, rank);
  }

  static const std::vector<Entry>& all() { return instance().entries_; }

 private:
  static Catalogue& instance() {
    static Catalogue catalogue;
    return catalogue;
  }

  std::vector<Entry> entries_;
  std::vector<int> ranks_;
};

}  // namespace nicsim::sim
