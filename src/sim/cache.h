#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

namespace nicsim::sim {

/// A set-associative cache that replaces the least recently used way. The key's low bits pick the set.
template <class Value>
class Cache {
 public:
  /// With fewer entries than ways the cache is fully associative. With none it holds nothing.
  Cache(std::uint32_t entries, std::uint32_t ways)
      : ways_(std::min(ways, entries)), sets_(entries == 0 ? 1 : entries / ways_), lines_(entries) {}

  /// Looks `key` up as a use, which protects it from replacement.
  Value* find(std::uint64_t key) {
    if (newest_ == nullptr || newest_->key != key) {
      Line* line = find_line(key);
      if (line == nullptr) {
        return nullptr;
      }
      touch(*line);
    }
    return &newest_->value;
  }

  bool contains(std::uint64_t key) { return find_line(key) != nullptr; }

  void insert(std::uint64_t key, const Value& value) {
    if (lines_.empty()) {
      return;
    }
    Line* line = find_line(key);
    if (line == nullptr) {
      line = &*std::ranges::min_element(set_of(key), {}, &Line::last_use);
    }
    *line = {key, 0, value};
    touch(*line);
  }

  void clear() {
    std::ranges::fill(lines_, Line{});
    newest_ = nullptr;
  }

 private:
  struct Line {
    std::uint64_t key = ~std::uint64_t{0};
    std::uint64_t last_use = 0;
    Value value{};
  };

  std::span<Line> set_of(std::uint64_t key) {
    return std::span(lines_).subspan(std::size_t{static_cast<std::uint32_t>(key) % sets_} * ways_, ways_);
  }

  Line* find_line(std::uint64_t key) {
    for (Line& line : set_of(key)) {
      if (line.key == key) {
        return &line;
      }
    }
    return nullptr;
  }

  void touch(Line& line) {
    line.last_use = ++uses_;
    newest_ = &line;
  }

  std::uint32_t ways_;
  std::uint32_t sets_;
  std::vector<Line> lines_;
  Line* newest_ = nullptr;
  std::uint64_t uses_ = 0;
};

}  // namespace nicsim::sim
