#pragma once

#include <string>

#include "proto/transport/requester.h"
#include "proto/transport/responder.h"
#include "proto/transport/response_queue.h"

namespace nicsim::proto {

/// The whole protocol state of one QP, with no notion of time.
///
/// The comments of this folder cite Linux's drivers/infiniband: rxe_*.c in sw/rxe, sw/rdmavt and hw/hfi1. "IBA" is the
/// InfiniBand Architecture Specification, with the clauses and the classes of error that those drivers quote.
class Connection {
 public:
  explicit Connection(QpContext context) : qp(std::move(context)) {}
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;

  /// Takes new attributes. The driver has checked the transition.
  void modify(const QpAttributes& attributes);

  /// Hands a packet with a valid ICRC to the requester or the responder, or drops it silently.
  void receive(const Packet& packet, const sim::BufferRef& frame);

  /// Enters the error state for a cause outside the protocol.
  void fail(std::string cause) {
    qp.fail(QpState::error, std::move(cause));
    flush_if_failed();
  }

  /// Flushes both sides if either has put the QP in the error state.
  void flush_if_failed() {
    if (qp.attributes.state == QpState::error) {
      requester.flush();
      responder.flush();
    }
  }

  QpContext qp;
  Requester requester{qp};
  Responder responder{qp};
  ResponseQueue responses{qp, responder};

 private:
  bool has_received_ = false;
};

}  // namespace nicsim::proto
