#include "proto/wire/cm_message.h"

#include <map>

#include "proto/wire/mtu.h"

namespace nicsim::proto::cm {
namespace {

constexpr std::uint32_t kVersionsClassAndMethod = 0x01'07'02'03;
constexpr std::uint32_t kHeader_B = 24;
constexpr std::array<std::uint8_t, 12> kMappedPrefix = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xFF, 0xFF};

/// A field, by its first bit after the datagram's header.
struct Field {
  unsigned first_bit;
  unsigned bits;
};

constexpr Field at(unsigned offset_B, unsigned bits, unsigned skipped_bits = 0) {
  return {((kHeader_B + offset_B) * 8) + skipped_bits, bits};
}

void put(Datagram& datagram, Field field, std::uint64_t value) {
  for (unsigned bit = field.first_bit + field.bits; bit-- > field.first_bit; value >>= 1U) {
    datagram.at(bit / 8) |= static_cast<std::uint8_t>((value & 1U) << (7 - (bit % 8)));
  }
}

std::uint64_t get(const Datagram& datagram, Field field) {
  std::uint64_t value = 0;
  for (unsigned bit = field.first_bit; bit < field.first_bit + field.bits; ++bit) {
    value = value << 1U | ((datagram.at(bit / 8) >> (7 - (bit % 8))) & 1U);
  }
  return value;
}

constexpr Field kPreamble{0, 32}, kTransaction{64, 64}, kAttribute{128, 16};
constexpr Field kRequestMtu = at(50, 4), kRejected = at(8, 2);
constexpr unsigned kLocalGid_B = kHeader_B + 56, kRemoteGid_B = kHeader_B + 72;
constexpr unsigned kSourceIp_B = kHeader_B + 144, kDestinationIp_B = kHeader_B + 160;

Field psn_field(Kind kind) { return at(kind == Kind::request ? 44 : 20, 24); }

/// Calls `visit(field, member)` for each plain number of the message.
template <class AnyMessage, class Visitor>
void for_each_number(AnyMessage& m, const Visitor& visit) {
  visit(kTransaction, m.transaction);
  visit(at(0, 32), m.sender);
  if (m.kind == Kind::request) {
    visit(at(12, 16), m.port_space);
    visit(at(14, 16), m.destination_port);
    visit(at(16, 64), m.guid);
    visit(at(32, 24), m.qp);
    visit(at(35, 8), m.responder_resources);
    visit(at(39, 8), m.initiator_depth);
    visit(at(43, 5), m.response_timeout);
    visit(at(43, 1, 7), m.has_flow_control);
    visit(at(47, 5), m.response_timeout);
    visit(at(47, 3, 5), m.retry_count);
    visit(at(50, 3, 5), m.rnr_retry);
    visit(at(51, 4), m.most_retries);
    visit(at(51, 1, 4), m.has_srq);
    visit(at(92, 8), m.traffic_class);
    visit(at(95, 5), m.ack_timeout);
    visit(at(142, 16), m.source_port);
    return;
  }
  visit(at(4, 32), m.receiver);
  if (m.kind == Kind::reply) {
    visit(at(12, 24), m.qp);
    visit(at(24, 8), m.responder_resources);
    visit(at(25, 8), m.initiator_depth);
    visit(at(26, 1, 7), m.has_flow_control);
    visit(at(27, 3), m.rnr_retry);
    visit(at(27, 1, 3), m.has_srq);
    visit(at(28, 64), m.guid);
  } else if (m.kind == Kind::disconnect_request) {
    visit(at(8, 24), m.qp);
  } else if (m.kind == Kind::reject) {
    visit(at(10, 16), m.reason);
  }
}

void put_addresses(Datagram& datagram, const Message& request) {
  put(datagram, at(48, 16), 0xFFFF);      // the default partition
  put(datagram, at(52, 32), 0xFFFFFFFF);  // RoCE has no LIDs
  put(datagram, at(93, 8), Route().hop_limit);
  put(datagram, kRequestMtu, mtu_code(request.mtu_B));
  put(datagram, at(141, 4), request.source.is_v6 ? 6 : 4);
  const std::size_t skipped_B = request.source.is_v6 ? 0 : kMappedPrefix.size();
  const auto put_address = [&](const IpAddress& address, unsigned gid_B, unsigned ip_B) {
    const Gid gid = gid_of(address);
    std::ranges::copy(gid, &datagram.at(gid_B));
    std::ranges::copy(std::span(gid).subspan(skipped_B), &datagram.at(ip_B + skipped_B));
  };
  put_address(request.source, kLocalGid_B, kSourceIp_B);
  put_address(request.destination, kRemoteGid_B, kDestinationIp_B);
}

IpAddress address_at(const Datagram& datagram, unsigned offset_B) {
  Gid gid{};
  FieldReader(std::span(datagram).subspan(offset_B)).copy_to(gid);
  return address_of(gid);
}

}  // namespace

Gid gid_of(const IpAddress& address) {
  Gid gid = address.bytes;
  if (!address.is_v6) {
    std::copy_n(address.bytes.begin(), 4, std::ranges::copy(kMappedPrefix, gid.begin()).out);
  }
  return gid;
}

IpAddress address_of(const Gid& gid) {
  if (std::ranges::equal(std::span(gid).first(kMappedPrefix.size()), kMappedPrefix)) {
    return {{gid[12], gid[13], gid[14], gid[15]}, false};
  }
  return {gid, true};
}

std::uint32_t private_data_B(Kind kind) {
  static const std::map<Kind, std::uint32_t> kRoom_B = {{Kind::request, 56},       {Kind::reject, 148},
                                                        {Kind::reply, 196},        {Kind::disconnect_request, 220},
                                                        {Kind::ready_to_use, 224}, {Kind::disconnect_reply, 224}};
  return kRoom_B.contains(kind) ? kRoom_B.at(kind) : 0;
}

Datagram encode(const Message& message) {
  Datagram datagram{};
  put(datagram, kPreamble, kVersionsClassAndMethod);
  put(datagram, kAttribute, static_cast<std::uint64_t>(message.kind));
  for_each_number(message, [&](Field field, auto value) { put(datagram, field, static_cast<std::uint64_t>(value)); });
  if (message.kind == Kind::request || message.kind == Kind::reply) {
    put(datagram, psn_field(message.kind), message.first_psn.value());
  }
  if (message.kind == Kind::request) {
    put_addresses(datagram, message);
  } else if (message.kind == Kind::reject) {
    put(datagram, kRejected, message.rejected == Kind::reply ? 1 : 0);
  }
  const std::size_t room_B = private_data_B(message.kind);
  std::copy_n(message.private_data.begin(), std::min(room_B, message.private_data.size()),
              std::span(datagram).last(room_B).begin());
  return datagram;
}

std::optional<Message> decode(const Datagram& datagram) {
  Message message{static_cast<Kind>(get(datagram, kAttribute))};
  if (get(datagram, kPreamble) != kVersionsClassAndMethod || private_data_B(message.kind) == 0) {
    return std::nullopt;
  }
  for_each_number(message, [&]<class T>(Field field, T& value) { value = static_cast<T>(get(datagram, field)); });
  if (message.kind == Kind::request || message.kind == Kind::reply) {
    message.first_psn = Psn(static_cast<std::uint32_t>(get(datagram, psn_field(message.kind))));
  }
  if (message.kind == Kind::request) {
    message.mtu_B = mtu_of_code(static_cast<unsigned>(get(datagram, kRequestMtu)));
    message.source = address_at(datagram, kLocalGid_B);
    message.destination = address_at(datagram, kRemoteGid_B);
  } else if (message.kind == Kind::reject) {
    message.rejected = get(datagram, kRejected) == 1 ? Kind::reply : Kind::request;
  }
  const std::span data = std::span(datagram).last(private_data_B(message.kind));
  message.private_data.assign(data.begin(), data.end());
  return message;
}

}  // namespace nicsim::proto::cm
