#include "systems/card/workloads/content.h"

#include <algorithm>

#include "sim/pattern.h"

namespace nicsim::card {
namespace {

constexpr std::uint64_t kCardReadSalt = 0;

std::uint64_t salt_of_lap(std::uint64_t lap) { return sim::scramble(lap + 1); }

}  // namespace

void CardContent::prepare(const CardStream& stream, std::uint64_t access, std::span<std::uint8_t> data) {
  const sim::PhysicalAddress address = plan_.address_of(stream, access);
  // A page that reads and writes share gets its pattern before the first of either.
  for (std::uint64_t page = address.value / sim::kPage_B; page * sim::kPage_B < address.value + data.size(); ++page) {
    if (!is_filled_[page]) {
      is_filled_[page] = true;
      storage_.write_pattern({page * sim::kPage_B}, sim::salt_from(kCardReadSalt, page * sim::kPage_B));
    }
  }
  if (stream.is_write) {
    sim::fill_pattern(salt_of_lap(plan_.lap_of(access)), address.value, data);
  } else {
    std::ranges::fill(data, 0);
  }
}

bool CardContent::is_right(const CardStream& stream, std::uint64_t access, std::uint64_t newest,
                           std::span<const std::uint8_t> data) {
  const sim::PhysicalAddress address = plan_.address_of(stream, access);
  if (!stream.is_write) {
    sim::fill_pattern(kCardReadSalt, address.value, expected_);
    return std::ranges::equal(data, expected_);
  }
  storage_.read(address, stored_);
  const std::span expected = std::span(expected_).first(CardPlan::kGrain_B);
  for (std::size_t offset_B = 0; offset_B < stored_.size(); offset_B += expected.size()) {
    bool is_found = false;
    for (std::uint64_t writer = access; writer <= newest && !is_found; ++writer) {
      sim::fill_pattern(salt_of_lap(plan_.lap_of(writer)), address.value + offset_B, expected);
      is_found = std::ranges::equal(std::span(stored_).subspan(offset_B, expected.size()), expected);
    }
    if (!is_found) {
      return false;
    }
  }
  return true;
}

}  // namespace nicsim::card
