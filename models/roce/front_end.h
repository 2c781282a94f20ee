#pragma once

#include <functional>
#include <optional>

#include "models/ports/dma_port.h"
#include "proto/transport/work.h"

namespace nicsim::roce {

class Transport;

/// Where the transport gets its work from and reports it to. It knows nothing of rings or doorbells.
class FrontEnd {
 public:
  virtual ~FrontEnd() = default;

  /// Called once, when the transport has been made.
  virtual void attach(Transport& transport) = 0;
  /// Forgets every queue. The transport has just forgotten its QPs.
  virtual void reset() = 0;

  /// The next decoded send request. If that is not on chip, it is fetched and `on_send_work` follows.
  virtual const proto::SendWork* peek_send(proto::QpNumber qp) = 0;
  virtual proto::SendWork take_send(proto::QpNumber qp) = 0;

  virtual std::optional<proto::ReceiveRequest> take_receive(proto::QpNumber qp) = 0;
  /// True if `take_receive` has nothing yet, but a request has been posted. It is fetched, and `on_receive_work`
  /// follows.
  virtual bool fetch_receive(proto::QpNumber qp) = 0;
  /// Whether an eviction keeps the QP's receive queue from fetching as far ahead as it would.
  [[nodiscard]] virtual bool has_lost_receives(proto::QpNumber /*qp*/) const { return false; }
  /// The requests that are posted and not taken, or nothing if the queue is shared.
  [[nodiscard]] virtual std::optional<std::uint32_t> receives_posted(proto::QpNumber qp) const = 0;

  virtual void complete(const proto::Completion& completion, sim::Subject subject) = 0;
  /// Writes the event to the host's ring.
  virtual void announce(const proto::Event& event) = 0;
  void raise(const proto::Event& event) { divert_event ? divert_event(event) : announce(event); }

  /// If this is set, it gets the events that are raised, and may announce them later.
  std::function<void(const proto::Event&)> divert_event;

  // The transport sets these.
  std::function<void(proto::QpNumber)> on_send_work;
  /// Gets the QP that owns the queue, unless the queue is shared.
  std::function<void(std::optional<proto::QpNumber>)> on_receive_work;
};

}  // namespace nicsim::roce
