#include "sim/pattern.h"

#include <vector>

#include "sim/storage.h"
#include "tests/support/bench.h"
#include "tests/support/test.h"

namespace nicsim::sim {
namespace {

std::uint8_t pattern_byte(std::uint64_t salt, std::uint64_t offset_B) {
  return static_cast<std::uint8_t>(0x50 + ((scramble(salt + (offset_B / 8)) >> (8 * (offset_B % 8))) % 16));
}

TEST_CASE("A pattern is the same byte by byte, wherever a piece of it begins and ends") {
  Random random(1);
  for (int step = 0; step < 2000; ++step) {
    const std::uint64_t salt = random.next();
    const std::uint64_t offset_B = random.below(300);
    std::vector<std::uint8_t> found(random.below(300));
    fill_pattern(salt, offset_B, found);
    std::vector<std::uint8_t> expected(found.size());
    std::ranges::generate(expected, [&, at_B = offset_B]() mutable { return pattern_byte(salt, at_B++); });
    REQUIRE(found == expected);
  }
}

TEST_CASE("Pages that hold a pattern or were cleared read as a plain array does, whether or not they are kept") {
  constexpr std::size_t kPages = 2 * Storage::kMostPatternsKept;
  test::Bench bench;
  Random random(2);
  Storage storage(bench.simulation.calendar);
  std::vector<std::uint8_t> plain((kPages + 1) * kPage_B);
  for (int step = 0; step < 20'000; ++step) {
    const std::uint64_t page_B = random.below(kPages) * kPage_B;
    const std::span page = std::span(plain).subspan(page_B, kPage_B);
    const std::uint64_t first_B = page_B + random.below(kPage_B);
    const std::span range = std::span(plain).subspan(first_B, random.below(kPage_B));
    if (random.chance(0.3)) {
      const std::uint64_t salt = random.next();
      storage.write_pattern({page_B}, salt);
      fill_pattern(salt, 0, page);
    } else if (random.chance(0.3)) {
      storage.clear({page_B});
      std::ranges::fill(page, 0);
    } else if (random.chance(0.2)) {
      std::ranges::fill(range, static_cast<std::uint8_t>(step));
      storage.write({first_B}, range);
    } else {
      std::vector<std::uint8_t> found(range.size());
      storage.read({first_B}, found);
      REQUIRE(std::ranges::equal(found, range));
    }
  }
}

}  // namespace
}  // namespace nicsim::sim
