#pragma once

#include <chrono>
#include <deque>
#include <limits>
#include <memory>

#include "software/driver/driver.h"

// What differs between NICs under the verbs API, as a provider of libibverbs holds it.

namespace nicsim::verbs {

/// The memory behind a CQ.
class CompletionRing {
 public:
  virtual ~CompletionRing() = default;

  [[nodiscard]] virtual proto::nic_registers::CqNumber number() const = 0;
  /// The host memory that changes before `has_entry` does.
  [[nodiscard]] virtual sim::AddressRange next_entry() const = 0;
  virtual bool has_entry() = 0;
  /// Polls until the ring has an entry.
  virtual void await_entry(software::Cpu& cpu, std::string_view what) {
    cpu.poll_until(next_entry(), [this] { return has_entry(); }, what);
  }
  /// The most entries that are there now. It matters for a driver that takes time to copy each message.
  [[nodiscard]] virtual std::size_t backlog() const { return std::numeric_limits<std::uint32_t>::max(); }
  virtual proto::Completion take() = 0;
  virtual void arm(bool solicited_only) = 0;
};

struct ReceiveShape {
  std::uint32_t depth = 1;
  std::uint32_t max_segments = 1;
  bool is_shared = false;
  std::uint32_t first_index = 0;
};

class ReceiveRing {
 public:
  virtual ~ReceiveRing() = default;

  [[nodiscard]] virtual proto::nic_registers::ReceiveQueueNumber number() const = 0;
  virtual void post(const proto::ReceiveRequest& request) = 0;
  virtual void set_limit(std::uint32_t limit) = 0;
};

/// What a QP is made from. All its rings must come from the provider that makes it.
struct QpShape {
  CompletionRing& send_cq;
  CompletionRing& receive_cq;
  ReceiveRing& receives;
  proto::Service service;
  std::uint32_t send_depth, max_segments, max_inline_B;
  proto::ProtectionDomain domain;
  std::uint32_t first_index;
};

/// A QP's send queue and its state.
class SendRing {
 public:
  virtual ~SendRing() = default;

  [[nodiscard]] virtual proto::QpNumber number() const = 0;
  virtual void write(const proto::SendRequest& request, std::uint32_t index, proto::ConstBytes inline_data) = 0;
  /// Tells the NIC of the requests that have just been written.
  virtual void ring_doorbell(std::size_t requests) = 0;
  virtual bool modify(proto::QpState from, const proto::QpAttributes& attributes) = 0;
  virtual proto::QpState query_state() = 0;
};

/// The half of the verbs library that knows one kind of NIC. It throws a RunError for what that NIC lacks.
class Provider {
 public:
  virtual ~Provider() = default;

  [[nodiscard]] virtual std::uint8_t max_reads() const = 0;

  virtual std::unique_ptr<CompletionRing> create_cq(std::uint32_t entries, std::uint32_t first_index) = 0;
  virtual std::unique_ptr<ReceiveRing> create_receive_ring(const ReceiveShape& shape) = 0;
  virtual std::unique_ptr<SendRing> create_qp(const QpShape& shape) = 0;
  virtual proto::AddressHandle add_path(const proto::Route& route) = 0;

  /// The region's range, displaced, lies in the buffer.
  virtual proto::Key add_region(const software::Buffer& buffer, const proto::Region& region) = 0;
  /// Revokes the key.
  virtual void remove_region(proto::Key key) = 0;
  /// Takes a buffer out of the NIC's reach, after its region has been removed or the NIC has been reset.
  virtual void unmap(const software::Buffer& buffer, unsigned access) = 0;

  /// Collects the events that an interrupt has announced.
  virtual void take_events(std::deque<proto::Event>& into) = 0;
  virtual void moderate_interrupts(std::uint32_t count, std::chrono::nanoseconds time) = 0;
};

}  // namespace nicsim::verbs
