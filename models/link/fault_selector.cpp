#include "models/link/fault_selector.h"

#include <algorithm>

namespace nicsim::link {
namespace {

template <class T, class U>
bool matches(const std::optional<T>& wanted, U value) {
  return !wanted || *wanted == value;
}

}  // namespace

FaultSelector::FaultSelector(const std::vector<Fault>& faults, std::uint64_t seed) {
  constexpr std::uint64_t kFaultStreams = 0xFA017'0000;
  for (const Fault& fault : faults) {
    if (fault.is_on_cable()) {
      aims_.push_back({fault, sim::Random(seed, kFaultStreams + aims_.size())});
    }
  }
}

FaultSelector::Flow& FaultSelector::flow_of(const FlowKey& key, proto::Psn psn) {
  const auto [found, is_new] = flows_.try_emplace(key, Flow{psn, psn});
  Flow& flow = found->second;
  if (is_new && key.is_response) {
    // Responses use the PSNs of the requests that they answer, which need not begin with the first.
    const auto answers = [&](const auto& other) {
      return other.first.from == key.to && other.first.to == key.from && !other.first.is_response &&
             other.second.first <= psn && psn <= other.second.newest;
    };
    if (const auto requests = std::ranges::find_if(flows_, answers); requests != flows_.end()) {
      flow.first = requests->second.first;
    }
  }
  flow.newest = std::max(flow.newest, psn);
  return flow;
}

std::vector<const Fault*> FaultSelector::select(std::optional<unsigned> sender, const proto::Packet& packet,
                                                sim::Time at) {
  const proto::Transport& transport = packet.transport;

  Flow* flow = nullptr;
  std::uint64_t attempt = 0;
  if (transport.opcode != proto::Opcode::cnp &&
      std::ranges::any_of(aims_, [](const Aim& aim) { return aim.fault.is_psn_relative || aim.fault.attempt; })) {
    flow = &flow_of(
        {packet.route.source_ip, packet.route.destination_ip, packet.opcode().is_response(), transport.destination_qp},
        transport.psn);
    auto& [psn, attempts] = flow->attempts[static_cast<std::uint16_t>(transport.psn.value())];
    attempt = attempts = (psn == transport.psn ? attempts : 0) + 1;
    psn = transport.psn;
  }

  std::vector<const Fault*> hits;
  if (!sender) {
    return hits;
  }
  const std::uint64_t frame = ++frames_sent_[*sender];
  for (Aim& aim : aims_) {
    const Fault& fault = aim.fault;
    const proto::Psn origin = fault.is_psn_relative && flow != nullptr ? flow->first : proto::Psn();
    if (matches(fault.node, *sender) && matches(fault.frame, frame) &&
        matches(fault.qp, number(transport.destination_qp)) && matches(fault.psn, transport.psn.since(origin)) &&
        matches(fault.opcode, static_cast<std::uint8_t>(transport.opcode)) && matches(fault.attempt, attempt) &&
        at >= fault.from && at < fault.until && (!fault.count || aim.fired < *fault.count) &&
        (!fault.rate || aim.random.chance(*fault.rate))) {
      ++aim.fired;
      hits.push_back(&fault);
    }
  }
  return hits;
}

std::vector<std::string> FaultSelector::never_fired() const {
  std::vector<std::string> texts;
  for (const Aim& aim : aims_) {
    if (aim.fired == 0) {
      texts.push_back(aim.fault.text);
    }
  }
  return texts;
}

}  // namespace nicsim::link
