#include "sim/agenda.h"

#include <utility>

namespace nicsim::sim {

void Agenda::add_later(Entry& entry) {
  later_ = later_ != nullptr ? meld(*later_, entry) : &entry;
  later_due_ = later_->due;
}

// Melds neighbours in pairs from the left, and then the pairs from the right, which keeps the heap shallow.
Agenda::Entry* Agenda::meld_siblings(Entry* first) {
  if (first == nullptr || first->sibling == nullptr) {
    return first;
  }
  Entry* pairs = nullptr;
  while (first != nullptr) {
    Entry* pair = first;
    Entry* second = std::exchange(first->sibling, nullptr);
    first = second != nullptr ? std::exchange(second->sibling, nullptr) : nullptr;
    pair = second != nullptr ? meld(*pair, *second) : pair;
    pair->sibling = std::exchange(pairs, pair);
  }
  Entry* top = std::exchange(pairs, std::exchange(pairs->sibling, nullptr));
  while (pairs != nullptr) {
    top = meld(*top, *std::exchange(pairs, std::exchange(pairs->sibling, nullptr)));
  }
  return top;
}

[[gnu::noinline]] void Agenda::remove_from_heap(Entry& entry) {
  Entry* heir = meld_siblings(std::exchange(entry.child, nullptr));
  if (Entry*& top = slots_[slot_of(entry.due)]; top == &entry) {
    top = heir;
  } else if (later_ == &entry) {
    later_ = heir;
    later_due_ = heir != nullptr ? heir->due : kNever;
  } else if (heir != nullptr) {
    hang(std::exchange(entry.sibling, nullptr), heir->sibling);
    hang(heir, *entry.link);
  } else {
    hang(std::exchange(entry.sibling, nullptr), *entry.link);
  }
}

}  // namespace nicsim::sim
