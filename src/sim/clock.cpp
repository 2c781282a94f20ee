#include "sim/clock.h"

#include <bit>

namespace nicsim::sim {
namespace {
constexpr std::uint64_t kSecond_fs = std::femto::den;
}

Clock::Clock(Frequency frequency)
    : period_fs_(kSecond_fs / frequency.hz),
      period_fraction_(
          static_cast<std::uint64_t>(divide_up(Wide{kSecond_fs % frequency.hz} << 64U, Wide{frequency.hz}))),
      shift_(static_cast<unsigned>(std::bit_width(period_fs_ - 1)) - 1),
      reciprocal_(static_cast<std::uint64_t>(is_whole() ? divide_up(Wide{1} << (64U + shift_), Wide{period_fs_})
                                                        : (Wide{frequency.hz} << 64U) / kSecond_fs)) {}

}  // namespace nicsim::sim
