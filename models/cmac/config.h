#pragma once

#include <cstdint>

#include "config/params.h"
#include "sim/clock.h"

namespace nicsim::cmac {

/// The core's clock in every mode: 25.78125 GHz over 80 bits (PG203, "TX CLK").
inline constexpr sim::Frequency kCoreClock{322'265'625};
/// From this rate on, a link interleaves its codewords.
inline constexpr std::uint64_t kInterleaved_bps = 200'000'000'000;

enum class Mode : std::uint8_t { caui10, caui4, gaui4, gaui2 };
enum class Fec : std::uint8_t { automatic, off, correct, detect, unchecked, rs544 };

struct Config : sim::Section {
  Mode mode = params.choice<Mode>(
      {"mode", "caui4", "caui10|caui4|gaui4|gaui2", assumed, "Lanes: CAUI-10, CAUI-4, 100GAUI-4 or 100GAUI-2"});
  Fec fec = params.choice<Fec>(
      {"fec", "auto", "auto|off|correct|detect|unchecked|rs544", assumed,
       "A mode of RS(528), or RS(544); auto is correct, off with caui10, and rs544 with GAUI or from 200Gbps"});
  sim::Cycles rs544_cycles = params.cycles({"rs544_cycles", "36", "1..100000", assumed,
                                            "Cycles to decode and correct RS(544), once its codewords have arrived"});
  sim::Cycles tx_cycles = params.cycles(
      {"tx_cycles", "12", "1..100000", assumed, "Cycles through the transmit MAC and PCS, without RS-FEC"});
  sim::Cycles rx_cycles = params.cycles(
      {"rx_cycles", "16", "1..100000", assumed, "Cycles through the receive PCS and MAC, without RS-FEC"});
  sim::Cycles serdes_words = params.cycles(
      {"serdes_words", "6", "0..100000", assumed, "Latency of a transceiver, each way, in words of the mode's width"});
  sim::Cycles sync_cycles =
      params.cycles({"sync_cycles", "3", "1..100", assumed, "Cycles for a signal to enter the core's clock domain"});
  std::uint32_t tx_fifo_B = params.size(
      {"tx_fifo", "2KiB", "64..16MiB", assumed, "The transmit FIFO takes another frame while it holds less than this"});
  sim::Time align_time =
      params.time({"align_time", "10us", "0..100ms", assumed, "Time from a good signal to alignment"});

  void check() const {
    if (mode == Mode::caui10 && chosen_fec() != Fec::off) {
      params.refuse("fec", "CAUI-10 has no RS-FEC; set it to off or auto");
    }
    if (mode >= Mode::gaui4 && chosen_fec() == Fec::off) {
      params.refuse("fec", "the GAUI modes always carry RS-FEC; set it to auto");
    }
  }

  /// The mode that the driver sets, whichever code the core was built with.
  [[nodiscard]] Fec chosen_fec() const {
    if (fec == Fec::automatic && mode == Mode::caui10) {
      return Fec::off;
    }
    return fec == Fec::automatic || fec == Fec::rs544 ? Fec::correct : fec;
  }
  /// IEEE 802.3 has RS(544) on every link of 200 Gb/s and more (clause 119), and on the lanes of 100GAUI.
  [[nodiscard]] bool needs_rs544(sim::BitRate rate) const {
    return mode >= Mode::gaui4 || rate.bps >= kInterleaved_bps;
  }
  [[nodiscard]] bool uses_rs544(sim::BitRate rate) const {
    return fec == Fec::rs544 || (fec == Fec::automatic && mode != Mode::caui10 && needs_rs544(rate));
  }
  /// The cycles that RS-FEC adds to the receiver if it corrects errors.
  [[nodiscard]] sim::Cycles correction_cycles(sim::BitRate rate) const {
    // RS(528) is the code of IEEE 802.3 clause 91. Its latency is from PG203's table "RS-FEC Engine Latency".
    constexpr sim::Cycles kRs528CorrectionCycles{37};
    // A codeword holds 80 blocks of 64 bits.
    constexpr std::uint64_t kCodewordData_bits = 5120;
    if (!uses_rs544(rate)) {
      return kRs528CorrectionCycles;
    }
    // The decoder waits for whole codewords. Links of 200 and 400 Gb/s interleave two, and those of 800 Gb/s four.
    const std::uint64_t codewords = rate.bps > 2 * kInterleaved_bps ? 4 : rate.bps >= kInterleaved_bps ? 2 : 1;
    const std::uint64_t arrival_cycles = sim::divide_up(codewords * kCodewordData_bits * kCoreClock.hz, rate.bps);
    return rs544_cycles + sim::Cycles{static_cast<std::int64_t>(arrival_cycles)};
  }
  /// A receiver aligns only to a signal that has its own lanes and code.
  [[nodiscard]] std::uint8_t lane_mode(sim::BitRate rate) const {
    return static_cast<std::uint8_t>((2 * static_cast<unsigned>(mode)) + (uses_rs544(rate) ? 1 : 0));
  }
  /// A word is 32 bits at 10.3125 Gb/s or 80 at 25.78125 with CAUI, and 80 at 26.5625 or 160 at 53.125 with GAUI.
  [[nodiscard]] sim::Time serdes_latency() const {
    constexpr sim::Frequency kGauiWords{332'031'250};
    return sim::Clock(mode >= Mode::gaui4 ? kGauiWords : kCoreClock).time_of(serdes_words);
  }
};

}  // namespace nicsim::cmac
