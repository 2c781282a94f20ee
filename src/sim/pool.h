#pragma once

#include <boost/smart_ptr/intrusive_ptr.hpp>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <span>
#include <vector>

#include "sim/error.h"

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

/// Reference-counted bytes: a frame, a fetched descriptor, a completion.
class Buffer {
 public:
  Buffer(Pool<Buffer>& pool, std::size_t capacity_B) : pool_(pool), storage_(capacity_B) {}

  [[nodiscard]] std::span<std::uint8_t> bytes() { return {storage_.data(), size_B_}; }
  [[nodiscard]] std::uint32_t size() const { return size_B_; }

  /// The contents of the added bytes are unspecified.
  void resize(std::size_t size_B) {
    ensure(size_B <= storage_.size(), "a buffer outgrew its pool");
    size_B_ = static_cast<std::uint32_t>(size_B);
  }
  void clear() { size_B_ = 0; }

  friend void intrusive_ptr_add_ref(Buffer* buffer) { ++buffer->references_; }
  friend void intrusive_ptr_release(Buffer* buffer) {
    if (--buffer->references_ == 0) {
      buffer->return_to_pool();
    }
  }

 private:
  [[gnu::noinline]] void return_to_pool() { pool_.give_back(*this); }

  std::uint32_t references_ = 0;
  std::uint32_t size_B_ = 0;
  Pool<Buffer>& pool_;
  std::vector<std::uint8_t> storage_;
};

using BufferRef = boost::intrusive_ptr<Buffer>;

class BufferPool {
 public:
  /// The longest frame that the CMAC takes.
  static constexpr std::size_t kLarge_B = 9600;
  static constexpr std::size_t kMedium_B = 1280;
  static constexpr std::size_t kSmall_B = 192;

  BufferRef take(std::size_t size_B) {
    Buffer& buffer = size_B <= kSmall_B    ? small_.take(small_, kSmall_B)
                     : size_B <= kMedium_B ? medium_.take(medium_, kMedium_B)
                                           : large_.take(large_, kLarge_B);
    buffer.resize(size_B);
    return &buffer;
  }

  [[nodiscard]] std::size_t in_use() const { return small_.in_use() + medium_.in_use() + large_.in_use(); }

 private:
  Pool<Buffer> small_;
  Pool<Buffer> medium_;
  Pool<Buffer> large_;
};

}  // namespace nicsim::sim
