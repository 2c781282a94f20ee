#include "report/capture/sequence_check.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "sim/units.h"

namespace nicsim::capture {
namespace {

using proto::PacketKind;
using proto::Psn;

constexpr std::size_t kMostOpenGaps = 8;

std::optional<std::string> check_length(const proto::Packet& packet, std::uint32_t& mtu_B) {
  const proto::OpcodeInfo& opcode = packet.opcode();
  const std::uint32_t payload_B = packet.layout.payload_B;
  if (!opcode.is_last()) {
    const bool is_mtu = std::has_single_bit(payload_B) && payload_B >= proto::kSmallestPathMtu_B &&
                        payload_B <= proto::kLargestPathMtu_B;
    // A QP number can be used again with another MTU, so each message may set it.
    if (!is_mtu || (mtu_B != 0 && payload_B != mtu_B && !opcode.is_first())) {
      return fmt::format("{} carries {} bytes, but must carry exactly one path MTU", opcode.name, payload_B);
    }
    mtu_B = payload_B;
  } else if (payload_B > (mtu_B != 0 && !opcode.is_first() ? mtu_B : proto::kLargestPathMtu_B)) {
    return fmt::format("{} carries {} bytes, which is more than the path MTU", opcode.name, payload_B);
  } else if (payload_B == 0 && !opcode.is_first()) {
    return fmt::format("{} carries no data", opcode.name);
  }
  return std::nullopt;
}

}  // namespace

/// Where the PSNs of the newest READ end. While the MTU is unknown, any that explains `psn` will do.
std::optional<Psn> SequenceCheck::next_after_read(Psn psn, std::uint32_t mtu_B) const {
  if (!newest_ || !newest_read_B_) {
    return std::nullopt;
  }
  if (is_newest_read_cut_) {
    return std::max(psn, *newest_ + 1);
  }
  const auto end_at = [&](std::uint64_t mtu) {
    return *newest_ +
           static_cast<std::uint32_t>(std::max<std::uint64_t>(1, sim::divide_up<std::uint64_t>(*newest_read_B_, mtu)));
  };
  for (std::uint32_t mtu = proto::kSmallestPathMtu_B; mtu_B == 0 && mtu < proto::kLargestPathMtu_B; mtu *= 2) {
    if (end_at(mtu) == psn) {
      return psn;
    }
  }
  return end_at(mtu_B != 0 ? mtu_B : proto::kLargestPathMtu_B);
}

bool SequenceCheck::fills_gap(Psn psn) {
  const auto gap = std::ranges::find_if(open_gaps_, [&](const Gap& g) { return g.first <= psn && psn < g.end; });
  if (gap == open_gaps_.end()) {
    return false;
  }
  gap->first = psn + 1;
  if (gap->first == gap->end) {
    open_gaps_.erase(gap);
  }
  return true;
}

void SequenceCheck::count(const proto::Packet& packet, std::uint32_t mtu_B) {
  const proto::OpcodeInfo& opcode = packet.opcode();
  const Psn psn = packet.transport.psn;
  const Psn expected = next_after_read(psn, mtu_B).value_or(newest_ ? *newest_ + 1 : psn);
  starts_in_mid_message = starts_in_mid_message || (!newest_ && !opcode.is_first());
  if (psn < expected) {
    ++resends;
    messages += fills_gap(psn) && opcode.is_last() ? 1U : 0U;
    return;
  }
  // Responses skip the PSNs of SENDs and WRITEs, so for them only a jump inside a READ is a gap.
  const bool may_skip = opcode.is_response() && opcode.is_first() && (!previous_ || previous_->is_last);
  if (psn != expected) {
    gaps += may_skip ? 0 : 1;
    if (open_gaps_.size() == kMostOpenGaps) {
      open_gaps_.erase(open_gaps_.begin());
    }
    open_gaps_.push_back({expected, psn});
  }
  messages += opcode.is_last() ? 1U : 0U;
  newest_ = psn;
  is_newest_read_cut_ = !packet.has_all_headers();
  newest_read_B_ = opcode.kind == PacketKind::read_request ? std::optional(packet.transport.length_B) : std::nullopt;
}

std::optional<std::string> SequenceCheck::check_order(const proto::Packet& packet) {
  const proto::OpcodeInfo& opcode = packet.opcode();
  const Psn psn = packet.transport.psn;
  const std::optional before = previous_ && previous_->psn + 1 == psn ? previous_ : std::nullopt;
  std::optional<std::uint32_t> left_B;
  if (opcode.has_stated_length() && opcode.is_first() && packet.has_all_headers()) {
    left_B = packet.transport.length_B;
  } else if (before && !opcode.is_first()) {
    left_B = before->left_B;
  }
  const std::uint32_t payload_B = packet.layout.payload_B;
  const bool fits = !left_B || (opcode.is_last() ? payload_B == *left_B : payload_B < *left_B);
  previous_ = {psn, opcode.kind, opcode.is_last(), left_B && fits ? std::optional(*left_B - payload_B) : std::nullopt};

  if (before && before->is_last && !opcode.is_first()) {
    return fmt::format("{} at PSN {} belongs to no message: the packet before ended one", opcode.name, psn.value());
  }
  // A replayed READ starts again with a First.
  const bool may_restart = opcode.is_response() && opcode.is_first();
  if (before && !before->is_last && !may_restart && (opcode.is_first() || opcode.kind != before->kind)) {
    return fmt::format("{} at PSN {} comes inside another message", opcode.name, psn.value());
  }
  if (!fits) {
    return fmt::format("{} carries {} bytes, but its RETH leaves {}", opcode.name, payload_B, left_B.value_or(0));
  }
  return std::nullopt;
}

std::optional<std::string> SequenceCheck::add(const proto::Packet& packet, std::uint32_t& mtu_B,
                                              std::uint32_t likely_mtu_B) {
  const std::optional bad_length = check_length(packet, mtu_B);
  count(packet, mtu_B != 0 ? mtu_B : likely_mtu_B);
  const std::optional bad_order = check_order(packet);
  return bad_length ? bad_length : bad_order;
}

}  // namespace nicsim::capture
