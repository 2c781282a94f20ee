#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "sim/ring.h"

namespace nicsim::proto {

/// The sending end of go-back-N: numbered items that wait for their acknowledgement.
template <class Number, class Item>
class SendWindow {
 public:
  explicit SendWindow(Number first = {}) : first_(first) {}

  [[nodiscard]] bool empty() const { return items_.empty(); }
  [[nodiscard]] std::uint32_t size() const { return static_cast<std::uint32_t>(items_.size()); }
  /// The numbers of the oldest item, and of the next one to be pushed.
  [[nodiscard]] Number first() const { return first_; }
  [[nodiscard]] Number end() const { return first_ + size(); }
  [[nodiscard]] bool holds(Number number) const { return number.since(first_) < size(); }
  Item& operator[](Number number) { return items_[number.since(first_)]; }

  /// The caller sends the item at once. Nothing may be waiting to be resent.
  Item& push(Item item) { return items_.push(std::move(item)); }
  Item pop() {
    ++first_;
    to_resend_ = std::min(to_resend_, size() - 1);
    return items_.pop();
  }

  /// All items from `number` on are to be sent again. The window must hold that number.
  void go_back(Number number) { to_resend_ = end().since(number); }
  [[nodiscard]] bool has_resend() const { return to_resend_ > 0; }
  [[nodiscard]] Number next_resend() const { return end() - to_resend_; }
  Number take_resend() { return end() - to_resend_--; }

 private:
  sim::Ring<Item> items_;
  Number first_;
  std::uint32_t to_resend_ = 0;
};

/// The receiving end. It takes only the next number, and reports each gap once.
template <class Number>
class ReceiveWindow {
 public:
  enum class Verdict : std::uint8_t { taken, duplicate, new_gap, known_gap };

  explicit ReceiveWindow(Number expected = {}) : expected_(expected) {}

  [[nodiscard]] Number expected() const { return expected_; }

  Verdict offer(Number number) {
    if (number != expected_) {
      return number < expected_ ? Verdict::duplicate : miss();
    }
    ++expected_;
    has_gap_ = false;
    return Verdict::taken;
  }

  /// Something came that cannot be read.
  Verdict miss() { return std::exchange(has_gap_, true) ? Verdict::known_gap : Verdict::new_gap; }

 private:
  Number expected_;
  bool has_gap_ = false;
};

}  // namespace nicsim::proto
