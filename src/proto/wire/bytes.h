#pragma once

#include <algorithm>
#include <boost/endian/conversion.hpp>
#include <cstdint>
#include <span>

#include "proto/wire/ids.h"

namespace nicsim::proto {

using Bytes = std::span<std::uint8_t>;
using ConstBytes = std::span<const std::uint8_t>;

/// Reads big-endian fields one after another. The caller has checked the length.
class FieldReader {
 public:
  explicit FieldReader(ConstBytes bytes) : at_(bytes.data()) {}

  std::uint8_t u8() { return *advance(1); }
  std::uint16_t u16() { return boost::endian::load_big_u16(advance(2)); }
  std::uint32_t u24() { return boost::endian::load_big_u24(advance(3)); }
  std::uint32_t u32() { return boost::endian::load_big_u32(advance(4)); }
  std::uint64_t u64() { return boost::endian::load_big_u64(advance(8)); }
  void copy_to(Bytes into) { std::copy_n(advance(into.size()), into.size(), into.data()); }
  /// Reads integers, enums and message numbers, each of its own width.
  void fields(auto&... values) { (field(values), ...); }

 private:
  void field(Msn& value) { value = Msn(u24()); }
  template <class T>
  void field(T& value) {
    value = boost::endian::endian_load<T, sizeof(T), boost::endian::order::big>(advance(sizeof(T)));
  }
  const std::uint8_t* advance(std::size_t length_B) { return (at_ += length_B) - length_B; }

  const std::uint8_t* at_;
};

/// Writes big-endian fields one after another. The caller has checked the length.
class FieldWriter {
 public:
  explicit FieldWriter(Bytes bytes) : at_(bytes.data()) {}

  void u8(unsigned value) { *advance(1) = static_cast<std::uint8_t>(value); }
  void u16(std::size_t value) { boost::endian::store_big_u16(advance(2), static_cast<std::uint16_t>(value)); }
  void u24(std::uint32_t value) { boost::endian::store_big_u24(advance(3), value); }
  void u32(std::uint32_t value) { boost::endian::store_big_u32(advance(4), value); }
  void u64(std::uint64_t value) { boost::endian::store_big_u64(advance(8), value); }
  void copy(ConstBytes from) { std::ranges::copy(from, advance(from.size())); }
  void fields(auto... values) { (field(values), ...); }

 private:
  void field(Msn value) { u24(value.value()); }
  template <class T>
  void field(T value) {
    boost::endian::endian_store<T, sizeof(T), boost::endian::order::big>(advance(sizeof(T)), value);
  }
  std::uint8_t* advance(std::size_t length_B) { return (at_ += length_B) - length_B; }

  std::uint8_t* at_;
};

}  // namespace nicsim::proto
