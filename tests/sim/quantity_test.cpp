#include "config/quantity.h"

#include "sim/error.h"
#include "tests/support/test.h"

namespace nicsim::sim {
namespace {

using enum Dimension;

TEST_CASE("Quantities are read as people type them") {
  for (const char* text : {"100Gbps", "100 gbps", "100Gb/s", "100Gbit/s", "100G", "0.1Tbps", "12.5GB/s", "12.5GBps"}) {
    CHECK(parse_quantity(text, rate) == 100'000'000'000);
  }
  for (const char* text : {"2MiB", "2 mib", "2M", "2097152", "2048KiB"}) {
    CHECK(parse_quantity(text, size) == 2'097'152);
  }
  for (const char* text : {"1.5us", "1500 ns", "1.5\u00b5s", "0.0015ms"}) {
    CHECK(parse_quantity(text, time) == 1'500'000'000);
  }
  CHECK(parse_quantity("322.265625MHz", frequency) == 322'265'625);
  CHECK(format_quantity(322'265'625, frequency) == "322.265625MHz");
  CHECK(format_quantity(4200, size) == "4200B");
  CHECK(format_quantity(1'050'000'000, time) == "1.05us");
}

TEST_CASE("A doubtful quantity is refused with its cause") {
  for (const auto& [text, dimension, cause] : std::initializer_list<std::tuple<const char*, Dimension, const char*>>{
           {"3us", rate, "is a time"},
           {"100", rate, "has no unit"},
           {"1MB", size, "decimal or binary"},
           {"1,5us", time, "cannot be read"},
           {"-1", count, "is negative"},
           {"1.5", count, "whole amount"},
           {"", size, "cannot be read"},
           {"5 parsecs", time, "unknown unit"},
           {"99999999999999999999GiB", size, "too large"}}) {
    try {
      parse_quantity(text, dimension);
      FAIL(text << " was accepted");
    } catch (const InputError& error) {
      CHECK_CONTAINS(error.what(), cause);
    }
  }
}

}  // namespace
}  // namespace nicsim::sim
