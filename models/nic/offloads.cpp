#include "models/nic/offloads.h"

#include "config/catalogue.h"
#include "models/roce/engine.h"
#include "models/roce/on_chip_queues.h"

namespace nicsim::nic {

OffloadConfigs read_offloads(const sim::Params& node) {
  OffloadConfigs configs;
  for (const OffloadKind& kind : sim::Catalogue<OffloadKind>::all()) {
    if (const OffloadConfig* config = kind.read(node)) {
      configs.push_back(config);
    }
  }
  return configs;
}

std::unique_ptr<roce::FrontEnd> Offloads::add_queues_to(std::unique_ptr<roce::FrontEnd> rings) {
  if (configs_.empty()) {
    return rings;
  }
  auto queues = std::make_unique<roce::OnChipQueues>(std::move(rings));
  queues_ = queues.get();
  return queues;
}

void Offloads::build(const Site& site, roce::Engine& engine, cmac::Cmac& mac) {
  if (configs_.empty()) {
    engine.mac_tx().bind(mac.tx.user);
    engine.pause().bind(mac.pause);
    mac.rx.user.bind(engine.mac_rx());
    return;
  }
  Parts parts{.scope = site.scope,
              .clock = sim::Clock(site.config.clock),
              .sync_cycles = site.config.sync_cycles,
              .link = site.link,
              .engine = sockets_.emplace(engine, *queues_),
              .add_to_bar = site.add_to_bar,
              .mac_tx = &engine.mac_tx(),
              .mac_rx = &engine.mac_rx(),
              .pause = &engine.pause()};
  for (const OffloadConfig* config : configs_) {
    parts.built.push_back(config->build(parts));
  }
  parts.mac_tx->bind(mac.tx.user);
  parts.pause->bind(mac.pause);
  mac.rx.user.bind(*parts.mac_rx);
  before_tlb = std::move(parts.before_tlb);
  after_tlb = std::move(parts.after_tlb);
  built_ = std::move(parts.built);
}

void Offloads::reset() { std::ranges::for_each(built_, &Offload::reset); }

bool Offloads::is_quiet() const { return std::ranges::all_of(built_, &Offload::is_quiet); }

void Offloads::describe(software::NicInfo& info) {
  for (const auto& offload : built_) {
    offload->describe(info);
  }
}

}  // namespace nicsim::nic
