#include "systems/suet/node.h"

#include "models/gpu/gpu.h"

namespace nicsim::xpu {
namespace {

class Xpus final : public network::Endpoints {
 public:
  Xpus(sim::Settings& settings, unsigned nodes) : platform_(settings), protocol_{platform_.child("suet")} {
    for (unsigned node = 0; node < nodes; ++node) {
      const sim::Params params(settings, node);
      configs_.push_back(&params.keep<Config>(Config{params.child("xpu")}));
      params.only_if(protocol_.resends, "xpu.resend_buffer", "suet.resend=true");
      memories_.emplace_back(gpu::memory_config(params.child("gpu"))).check();
    }
  }

  void fit(link::Config& link, network::Config& network) const override {
    if (link.flow_control == link::FlowControl::pause) {
      link.params.refuse("flow_control", "it would let requests block responses; choose cbfc, pfc or off");
    }
    if (protocol_.response_priority == link.priority) {
      protocol_.params.refuse("response_priority", "requests have this one as link.priority; choose another");
    }
    if (!protocol_.is_udp && (link.vlan != 0 || link.ip != link::IpVersion::v4)) {
      link.params.refuse(link.vlan != 0 ? "vlan" : "ip", "ESUN has neither IP nor a tag; add suet.encapsulation=udp");
    }
    platform_.only_if(false, "switch.ecn*", "RoCE: SUE-T has no congestion control");
    platform_.only_if(!link.has_credits(), "switch.alpha_percent", "PFC or lossy traffic");
    if (network.topology == network::Topology::automatic) {
      network.topology = network::Topology::star;
    }
    link.more_lossless |= 1U << protocol_.response_priority;
    link.mtu_B = std::min(link.mtu_B, protocol_.needed_mtu_B(link));
  }

  [[nodiscard]] network::Reaction reaction_of(unsigned node) const override {
    const Config& xpu = *configs_[node];
    const sim::Cycles in_mac = xpu.mac_rx_cycles + xpu.mac_tx_cycles + sim::Cycles{3};
    return {xpu.time_of(in_mac + xpu.unpack_cycles), 0, xpu.time_of(in_mac)};
  }

  std::vector<std::string> settle(const link::Config& common, std::vector<link::Config> links) override {
    links_ = std::move(links);
    for (unsigned node = 0; node < links_.size(); ++node) {
      // This refuses a buffer that is too small for the link's credits.
      static_cast<void>(configs_[node]->receive_buffer_B(links_[node]));
    }
    timeout_ = protocol_.timeout_fs ? sim::Time(*protocol_.timeout_fs) : automatic_timeout(common);
    if (protocol_.resends && common.retry.is_enabled &&
        timeout_ <= common.replay_time() * (common.retry.replay_limit + 1)) {
      return {"suet.timeout can run out while LLR still replays, so both may resend one loss"};
    }
    return {};
  }

  [[nodiscard]] std::vector<std::vector<std::string>> automatic_values() const override {
    return {{"link.mtu", std::to_string(links_.front().mtu_B)},
            {"suet.timeout", fmt::format("{:.0f}ns", sim::to_ns(timeout_))},
            {"xpu.rx_buffer", std::to_string(configs_.front()->receive_buffer_B(links_.front()))}};
  }

  [[nodiscard]] proto::MacAddress address_of(unsigned node) const override {
    return proto::suet::address_of(number_of(node));
  }

  [[nodiscard]] std::unique_ptr<network::Endpoint> build(const char* name, const sim::Scope& scope) const override {
    const unsigned node = scope.owner().index;
    scope.simulation().levers.bind_all({{sim::Lever::packet_size, protocol_.params.raise("commands", "payload")},
                                        {sim::Lever::receive_buffer, sim::raise("xpu.rx_buffer")},
                                        {sim::Lever::retry_timeout, {}}});
    const Context context{.scope = scope.child("xpu").at_station(16 * node),
                          .config = *configs_[node],
                          .protocol = protocol_,
                          .link = links_[node],
                          .self = number_of(node),
                          .xpus = static_cast<unsigned>(links_.size()),
                          .timeout = timeout_,
                          .seed = scope.simulation().seed};
    return std::make_unique<Node>(name, scope, context, memories_[node]);
  }

  void review(sim::Simulation& simulation) const override {
    if (simulation.statistics.has_had_timeouts) {
      simulation.warnings.emplace_back(
          "suet.timeout ran out though nothing was lost, because packets waited in queues; raise it");
    }
  }

 private:
  static proto::suet::XpuNumber number_of(unsigned node) {
    return proto::suet::XpuNumber{static_cast<std::uint16_t>(node)};
  }

  [[nodiscard]] sim::Time automatic_timeout(const link::Config& common) const {
    constexpr sim::Time kLeast = std::chrono::microseconds(20);
    constexpr int kMostLinksOnWay = 6;
    sim::Time longest_turn{}, longest_replay{};
    for (unsigned node = 0; node < links_.size(); ++node) {
      const link::Config& own = links_[node];
      const std::uint64_t stores_B = own.has_credits() ? own.credit_buffer_B() : configs_[node]->resend_buffer_B;
      longest_turn =
          std::max(longest_turn, own.time_of(std::max<std::uint64_t>(stores_B, configs_[node]->load_buffer_B)));
      longest_replay = std::max(longest_replay, own.retry.is_enabled ? own.replay_time() : sim::Time{});
    }
    // A packet may wait at one port for all that the others have in flight, and its ACK likewise.
    return std::max(kLeast, (kMostLinksOnWay * common.credit_round_trip) + (2 * protocol_.ack_delay) +
                                (2 * (std::ssize(links_) - 1) * longest_turn) +
                                (longest_replay * (common.retry.replay_limit + 1)));
  }

  sim::Params platform_;
  ProtocolConfig protocol_;
  std::vector<const Config*> configs_;
  std::vector<memory::Config> memories_;
  std::vector<link::Config> links_;
  sim::Time timeout_{};
};

}  // namespace

network::NodeKind node_kind() {
  return {"xpu", "XPUs", software::kMostTracedXpus,
          [](sim::Settings& settings, unsigned nodes) { return std::make_unique<Xpus>(settings, nodes); }};
}

}  // namespace nicsim::xpu
