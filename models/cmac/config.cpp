#include "models/cmac/config.h"

namespace nicsim::cmac {
namespace {

/// RS(528) is the code of IEEE 802.3 clause 91. Its latency is from PG203's table "RS-FEC Engine Latency".
constexpr sim::Cycles kRs528CorrectionCycles{37};
constexpr std::uint64_t kInterleaved_bps = 200'000'000'000;
/// A codeword holds 80 blocks of 64 bits.
constexpr std::uint64_t kCodewordData_bits = 5120;

}  // namespace

void Config::check() const {
  if (mode == Mode::caui10 && chosen_fec() != Fec::off) {
    params.refuse("fec", "CAUI-10 has no RS-FEC; set it to off or auto");
  }
  if (mode >= Mode::gaui4 && chosen_fec() == Fec::off) {
    params.refuse("fec", "the GAUI modes always carry RS-FEC; set it to auto");
  }
}

Fec Config::chosen_fec() const {
  if (fec == Fec::automatic && mode == Mode::caui10) {
    return Fec::off;
  }
  return fec == Fec::automatic || fec == Fec::rs544 ? Fec::correct : fec;
}

bool Config::needs_rs544(sim::BitRate rate) const { return mode >= Mode::gaui4 || rate.bps >= kInterleaved_bps; }

bool Config::uses_rs544(sim::BitRate rate) const {
  return fec == Fec::rs544 || (fec == Fec::automatic && mode != Mode::caui10 && needs_rs544(rate));
}

sim::Cycles Config::correction_cycles(sim::BitRate rate) const {
  if (!uses_rs544(rate)) {
    return kRs528CorrectionCycles;
  }
  // The decoder waits for whole codewords. Links of 200 and 400 Gb/s interleave two, and those of 800 Gb/s four.
  const std::uint64_t codewords = rate.bps > 2 * kInterleaved_bps ? 4 : rate.bps >= kInterleaved_bps ? 2 : 1;
  const std::uint64_t arrival_cycles = sim::divide_up(codewords * kCodewordData_bits * kCoreClock.hz, rate.bps);
  return rs544_cycles + sim::Cycles{static_cast<std::int64_t>(arrival_cycles)};
}

std::uint8_t Config::lane_mode(sim::BitRate rate) const {
  return static_cast<std::uint8_t>((2 * static_cast<unsigned>(mode)) + (uses_rs544(rate) ? 1 : 0));
}

// A word is 32 bits at 10.3125 Gb/s or 80 at 25.78125 with CAUI, and 80 at 26.5625 or 160 at 53.125 with GAUI.
sim::Time Config::serdes_latency() const {
  constexpr sim::Frequency kGauiWords{332'031'250};
  return sim::Clock(mode >= Mode::gaui4 ? kGauiWords : kCoreClock).time_of(serdes_words);
}

}  // namespace nicsim::cmac
