#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace nicsim::sim {

/// A set-associative cache that replaces the least recently used way. The key's low bits pick the set.
template <class Value>
class Cache {
 public:
  /// With fewer entries than ways the cache is fully associative. With none it holds nothing.
  Cache(std::uint32_t entries, std::uint32_t ways)
      : ways_(std::min(ways, entries)),
        sets_(entries == 0 ? 1 : entries / ways_),
        // The line after the last stands for "not found".
        keys_(entries + 1, kNoKey),
        last_uses_(entries),
        values_(entries),
        newest_(entries) {}

  /// Looks `key` up as a use, which protects it from replacement.
  Value* find(std::uint64_t key) {
    if (keys_[newest_] != key) {
      const std::size_t line = line_of(key);
      if (line == values_.size()) {
        return nullptr;
      }
      touch(line);
    }
    return &values_[newest_];
  }

  [[nodiscard]] bool contains(std::uint64_t key) const { return line_of(key) != values_.size(); }

  void insert(std::uint64_t key, const Value& value) {
    if (values_.empty()) {
      return;
    }
    std::size_t line = line_of(key);
    if (line == values_.size()) {
      const std::uint64_t* set = &last_uses_[first_line(key)];
      line = static_cast<std::size_t>(std::min_element(set, set + ways_) - last_uses_.data());
    }
    keys_[line] = key;
    values_[line] = value;
    touch(line);
  }

  void clear() {
    std::ranges::fill(keys_, kNoKey);
    std::ranges::fill(last_uses_, 0);
  }

 private:
  static constexpr std::uint64_t kNoKey = ~std::uint64_t{0};

  [[nodiscard]] std::size_t first_line(std::uint64_t key) const {
    const auto low = static_cast<std::uint32_t>(key);
    return std::size_t{(sets_ & (sets_ - 1)) == 0 ? low & (sets_ - 1) : low % sets_} * ways_;
  }

  // Looking at every way costs less than mispredicting which one it is.
  [[nodiscard]] std::size_t line_of(std::uint64_t key) const {
    std::size_t found = values_.size();
    for (std::size_t line = first_line(key), end = line + ways_; line < end; ++line) {
      found = keys_[line] == key ? line : found;
    }
    return found;
  }

  void touch(std::size_t line) {
    last_uses_[line] = ++uses_;
    newest_ = line;
  }

  std::uint32_t ways_;
  std::uint32_t sets_;
  std::vector<std::uint64_t> keys_;
  std::vector<std::uint64_t> last_uses_;
  std::vector<Value> values_;
  std::size_t newest_;
  std::uint64_t uses_ = 0;
};

}  // namespace nicsim::sim
