#pragma once

#include <memory>

#include "sim/random.h"
#include "software/exec/management_port.h"

namespace nicsim::exec {

/// What a node's kernel does for rdma_cm: ports, and the exchange of messages that sets a connection up and down.
class ConnectionManager {
 public:
  enum class State : std::uint8_t {
    idle,
    address_resolved,
    route_resolved,
    listening,
    request_sent,
    request_received,
    reply_sent,
    reply_received,
    established,
    disconnect_sent,
    disconnect_received,
    closed
  };

  struct Id {
    guest::Handle handle{};
    const void* owner = nullptr;
    std::shared_ptr<Channel> channel;
    proto::Psn first_psn{};
    State state = State::idle;
    guest::SocketAddress local{}, remote{};
    bool owns_port = false;
    std::optional<unsigned> nic{};
    /// The listener whose channel gets this id's CONNECT_REQUEST.
    guest::Handle listener{};
    /// The request, and the reply once there is one.
    cm::Message request{}, reply{};
    bool is_active = false;
    cm::CommunicationId peer{};
    std::optional<std::uint8_t> ack_timeout{};
    /// What is sent again if no answer comes, or if the peer repeats itself.
    cm::Message last_sent{};
    std::uint64_t transaction = 0;
    Time resend_at = sim::kNever;
    unsigned retries_left = 0;
  };

  /// `handles` counts the handles that the whole run has given out.
  ConnectionManager(Kernel& kernel, std::uint32_t& handles);

  Id& create(const void* owner, std::shared_ptr<Channel> channel);
  Id& find(guest::Handle handle) {
    require(ids_.contains(handle), EINVAL);
    return ids_[handle];
  }
  void destroy(guest::Handle handle);
  void destroy_all_of(const void* owner);

  void bind(Id& id, guest::SocketAddress address);
  void resolve_address(Id& id, guest::SocketAddress destination);
  [[nodiscard]] const Id* listener_at(const guest::SocketAddress& address) const;
  void advance(Id& id, guest::CmStep step, const rdma_conn_param& parameters, proto::ConstBytes private_data);
  [[nodiscard]] static guest::MaskedAttributes qp_attributes(const Id& id, ibv_qp_state state);

 private:
  // What Linux asks for, in captures of it: 4.3 s for an answer, 15 times over, and 2.1 s for an ACK.
  static constexpr std::uint8_t kResponseTimeout = 20, kMostRetries = 15, kAckTimeout = 19;
  static constexpr Time kResponseTime = std::chrono::nanoseconds(std::int64_t{4096} << kResponseTimeout);

  using enum State;
  using Kind = cm::Kind;

  struct Outgoing {
    unsigned nic;
    guest::Gid destination;
    cm::Message message;
  };

  static void report(const Id& id, rdma_cm_event_type kind, int status = 0, const cm::Message* message = nullptr);
  [[nodiscard]] cm::Message offer(const Id& id, cm::Kind kind, const rdma_conn_param& parameters) const;
  void send(Id& id, cm::Message message, State next);
  void send_again(const Id& id) {
    outbox_.push_back({id.nic.value(), id.remote.gid, id.last_sent});
    wake();
  }
  void reject(Id& id, cm::Reason reason, proto::ConstBytes private_data = {});
  void begin_time_wait(Id& id) const;
  void disconnect(Id& id);
  void on_request(unsigned nic, const ManagementPort::Arrival& arrival);
  void on_message(unsigned nic, const ManagementPort::Arrival& arrival);
  void on_timeout(Id& id);
  void wake() {
    has_news_ = true;
    news_.notify();
  }
  void run();

  Kernel& kernel_;
  std::uint32_t& handles_;
  sim::Random random_;
  std::deque<ManagementPort> ports_;
  std::map<guest::Handle, Id> ids_;
  std::map<std::uint16_t, guest::Handle> bound_;
  std::deque<Outgoing> outbox_;
  bool has_news_ = false;
  sc_core::sc_event news_;
};

}  // namespace nicsim::exec
