#include "models/link/fault_selector.h"

#include <algorithm>
#include <cmath>

#include "proto/wire/packet.h"
#include "systems/suet/formats/frame.h"
#include "systems/tcp/formats/segment.h"

namespace nicsim::link {
namespace {

template <class T, class U>
bool matches(const std::optional<T>& wanted, U value) {
  return !wanted || *wanted == value;
}

}  // namespace

std::optional<Sighting> Sighting::of(proto::Bytes frame) {
  Sighting seen;
  if (proto::Packet packet; proto::parse_packet(frame, packet) == proto::ParseResult::ok) {
    const proto::Layout& layout = packet.layout;
    seen.is_response = packet.opcode().is_response();
    seen.qp = number(packet.transport.destination_qp);
    seen.psn = packet.transport.psn;
    seen.is_numbered = packet.transport.opcode != proto::Opcode::cnp;
    seen.opcode = static_cast<std::uint8_t>(packet.transport.opcode);
    seen.rest = frame.subspan(layout.payload_offset_B, layout.frame_B() - layout.payload_offset_B);
  } else if (const std::optional own = proto::suet::parse_packet(frame)) {
    const proto::suet::Header& header = own->header;
    seen.is_response = header.type == proto::suet::Type::ack || header.type == proto::suet::Type::nack;
    seen.qp = header.is_opening() ? 0 : header.destination;
    seen.psn = proto::Psn(header.psn.value());
    seen.is_numbered = header.type != proto::suet::Type::control;
    seen.opcode = static_cast<std::uint8_t>(header.type);
    seen.rest = frame.subspan(static_cast<std::size_t>(own->body.data() - frame.data()),
                              own->body.size() + proto::suet::kCrc_B);
  } else if (const std::optional segment = proto::tcp::parse_segment(frame)) {
    const proto::tcp::Header& header = segment->header;
    seen.qp = header.destination.port;
    seen.sequence = header.sequence;
    seen.psn = proto::Psn(header.sequence);
    seen.is_numbered = !segment->payload.empty() || header.has(proto::tcp::kSyn | proto::tcp::kFin);
    seen.opcode = header.flags;
    seen.rest =
        segment->payload.empty()
            ? frame.subspan(proto::tcp::kChecksumOffset_B, 2)
            : frame.subspan(static_cast<std::size_t>(segment->payload.data() - frame.data()), segment->payload.size());
  } else if (proto::tcp::parse_arp(frame)) {
    seen.is_numbered = false;
    seen.rest = frame.last(1);
  } else {
    return std::nullopt;
  }
  seen.to = boost::endian::load_big_u48(frame.data());
  seen.from = boost::endian::load_big_u48(&frame[sizeof(proto::MacAddress)]);
  return seen;
}

FaultSelector::FaultSelector(const std::vector<Fault>& faults, std::uint64_t seed, std::uint64_t first_stream) {
  for (const Fault& fault : faults) {
    if (fault.is_on_cable()) {
      aims_.push_back({fault, sim::Random(seed, first_stream + aims_.size())});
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

std::vector<const Fault*> FaultSelector::select(std::optional<unsigned> sender, const Sighting& seen, sim::Time at) {
  Flow* flow = nullptr;
  std::uint64_t attempt = 0;
  if (seen.is_numbered &&
      std::ranges::any_of(aims_, [](const Aim& aim) { return aim.fault.is_psn_relative || aim.fault.attempt; })) {
    flow = &flow_of({seen.from, seen.to, seen.is_response, seen.qp}, seen.psn);
    const std::uint32_t number = seen.sequence.value_or(seen.psn.value());
    // Segments of one length differ little in their low bits.
    auto& [last, attempts] = flow->attempts[static_cast<std::uint16_t>(seen.sequence ? number % 65521 : number)];
    attempt = attempts = (last == number ? attempts : 0) + 1;
    last = number;
  }

  std::vector<const Fault*> hits;
  if (!sender) {
    return hits;
  }
  const std::uint64_t frame = ++frames_sent_[*sender];
  for (Aim& aim : aims_) {
    const Fault& fault = aim.fault;
    const proto::Psn origin = fault.is_psn_relative && flow != nullptr ? flow->first : proto::Psn();
    if (fault.action != Fault::Action::noise && matches(fault.node, *sender) && matches(fault.frame, frame) &&
        matches(fault.qp, seen.qp) && matches(fault.psn, seen.psn.since(origin)) &&
        matches(fault.opcode, seen.opcode) && matches(fault.attempt, attempt) && at >= fault.from && at < fault.until &&
        (!fault.count || fault.firings.count() < *fault.count) && (!fault.rate || aim.random.chance(*fault.rate))) {
      fault.firings.record();
      hits.push_back(&fault);
    }
  }
  return hits;
}

bool FaultSelector::draws_noise(std::uint32_t length_B, sim::Time at) {
  bool is_hit = false;
  for (Aim& aim : aims_) {
    const Fault& fault = aim.fault;
    if (fault.action == Fault::Action::noise && at >= fault.from && at < fault.until &&
        aim.random.chance(-std::expm1(8.0 * length_B * std::log1p(-*fault.rate)))) {
      fault.firings.record();
      is_hit = true;
    }
  }
  return is_hit;
}

}  // namespace nicsim::link
