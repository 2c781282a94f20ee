#pragma once

#include <string_view>

#include "config/params.h"
#include "sim/clock.h"

namespace nicsim::memory {

enum class Standard : std::uint8_t { hbm2, ddr4 };

/// Channels of HBM2 or DDR4. The defaults are those of AMD's Alveo FPGA boards. A member `t_x` is JEDEC's timing
/// parameter tX. Each time is rounded up to whole cycles of the controller.
struct DramConfig {
  DramConfig(sim::Params its_params, Standard its_standard);

  /// Picks the value for this memory's standard.
  template <class T>
  [[nodiscard]] T either(T of_hbm2, T of_ddr4) const {
    return standard == Standard::hbm2 ? of_hbm2 : of_ddr4;
  }
  /// What the data bus carries in a cycle.
  [[nodiscard]] std::uint32_t column_B() const { return either(32U, 64U); }
  [[nodiscard]] std::uint64_t channel_B() const { return either(256 * sim::kMiB, 16 * sim::kGiB); }

  sim::Params params;
  Standard standard;
  std::uint32_t channels = 0;
  /// The fields of an address above the column's bytes, highest first, as in `14R 2G 2B 5C`.
  std::string_view fields;
  bool has_default_mapping = false;
  sim::Clock clock;
  std::uint32_t queue = 0;
  sim::Cycles command_cycles;
  sim::Cycles t_rcd, t_rp, t_ras, t_rtp, t_rrd_s, t_rrd_l, t_faw, t_ccd_l;
  sim::Cycles write_to_precharge, write_to_read, read_to_write;
  sim::Cycles refresh_interval, refresh_time;
};

}  // namespace nicsim::memory
