#pragma once

#include <cstddef>
#include <utility>
#include <vector>

namespace nicsim::sim {

/// A first-in, first-out container that stops allocating once it has reached its working size.
/// It is storage only: whatever models the hardware limits how much goes in.
template <class T>
class Ring {
 public:
  [[nodiscard]] bool empty() const { return head_ == tail_; }
  [[nodiscard]] std::size_t size() const { return tail_ - head_; }

  T& operator[](std::size_t index) { return slots_[(head_ + index) & mask_]; }
  const T& operator[](std::size_t index) const { return slots_[(head_ + index) & mask_]; }
  T& front() { return (*this)[0]; }
  [[nodiscard]] const T& front() const { return (*this)[0]; }
  T& back() { return slots_[(tail_ - 1) & mask_]; }
  [[nodiscard]] const T& back() const { return slots_[(tail_ - 1) & mask_]; }

  T& push(T&& item) {
    if (size() == capacity_) [[unlikely]] {
      grow();
    }
    return slots_[tail_++ & mask_] = std::move(item);
  }
  T& push(const T& item) { return push(T(item)); }

  /// Inserts behind the last item that `item` is not `before`. Items mostly arrive in order.
  template <class Before>
  void insert_sorted(T&& item, const Before& before) {
    const bool in_order = empty() || !before(item, back());
    push(std::move(item));
    if (!in_order) [[unlikely]] {
      for (std::size_t i = size() - 1; i > 0 && before((*this)[i], (*this)[i - 1]); --i) {
        std::swap((*this)[i], (*this)[i - 1]);
      }
    }
  }

  T pop() { return std::move(slots_[head_++ & mask_]); }

  void clear() {
    while (!empty()) {
      pop();
    }
  }

 private:
  [[gnu::noinline]] void grow() {
    std::vector<T> larger(capacity_ == 0 ? 2 : 2 * capacity_);
    for (std::size_t i = 0; i < capacity_; ++i) {
      larger[i] = std::move((*this)[i]);
    }
    slots_ = std::move(larger);
    head_ = 0;
    tail_ = capacity_;
    capacity_ = slots_.size();
    mask_ = capacity_ - 1;
  }

  std::vector<T> slots_;
  std::size_t capacity_ = 0;
  std::size_t mask_ = 0;
  std::size_t head_ = 0;
  std::size_t tail_ = 0;
};

}  // namespace nicsim::sim
