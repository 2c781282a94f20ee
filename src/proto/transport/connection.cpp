#include "proto/transport/connection.h"

namespace nicsim::proto {
namespace {

bool partitions_match(unsigned a, unsigned b, bool ignores_membership) {
  constexpr unsigned kFullMember = 0x8000;
  return ((a ^ b) & ~kFullMember) == 0 &&
         (ignores_membership || ((a & ~kFullMember) != 0 && ((a | b) & kFullMember) != 0));
}

}  // namespace

void Connection::modify(const QpAttributes& attributes) {
  const QpState from = qp.attributes.state;
  qp.attributes = attributes;
  if (attributes.state == QpState::reset) {
    requester.reset();
    responder.reset();
    responses.clear();
    qp.failure.clear();
    has_received_ = false;
  } else if (attributes.state == QpState::rtr) {
    responder.start();
  } else if (attributes.state == QpState::rts && from == QpState::rtr) {
    requester.start();
  } else if (attributes.state == QpState::sqd && attributes.notify_drained && requester.is_drained()) {
    qp.actions.raise(EventKind::send_queue_drained);
  } else if (attributes.state == QpState::error && from != QpState::error) {
    fail("software asked for it");
  }
}

// These drops draw no NAK and change no state (rxe_recv.c, check_type_state and check_keys).
void Connection::receive(const Packet& packet, const sim::BufferRef& frame) {
  const QpState state = qp.attributes.state;
  const bool is_response = packet.opcode().is_response();
  if (service_of(packet.transport.opcode) != qp.service) {
    qp.actions.count(Incident::wrong_service);
  } else if (state < (is_response ? QpState::rts : QpState::rtr) || state == QpState::error) {
    qp.actions.count(Incident::wrong_state);
  } else if (!partitions_match(packet.transport.partition_key, qp.attributes.partition_key,
                               qp.options.ignores_membership)) {
    qp.actions.count(Incident::wrong_partition);
  } else if (is_response) {
    requester.on_response(packet);
  } else {
    if (!has_received_ && state == QpState::rtr && qp.service != Service::ud) {
      qp.actions.raise(EventKind::communication_established);
    }
    has_received_ = true;
    responder.on_request(packet, frame);
  }
  flush_if_failed();
}

}  // namespace nicsim::proto
