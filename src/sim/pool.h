#pragma once

#include <boost/smart_ptr/intrusive_ptr.hpp>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <span>
#include <vector>

#include "sim/error.h"
#include "sim/units.h"

namespace nicsim::sim {

/// Objects with stable addresses that are used again instead of freed. `T::clear()` runs on return.
template <class T>
class Pool {
 public:
  /// `arguments` construct a new object if none is free.
  template <class... Arguments>
  T& take(Arguments&&... arguments) {
    if (free_.empty()) [[unlikely]] {
      return objects_.emplace_back(std::forward<Arguments>(arguments)...);
    }
    T& object = *free_.back();
    free_.pop_back();
    return object;
  }

  void give_back(T& object) {
    object.clear();
    free_.push_back(&object);
  }

  [[nodiscard]] std::size_t in_use() const { return objects_.size() - free_.size(); }

 private:
  std::vector<T*> free_;
  std::deque<T> objects_;
};

/// A reference-counted array that goes back to its pool.
template <class T>
class PooledArray {
 public:
  PooledArray(Pool<PooledArray>& pool, std::size_t capacity) : pool_(pool), storage_(capacity) {}

  [[nodiscard]] T* data() { return storage_.data(); }
  [[nodiscard]] std::span<T> bytes()
    requires(sizeof(T) == 1)
  {
    return {data(), size_};
  }
  [[nodiscard]] std::uint32_t size() const { return size_; }

  /// The contents of what is added are unspecified.
  void resize(std::size_t size) {
    ensure(size <= storage_.size(), "a buffer outgrew its pool");
    size_ = static_cast<std::uint32_t>(size);
  }
  void clear() { size_ = 0; }

  friend void intrusive_ptr_add_ref(PooledArray* array) { ++array->references_; }
  friend void intrusive_ptr_release(PooledArray* array) {
    if (--array->references_ == 0) {
      array->return_to_pool();
    }
  }

 private:
  [[gnu::noinline]] void return_to_pool() { pool_.give_back(*this); }

  std::uint32_t references_ = 0;
  std::uint32_t size_ = 0;
  Pool<PooledArray>& pool_;
  std::vector<T> storage_;
};

/// A frame, a fetched descriptor, a completion.
using Buffer = PooledArray<std::uint8_t>;
using BufferRef = boost::intrusive_ptr<Buffer>;
using TimesRef = boost::intrusive_ptr<PooledArray<Time>>;

class BufferPool {
 public:
  /// The longest frame that the CMAC takes.
  static constexpr std::size_t kLarge_B = 9600;
  static constexpr std::size_t kMedium_B = 1280;
  static constexpr std::size_t kSmall_B = 192;
  /// A page in pieces of 64 B.
  static constexpr std::size_t kMostTimes = 64;

  BufferRef take(std::size_t size_B) {
    Buffer& buffer = size_B <= kSmall_B    ? small_.take(small_, kSmall_B)
                     : size_B <= kMedium_B ? medium_.take(medium_, kMedium_B)
                                           : large_.take(large_, kLarge_B);
    buffer.resize(size_B);
    return &buffer;
  }

  TimesRef take_times() { return &times_.take(times_, kMostTimes); }

  [[nodiscard]] std::size_t in_use() const {
    return small_.in_use() + medium_.in_use() + large_.in_use() + times_.in_use();
  }

 private:
  Pool<Buffer> small_;
  Pool<Buffer> medium_;
  Pool<Buffer> large_;
  Pool<PooledArray<Time>> times_;
};

}  // namespace nicsim::sim
