#pragma once

#include <algorithm>
#include <array>
#include <boost/smart_ptr/intrusive_ptr.hpp>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <numeric>
#include <span>
#include <utility>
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
    ++in_use_;
    if (free_ == nullptr) [[unlikely]] {
      return make(std::forward<Arguments>(arguments)...);
    }
    return *std::exchange(free_, free_->next_free);
  }

  void give_back(T& object) {
    --in_use_;
    object.clear();
    auto& slot = static_cast<Slot&>(object);
    slot.next_free = std::exchange(free_, &slot);
  }

  [[nodiscard]] std::size_t in_use() const { return in_use_; }

 private:
  struct Slot : T {
    using T::T;
    Slot* next_free = nullptr;
  };

  template <class... Arguments>
  [[gnu::noinline]] T& make(Arguments&&... arguments) {
    return objects_.emplace_back(std::forward<Arguments>(arguments)...);
  }

  Slot* free_ = nullptr;
  std::size_t in_use_ = 0;
  std::deque<Slot> objects_;
};

/// A free list behind the `operator new` and `operator delete` of a message that is made for every packet.
template <class T>
class Recycler {
 public:
  static void* take() { return free_ != nullptr ? std::exchange(free_, free_->next) : ::operator new(sizeof(T)); }

  static void give_back(void* memory) {
#ifdef __SANITIZE_ADDRESS__
    ::operator delete(memory);  // so that a later use is found
#else
    free_ = std::construct_at(static_cast<Free*>(memory), free_);
#endif
  }

 private:
  struct Free {
    Free* next;
  };

  static inline Free* free_ = nullptr;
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

/// Bytes that several blocks share, such as a frame, a fetched descriptor or a completion.
using Buffer = PooledArray<std::uint8_t>;
using BufferRef = boost::intrusive_ptr<Buffer>;
using TimesRef = boost::intrusive_ptr<PooledArray<Time>>;

class BufferPool {
 public:
  /// The longest frame that the CMAC takes.
  static constexpr std::size_t kLarge_B = 9600;

  /// The most members of a train: a 4 KiB page in pieces of 64 B.
  static constexpr std::size_t kMostTimes = 64;

  BufferRef take(std::size_t size_B) {
    const std::size_t kind = size_B <= kSizes_B[0] ? 0 : size_B <= kSizes_B[1] ? 1 : size_B <= kSizes_B[2] ? 2 : 3;
    Buffer& buffer = bytes_[kind].take(bytes_[kind], kSizes_B[kind]);
    buffer.resize(size_B);
    return &buffer;
  }

  BufferRef copy_of(std::span<const std::uint8_t> bytes) {
    BufferRef buffer = take(bytes.size());
    std::ranges::copy(bytes, buffer->data());
    return buffer;
  }
  TimesRef take_times() { return &times_.take(times_, kMostTimes); }

  [[nodiscard]] std::size_t in_use() const {
    return std::transform_reduce(bytes_.begin(), bytes_.end(), times_.in_use(), std::plus(),
                                 std::mem_fn(&Pool<Buffer>::in_use));
  }

 private:
  /// Buffers come in sizes for headers alone, for frames at path MTUs of 1 KiB and 4 KiB, and for the longest frame.
  static constexpr std::array<std::size_t, 4> kSizes_B = {192, 1280, 4224, kLarge_B};

  std::array<Pool<Buffer>, kSizes_B.size()> bytes_;
  Pool<PooledArray<Time>> times_;
};

}  // namespace nicsim::sim
