#include "systems/suet/hardware/transport.h"

namespace nicsim::xpu {
namespace {

using proto::suet::Commands;
using proto::suet::Sender;

/// What a packet can still take, in its own frame and in that of its responses.
struct PacketRoom {
  const ProtocolConfig& protocol;
  std::uint32_t body_B;
  std::uint32_t commands = protocol.commands, payload_B = protocol.payload_B;

  bool take(std::uint32_t length_B) {
    const std::uint32_t size_B = protocol.command_overhead_B() + proto::suet::padded_B(length_B);
    if (commands == 0 || length_B > payload_B || size_B > body_B) {
      return false;
    }
    --commands;
    payload_B -= length_B;
    body_B -= size_B;
    return true;
  }
};

template <class... Content>
proto::suet::Body packed(sim::BufferPool& buffers, const Content&... content) {
  sim::BufferRef buffer = buffers.take(packed_size_B(content...));
  pack(content..., buffer->bytes());
  return {buffer, buffer->bytes(), buffer->size()};
}

}  // namespace

ports::Frame Transport::frame_of(const Peer& peer, TrafficClass connection, Header header, const Body& body) {
  header.source = peer.connections.at(connection).own_id;
  header.destination = header.is_opening() ? header.destination : peer.connections.at(connection).peer_id;
  const TrafficClass traffic = header.type == proto::suet::Type::request ? connection : kResponses;
  const proto::suet::Packet packet{context_.self, peer.number, context_.priority_of(traffic), header, body.bytes};
  sim::BufferRef buffer = scope_.buffers().take(frame_size_B(encapsulation_, packet));
  build_frame(encapsulation_, packet, buffer->bytes());
  usage_.data_frames_B += body.payload_B > 0 ? buffer->size() + proto::kFcs_B - proto::suet::kCrc_B : 0;
  return {std::move(buffer), {}, body.subject};
}

ports::Frame Transport::request_frame(Peer& peer, TrafficClass traffic, Header header, const Body& body) {
  Connection& connection = peer.connections.at(traffic);
  if (connection.receiver.add_ack(header)) {
    ++carried_acks_;
  } else {
    connection.sender.add_clear(header);
  }
  return frame_of(peer, traffic, header, body);
}

ports::Frame Transport::send_new(Peer& peer, TrafficClass traffic, Sender::Sent sent, bool is_last_queued) {
  Header header;
  Body& body = peer.connections.at(traffic).sender.send(std::move(sent), is_last_queued, scope_.now(), header).body;
  ports::Frame frame = request_frame(peer, traffic, header, body);
  ++requests_;
  if (rules_.resends) {
    keep(body.held_B);
    resend_buffer_.take(traffic == kRequests ? body.held_B : 0);
  } else {
    executor_.release(traffic == kResponses ? body.held_B : 0);
    body = {};
  }
  return frame;
}

ports::Frame Transport::resend(Peer& peer, TrafficClass traffic) {
  Header header;
  const Body& body = peer.connections.at(traffic).sender.resend(header).body;
  ++resent_;
  return request_frame(peer, traffic, header, body);
}

// A packet takes what is queued, and never waits for more.
ports::Frame Transport::pack_commands(Peer& peer) {
  PacketRoom room{protocol_, longest_body_B_};
  const sim::Subject subject = peer.queued.front().access->subject;
  Commands commands;
  std::uint32_t sent_B = 0;
  bool fetches = false;
  while (!peer.queued.empty() && room.take(peer.queued.front().length_B)) {
    const Piece& piece = peer.awaited.push(peer.queued.pop());
    commands.push_back(piece.command());
    sent_B += piece.sent_B();
    fetches = fetches || piece.fetched_B() > 0;
    bus_.on_packed(piece);
  }
  was_packet_full_ = !room.take(commands.back().length_B);
  Body body = packed(scope_.buffers(), commands, protocol_.compresses);
  body.payload_B = sent_B;
  body.subject = subject;
  return send_new(peer, kRequests,
                  {std::move(body), static_cast<std::uint32_t>(commands.size()),
                   fetches && protocol_.ack_mode == AckMode::operation},
                  peer.queued.empty());
}

ports::Frame Transport::pack_replies(Peer& peer) {
  PacketRoom room{protocol_, longest_body_B_};
  Commands commands;
  const Body* reply = peer.replies.begin();
  for (; reply != peer.replies.end() && room.take(reply->payload_B); ++reply) {
    commands.push_back({.opcode = proto::suet::Opcode::response,
                        .job = static_cast<std::uint8_t>(context_.config.job),
                        .length_B = static_cast<std::uint32_t>(reply->bytes.size()),
                        .data = reply->bytes});
  }
  Body body = packed(scope_.buffers(), commands, false);
  body.payload_B = protocol_.payload_B - room.payload_B;
  body.subject = peer.replies.front().subject;
  peer.replies.drop_until(peer.replies.begin() + commands.size());
  return send_new(peer, kResponses, {std::move(body)}, peer.replies.empty());
}

ports::Frame Transport::answer(Peer& peer, TrafficClass connection) {
  const auto answer = peer.connections.at(connection).receiver.take_answer(executor_.is_short_of_room(), scope_.now());
  ++(answer.header.type == proto::suet::Type::nack ? nacks_ : acks_);
  keep(answer.kept_B);
  executor_.release(answer.released_B);
  return frame_of(peer, connection, answer.header, answer.body);
}

ports::Frame Transport::next_response_to(Peer& peer) {
  const sim::Time now = scope_.now();
  auto& [requests, responses] = peer.connections;
  if (std::exchange(peer.owes_close, false)) {
    return frame_of(peer, kRequests,
                    {.type = proto::suet::Type::control, .next = Header::kClose, .flags = Header::kIsOrdered}, {});
  }
  if (requests.sender.owes_clear(now)) {
    ++clears_;
    return frame_of(peer, kRequests, requests.sender.take_clear(), {});
  }
  for (const TrafficClass connection : kClasses) {
    if (peer.connections.at(connection).receiver.has_answer(now)) {
      return answer(peer, connection);
    }
  }
  return responses.sender.has_resend() ? resend(peer, kResponses) : pack_replies(peer);
}

/// Makes a frame for the next peer in turn that still has a packet.
template <class HasPacket, class Make>
ports::Frame Transport::next_turn(sim::Arbiter& arbiter, const HasPacket& has_packet, const Make& make) {
  while (!arbiter.idle()) {
    if (Peer& peer = peers_[arbiter.grant()]; has_packet(peer)) {
      ports::Frame frame = make(peer);
      schedule(peer);
      return frame;
    }
  }
  return {};
}

// A resend needs no room, so it goes first: the buffer may be full of the packets that wait for it.
ports::Frame Transport::next_in_request_class() {
  ports::Frame frame =
      next_turn(resending_, std::mem_fn(&Peer::has_resend), [this](Peer& peer) { return resend(peer, kRequests); });
  if (frame.buffer || packing_.idle() || (rules_.resends && !resend_buffer_.has(longest_body_B_))) {
    return frame;
  }
  return next_turn(packing_, std::mem_fn(&Peer::can_pack), [this](Peer& peer) { return pack_commands(peer); });
}

ports::Frame Transport::pull(TrafficClass traffic) {
  ports::Frame frame = traffic == kRequests
                           ? next_in_request_class()
                           : next_turn(
                                 responding_, [this](const Peer& peer) { return has_for_response_class(peer); },
                                 [this](Peer& peer) { return next_response_to(peer); });
  if (frame.buffer) {
    ++usage_.packets;
    usage_.pressed_packets +=
        std::exchange(was_packet_full_, false) || !packing_.idle() || !resending_.idle() || !responding_.idle() ? 1U
                                                                                                                : 0U;
  }
  return frame;
}

std::uint32_t Transport::on_finished(const Executor::Request& request, const proto::suet::Responses& responses) {
  Peer& peer = peers_[request.peer];
  if (peer.is_closed) {
    return 0;
  }
  const auto body_of = [&](const proto::suet::Responses& own) {
    Body body = packed(scope_.buffers(), own);
    for (const proto::suet::Response& response : own) {
      body.payload_B += static_cast<std::uint32_t>(response.data.size());
    }
    body.subject = request.body.subject;
    return body;
  };
  const bool has_error =
      std::ranges::any_of(responses, [](const auto& own) { return own.code != proto::suet::ReturnCode::ok; });
  proto::suet::Receiver& receiver = peer.connections[kRequests].receiver;
  std::uint32_t held_B = 0;
  if (protocol_.ack_mode == AckMode::delivery) {
    for (const proto::suet::Response& response : responses) {
      held_B += peer.replies.push(body_of({response})).held_B += proto::suet::kCommandHeader_B;
    }
  } else if (has_error || std::ranges::any_of(responses, [](const auto& own) { return !own.data.empty(); })) {
    Body body = body_of(responses);
    held_B = body.held_B;
    receiver.finish(std::move(body), has_error);
  } else {
    receiver.finish(request.wants_ack, scope_.now(), request.body.subject);
  }
  schedule(peer);
  return held_B;
}

}  // namespace nicsim::xpu
