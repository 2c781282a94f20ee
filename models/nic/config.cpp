#include "models/nic/config.h"

#include <fmt/format.h>

#include <bit>

namespace nicsim::nic {
namespace {

FrontEndConfig read_front_end(const sim::Params& node, const attach::Config& host_link) {
  const auto* chosen = node.registered<FrontEndKind>(
      {"nic.model", "reference", {}, sim::Origin::assumed, "The NIC's front end: its registers, queues and driver"});
  FrontEndConfig config;
  for (const FrontEndKind& kind : sim::Catalogue<FrontEndKind>::all()) {
    if (FrontEndConfig own = kind.read(node, host_link, &kind == chosen); &kind == chosen) {
      config = std::move(own);
    }
  }
  return config;
}

auto read_offloads(const sim::Params& node) {
  decltype(Config::offloads) configs;
  for (const OffloadKind& kind : sim::Catalogue<OffloadKind>::all()) {
    if (const OffloadConfig* config = kind.read(node)) {
      configs.emplace_back(&kind, config);
    }
  }
  return configs;
}

}  // namespace

// The front end is read first, so that its reason for a key being idle is the one that the user hears.
Config::Config(const sim::Params& node, const attach::Config& its_host_link)
    : Config(node, its_host_link, read_front_end(node, its_host_link)) {}

Config::Config(const sim::Params& node, const attach::Config& its_host_link, FrontEndConfig its_front_end)
    : roce::Config{node.child("nic")},
      host_link(its_host_link),
      front_end(std::move(its_front_end)),
      cmac{node.child("cmac")},
      offloads(read_offloads(node)) {}

void Config::settle(const link::Config& link) {
  check();
  tlb.check();
  ats.check();
  coalescer.check();
  data_cache.check();
  dma.check();
  cmac.check();
  front_end.fit(*this, link);
  for (const auto& [kind, offload] : offloads) {
    offload->check(link);
  }
}

void Config::check_port(const link::Config& link) const {
  params.only_if(link.flow_control != link::FlowControl::off, "xoff_percent xon_percent",
                 "link.flow_control other than off");
  params.only_if(link.vlan != 0, "cc.cnp_802p_prio", "link.vlan");
  cmac.params.only_if(cmac.uses_rs544(link.rate), "rs544_cycles", "cmac.fec=rs544");
  if (!link.has_credits()) {
    return;
  }
  // A NIC withholds credits from when its buffer is past XOFF, so what the sender still has must fit above that.
  const std::uint64_t needed_B = (link.credit_buffer_B() * static_cast<unsigned>(std::popcount(link.pause_classes()))) +
                                 (2UL * link.longest_frame_B()) + link.bytes_in(reaction(link).time);
  if (std::uint64_t{rx_buffer_B} * (100 - xoff_percent) / 100 < needed_B) {
    params.refuse(
        "rx_buffer",
        fmt::format("with credits it needs {} KiB above nic.xoff_percent; raise it, or lower link.cbfc.buffer",
                    sim::divide_up(needed_B, sim::kKiB)));
  }
}

void Config::note_no_firmware() const {
  firmware.params.only_if(
      false, "bus_cycles checks clock divide_cycles jump_cycles load_cycles memory multiply_cycles stall_time",
      "firmware; add --firmware FILE, or --firmware shipped");
}

std::uint64_t Config::cache_entries() const {
  return (has_tlb() ? tlb.entries : 0) + (has_ats ? ats.entries : 0) + data_cache.lines() + contexts.qps +
         contexts.regions;
}

network::Reaction Config::reaction(const link::Config& link) const {
  // This allows for RS-FEC at its slowest each way, and for an edge at each change of clock.
  const sim::Cycles fec_and_edges = cmac.correction_cycles(link.rate) + sim::Cycles{7 + 2};
  const std::uint64_t longest_B = link.longest_frame_B();
  const sim::Cycles beats{static_cast<std::int64_t>(sim::divide_up<std::uint64_t>(longest_B, width_B()))};
  const sim::Time in_mac =
      sim::Clock(cmac::kCoreClock).time_of(cmac.rx_cycles + cmac.tx_cycles + cmac.sync_cycles + fec_and_edges) +
      2 * cmac.serdes_latency();
  // The FIFO holds most of the line's time when its frames are shortest, and takes one more while it is not full.
  return {.time = in_mac + sim::Clock(clock).time_of(sync_cycles + tx_cycles + beats + sim::Cycles{1}),
          .committed_B = (2UL * cmac.tx_fifo_B) + longest_B + proto::kFraming_B,
          .mac_time = in_mac};
}

software::PortSettings port_settings(const cmac::Config& mac, const link::Config& link) {
  const cmac::Fec fec = mac.chosen_fec();
  return {.mtu_B = link.mtu_B,
          .priority = link.priority,
          .pause_classes = link.pause_classes(),
          .has_fec = fec != cmac::Fec::off,
          .corrects_errors = fec == cmac::Fec::correct,
          .indicates_errors = fec == cmac::Fec::correct || fec == cmac::Fec::detect,
          .uses_ipv6 = link.ip == link::IpVersion::v6,
          .vlan = link.vlan,
          .rate = link.rate};
}

}  // namespace nicsim::nic
