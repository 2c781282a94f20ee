#include "models/cmac/config.h"

namespace nicsim::cmac {

void Config::check() const {
  if (mode == Mode::caui10 && chosen_fec() != Fec::off) {
    params.refuse("fec", "CAUI-10 has no RS-FEC; set it to off or auto");
  }
  if (mode >= Mode::gaui4 && chosen_fec() == Fec::off) {
    params.refuse("fec", "the GAUI modes always carry RS-FEC; set it to auto");
  }
}

// A word is 32 bits at 10.3125 Gb/s or 80 at 25.78125 with CAUI, and 80 at 26.5625 or 160 at 53.125 with GAUI.
sim::Time Config::serdes_latency() const {
  constexpr sim::Frequency kGauiWords{332'031'250};
  return sim::Clock(mode >= Mode::gaui4 ? kGauiWords : kCoreClock).time_of(serdes_words);
}

}  // namespace nicsim::cmac
