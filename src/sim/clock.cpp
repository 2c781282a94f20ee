#include "sim/clock.h"

namespace nicsim::sim {
namespace {
constexpr std::uint64_t kSecond_fs = std::femto::den;
}

Clock::Clock(Frequency frequency)
    : period_fs_(kSecond_fs / frequency.hz),
      period_fraction_(
          static_cast<std::uint64_t>(divide_up(Wide{kSecond_fs % frequency.hz} << 64U, Wide{frequency.hz}))),
      cycles_per_fs_(static_cast<std::uint64_t>((Wide{frequency.hz} << 64U) / kSecond_fs)) {}

}  // namespace nicsim::sim
