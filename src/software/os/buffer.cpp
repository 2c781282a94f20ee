#include "software/os/buffer.h"

#include <fmt/format.h>

#include <array>

#include "sim/pattern.h"

namespace nicsim::software {
namespace {

template <class Visitor>
void for_each_page(const Buffer& buffer, std::uint64_t offset_B, std::size_t length_B, const Visitor& visit) {
  if (!sim::AddressRange{0, buffer.size_B}.contains(offset_B, length_B)) {
    throw sim::RunError(
        fmt::format("{} bytes at offset {} are outside a buffer of {} bytes", length_B, offset_B, buffer.size_B));
  }
  sim::for_each_piece(offset_B, length_B, sim::kPage_B, [&](std::size_t done_B, std::size_t piece_B) {
    visit(buffer.locate(offset_B + done_B), done_B, piece_B);
  });
}

}  // namespace

void Buffer::read(std::uint64_t offset_B, proto::Bytes into) const {
  for_each_page(*this, offset_B, into.size(), [&](sim::PhysicalAddress at, std::size_t done_B, std::size_t piece_B) {
    storage->read(at, into.subspan(done_B, piece_B));
  });
}

void Buffer::deliver(std::uint64_t offset_B, proto::ConstBytes from) const {
  for_each_page(*this, offset_B, from.size(), [&](sim::PhysicalAddress at, std::size_t done_B, std::size_t piece_B) {
    storage->deliver(at, from.subspan(done_B, piece_B));
  });
}

void Buffer::write(std::uint64_t offset_B, proto::ConstBytes from) const {
  for_each_page(*this, offset_B, from.size(), [&](sim::PhysicalAddress at, std::size_t done_B, std::size_t piece_B) {
    storage->write(at, from.subspan(done_B, piece_B));
  });
}

void Buffer::write_pattern(std::uint64_t offset_B, std::size_t length_B, std::uint64_t salt) const {
  for_each_page(*this, offset_B, length_B, [&](sim::PhysicalAddress at, std::size_t done_B, std::size_t piece_B) {
    if (piece_B == sim::kPage_B) {
      storage->write_pattern(at, sim::salt_from(salt, offset_B + done_B));
      return;
    }
    std::array<std::uint8_t, sim::kPage_B> content;  // NOLINT(*-member-init): filled as far as it is used
    sim::fill_pattern(salt, offset_B + done_B, std::span(content).first(piece_B));
    storage->write(at, std::span(content).first(piece_B));
  });
}

void Buffer::clear(std::uint64_t offset_B, std::size_t length_B) const {
  static constexpr std::array<std::uint8_t, sim::kPage_B> kZeros{};
  for_each_page(*this, offset_B, length_B, [&](sim::PhysicalAddress at, std::size_t /*done_B*/, std::size_t piece_B) {
    if (piece_B == sim::kPage_B) {
      storage->clear(at);
    } else {
      storage->write(at, std::span(kZeros).first(piece_B));
    }
  });
}

}  // namespace nicsim::software
