#pragma once

#include <array>
#include <bit>
#include <cstdint>

#include "sim/units.h"

namespace nicsim::sim {

/// The calendar's priority queue: entries in order of time, then of rank.
///
/// It is a timing wheel with a slot for each of about the next two thousand nanoseconds, and one slot for all that is
/// later. Entries that share a slot form a pairing heap, so the cost of an entry grows only with their number.
class Agenda {
 public:
  struct Entry {
    Time due = kNever;
    std::uint32_t rank = 0;
    Entry* child = nullptr;
    Entry* sibling = nullptr;
    /// The `child` or `sibling` that points to this entry, unless it is the first of its slot.
    Entry** link = nullptr;

    [[nodiscard]] bool is_before(const Entry& other) const {
      return due < other.due || (due == other.due && rank < other.rank);
    }
  };

  static constexpr unsigned kSlotBits = 20;
  static constexpr std::size_t kWords = 32;
  static constexpr std::size_t kSlotsInWord = 64;
  /// How far ahead the wheel reaches. It stops one word of `used_` short of a full turn, so that the word of the
  /// present holds nothing of the next turn.
  static constexpr Time kReach{std::int64_t{(kWords - 1) * kSlotsInWord} << kSlotBits};

  /// Adds an entry that is due less than `kReach` after the present.
  void add_soon(Entry& entry) {
    const std::size_t slot = slot_of(entry.due);
    if (slots_[slot] == nullptr) {
      slots_[slot] = &entry;
      used_[slot / kSlotsInWord] |= bit_of(slot);
    } else {
      slots_[slot] = meld(*slots_[slot], entry);
    }
  }
  void add_later(Entry& entry);

  void remove(Entry& entry) {
    const std::size_t slot = slot_of(entry.due);
    if (slots_[slot] == &entry && entry.child == nullptr) {
      slots_[slot] = nullptr;
      used_[slot / kSlotsInWord] &= ~bit_of(slot);
    } else {
      remove_from_heap(entry);
    }
  }

  /// Returns the earliest entry, or null. No entry may be due before `now`.
  [[nodiscard]] Entry* first(Time now) const {
    const std::size_t present = slot_of(now) / kSlotsInWord;
    // Most searches end in this word or the next. Choosing without a branch avoids a misprediction.
    std::size_t word = (present + (used_[present] == 0 ? 1 : 0)) % kWords;
    while (used_[word] == 0) [[unlikely]] {
      word = (word + 1) % kWords;
      if (word == present) {
        return later_;
      }
    }
    Entry* soon = slots_[(word * kSlotsInWord) + static_cast<unsigned>(std::countr_zero(used_[word]))];
    if (later_due_ <= soon->due && later_->is_before(*soon)) [[unlikely]] {
      return later_;
    }
    return soon;
  }

 private:
  static std::size_t slot_of(Time due) {
    return (static_cast<std::uint64_t>(due.count()) >> kSlotBits) % (kWords * kSlotsInWord);
  }
  static std::uint64_t bit_of(std::size_t slot) { return std::uint64_t{1} << (slot % kSlotsInWord); }

  static Entry* meld(Entry& a, Entry& b) {
    const bool is_a_first = a.is_before(b);
    Entry& top = is_a_first ? a : b;
    Entry& below = is_a_first ? b : a;
    hang(top.child, below.sibling);
    hang(&below, top.child);
    return &top;
  }
  static void hang(Entry* entry, Entry*& at) {
    at = entry;
    if (entry != nullptr) {
      entry->link = &at;
    }
  }
  static Entry* meld_siblings(Entry* first);
  void remove_from_heap(Entry& entry);

  Entry* later_ = nullptr;
  Time later_due_ = kNever;
  std::array<std::uint64_t, kWords> used_{};
  std::array<Entry*, kWords * kSlotsInWord> slots_{};
};

}  // namespace nicsim::sim
