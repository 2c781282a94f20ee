#pragma once

#include <vector>

#include "proto/wire/bytes.h"

namespace nicsim::proto::tcp {

/// A place in one direction of a connection, which never wraps. The SYN is at 0, the first byte at 1, and the FIN
/// after the last.
using Position = std::int64_t;

/// The latest bytes of a stream. It takes memory only as far as it has been written.
class ByteRing {
 public:
  explicit ByteRing(std::size_t size_B) : size_B_(size_B) {}

  void write(Position at, ConstBytes from) {
    const std::size_t offset_B = offset_of(at);
    const std::size_t first_B = std::min(from.size(), size_B_ - offset_B);
    bytes_.resize(std::max(bytes_.size(), offset_B + first_B));
    std::copy_n(from.data(), first_B, bytes_.data() + offset_B);
    std::copy_n(from.data() + first_B, from.size() - first_B, bytes_.data());
  }

  void read(Position at, Bytes into) const {
    const std::size_t offset_B = offset_of(at);
    const std::size_t first_B = std::min(into.size(), size_B_ - offset_B);
    std::copy_n(bytes_.data() + offset_B, first_B, into.data());
    std::copy_n(bytes_.data(), into.size() - first_B, into.data() + first_B);
  }

 private:
  [[nodiscard]] std::size_t offset_of(Position at) const { return static_cast<std::size_t>(at - 1) % size_B_; }

  std::size_t size_B_;
  std::vector<std::uint8_t> bytes_;
};

}  // namespace nicsim::proto::tcp
