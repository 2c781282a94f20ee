#include "models/memory/dram_config.h"

#include <array>

namespace nicsim::memory {
namespace {

// The mappings are from Shuhai (Wang et al., FCCM 2020). The first of each standard is AMD's default.
constexpr std::string_view kHbmMappingNames = "rgbcg|rbc|rcb|brc|brgcg";
constexpr auto kHbmMappings = std::to_array<std::string_view>(
    {"14R 1G 2B 5C 1G", "14R 2G 2B 5C", "14R 5C 2G 2B", "2G 2B 14R 5C", "2B 14R 1G 5C 1G"});
constexpr std::string_view kDdrMappingNames = "rcb|rbc|brc|rcbi";
constexpr auto kDdrMappings =
    std::to_array<std::string_view>({"17R 7C 2B 2G", "17R 2G 2B 7C", "2G 2B 17R 7C", "17R 6C 2B 1C 2G"});

}  // namespace

// Times that are neither fitted nor from AMD's PG276 are those of DRAMsim3's HBM2 and DDR4-2400 x4 devices.
DramConfig::DramConfig(sim::Params its_params, Standard its_standard)
    : params(std::move(its_params)),
      standard(its_standard),
      clock(params.frequency({"clock", either("450MHz", "300MHz"), "10MHz..10GHz", sim::Origin::spec,
                              "Clock of the controller; a channel moves 32 B of HBM2 or 64 B of DDR4 a cycle"})) {
  using enum sim::Origin;
  channels = params.count({"channels", either("32", "2"), "1..128", spec,
                           either("Pseudo-channels of 256 MiB and 16 banks", "Channels of 16 GiB and 16 banks")});
  const auto mapping =
      params.choice<std::size_t>({"mapping", either("rgbcg", "rcb"), either(kHbmMappingNames, kDdrMappingNames), spec,
                                  "The order of row, bank group, bank and column in an address, from the highest bit"});
  fields = standard == Standard::hbm2 ? kHbmMappings.at(mapping) : kDdrMappings.at(mapping);
  has_default_mapping = mapping == 0;
  const sim::Origin shuhai = either(fitted, assumed);
  queue = params.count({"queue", either("14", "16"), "1..256", shuhai,
                        "Commands of up to 64 B whose rows a channel's controller opens ahead"});
  command_cycles = params.cycles({"command_cycles", either("2", "1"), "1..64", shuhai, "Cycles between two commands"});

  const auto time = [&](const char* name, const char* of_hbm2, const char* of_ddr4, sim::Origin origin,
                        const char* description) {
    return clock.cycle_at(params.time({name, either(of_hbm2, of_ddr4), "0..1us", origin, description}));
  };
  t_rcd = time("t_rcd", "14ns", "14.16ns", assumed, "Time from opening a row to its first column");
  t_rp = time("t_rp", "14ns", "14.16ns", assumed, "Time from closing a row to opening another in that bank");
  t_ras = time("t_ras", "33ns", "32ns", shuhai, "Least time from opening a row to closing it");
  t_rtp = time("t_rtp", "4ns", "7.5ns", shuhai, "Time from a read to closing its row");
  t_rrd_s = time("t_rrd_s", "4ns", "3.3ns", assumed, "Time between opening two rows");
  t_rrd_l = time("t_rrd_l", "4ns", "4.9ns", shuhai, "Time between opening two rows of one bank group");
  t_faw = time("t_faw", "16ns", "13.3ns", shuhai, "At most four rows open in this time");
  t_ccd_l = params.cycles({"ccd_l_cycles", "2", "1..64", shuhai, "Cycles between columns of a bank group (tCCD_L)"});
  write_to_precharge = time("write_to_precharge", "22ns", "28.3ns", assumed, "Time from a write to closing its row");
  write_to_read = time("write_to_read", "14ns", "20.8ns", assumed, "Time from a write to a read of the channel");
  read_to_write = time("read_to_write", "14ns", "9.2ns", assumed, "Time from a read to a write of the channel");
  refresh_interval = clock.cycle_at(params.time({"refresh_interval", either("3.9us", "7.8us"), "0..1s", spec,
                                                 "Time between refreshes of all banks (tREFI); 0 for none"}));
  refresh_time = time("refresh_time", "260ns", "350ns", assumed, "The length of a refresh (tRFC)");
  if (refresh_interval.count > 0 && refresh_interval <= refresh_time + t_rp + t_rcd + t_ras + write_to_precharge) {
    params.refuse("refresh_interval",
                  "it must leave time to open, write and close a row besides " + params.key("refresh_time"));
  }
}

}  // namespace nicsim::memory
