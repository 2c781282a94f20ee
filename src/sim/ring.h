#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <utility>

namespace nicsim::sim {

/// A first-in, first-out container that stops allocating once it has reached its working size. It has no limit of its
/// own: the block that uses it limits how much goes in.
///
/// Items lie side by side and slide back when they reach the end, so a push invalidates all references to them.
template <class T>
class Ring {
 public:
  Ring() = default;
  Ring(Ring&& other) noexcept { swap(other); }
  Ring& operator=(Ring&& other) noexcept {
    swap(other);
    other.clear();
    return *this;
  }
  ~Ring() {
    clear();
    std::allocator<T>().deallocate(first_, capacity());
  }

  [[nodiscard]] bool empty() const { return head_ == tail_; }
  [[nodiscard]] std::size_t size() const { return static_cast<std::size_t>(tail_ - head_); }

  [[nodiscard]] T* begin() { return head_; }
  [[nodiscard]] T* end() { return tail_; }
  [[nodiscard]] const T* begin() const { return head_; }
  [[nodiscard]] const T* end() const { return tail_; }
  T& operator[](std::size_t index) { return head_[index]; }
  const T& operator[](std::size_t index) const { return head_[index]; }
  T& front() { return *head_; }
  [[nodiscard]] const T& front() const { return *head_; }
  T& back() { return tail_[-1]; }
  [[nodiscard]] const T& back() const { return tail_[-1]; }

  /// Constructs an item at the back, from the values of its members. None of those may refer into the ring.
  template <class... Members>
  T& emplace(Members&&... members) {
    if (tail_ == limit_) [[unlikely]] {
      make_room(1);
    }
    return *std::construct_at(tail_++, std::forward<Members>(members)...);
  }
  T& push(T&& item) { return emplace(std::move(item)); }
  T& push(const T& item) { return emplace(T(item)); }

  /// Adds `count` items of a plain type, for the caller to fill in.
  T* extend(std::size_t count) {
    if (count > static_cast<std::size_t>(limit_ - tail_)) [[unlikely]] {
      make_room(count);
    }
    return std::exchange(tail_, std::uninitialized_default_construct_n(tail_, count));
  }

  /// Moves the last item ahead of those that it is `before`. Items mostly arrive in order.
  template <class Before>
  void sort_back(const Before& before) {
    for (T* item = tail_ - 1; item != head_ && before(*item, item[-1]); --item) {
      std::swap(*item, item[-1]);
    }
  }
  template <class Before>
  void insert_sorted(T&& item, const Before& before) {
    push(std::move(item));
    sort_back(before);
  }

  T pop() {
    T item = std::move(*head_);
    drop_front();
    return item;
  }
  void drop_front() { drop_until(head_ + 1); }
  void drop_back() { std::destroy_at(--tail_); }
  /// Drops the items before `kept`.
  void drop_until(T* kept) {
    std::destroy(head_, kept);
    head_ = kept;
    if (empty()) {
      head_ = tail_ = first_;
    }
  }
  void clear() { drop_until(tail_); }

 private:
  [[nodiscard]] std::size_t capacity() const { return static_cast<std::size_t>(limit_ - first_); }

  void swap(Ring& other) noexcept {
    std::swap(head_, other.head_);
    std::swap(tail_, other.tail_);
    std::swap(limit_, other.limit_);
    std::swap(first_, other.first_);
  }

  // With room for three times its items, an item is moved at most once for every two pushes.
  [[gnu::noinline]] void make_room(std::size_t count) {
    const std::size_t needed = (3 * size()) + count;
    const std::size_t room = capacity() >= needed ? capacity() : std::max(needed, 2 * capacity());
    T* const place = room == capacity() ? first_ : std::allocator<T>().allocate(room);
    T* const end = std::uninitialized_move(head_, tail_, place);
    std::destroy(head_, tail_);
    if (place != first_) {
      std::allocator<T>().deallocate(first_, capacity());
    }
    head_ = first_ = place;
    tail_ = end;
    limit_ = place + room;
  }

  T* head_ = nullptr;
  T* tail_ = nullptr;
  T* limit_ = nullptr;
  T* first_ = nullptr;
};

}  // namespace nicsim::sim
