#pragma once

// The one place that knows which version of Catch2 is installed.
#if __has_include(<catch2/catch_all.hpp>)
#include <catch2/catch_all.hpp>
using Catch::Approx;
#else
#include <catch2/catch.hpp>
#endif

#include <chrono>
#include <string>

#include "config/quantity.h"
#include "sim/random.h"

using namespace std::chrono_literals;  // NOLINT(google-global-names-in-headers)

#define CHECK_CONTAINS(text, part)                     \
  do {                                                 \
    const std::string& whole_text(text);               \
    INFO(whole_text);                                  \
    CHECK(whole_text.find(part) != std::string::npos); \
  } while (false)

/// Within a share of the expected value.
inline Approx within(double share, double expected) { return Approx(expected).epsilon(share).scale(0); }

/// One of the choices in `a|b|c`.
inline std::string pick(nicsim::sim::Random& random, std::string_view choices) {
  const std::vector<std::string> all = nicsim::sim::split(choices, '|');
  return all[random.below(all.size())];
}
