#pragma once

#include <map>

#include "models/roce/offload_sockets.h"
#include "systems/accl/hardware/config.h"
#include "systems/accl/hardware/network.h"

namespace nicsim::accl {

/// An RC QP for each peer. Messages are SENDs, and chunks WRITEs. It stands in the host port before the TLB, and takes
/// out the SENDs that arrive, so that they stay on the chip.
class RoceNetwork final : public sc_core::sc_module, public Network {
 public:
  RoceNetwork(const sc_core::sc_module_name& name, const sim::Scope& scope, const Config& config,
              const sim::Clock& nic_clock, roce::OffloadSockets& engine);

  sim::Target<ports::HostPort> core;
  sim::Initiator<ports::HostPort> bus;

  [[nodiscard]] bool is_tcp() const override { return false; }
  void join(Rank /*own*/) override {}
  void open(Rank peer, std::uint32_t handle) override;
  [[nodiscard]] std::uint32_t connected() const override { return static_cast<std::uint32_t>(qps_.size()); }
  [[nodiscard]] std::uint32_t unfinished() const override { return posted_; }
  void send(Rank peer, sim::BufferRef message, Ticket ticket) override;
  void write(Rank peer, const proto::Segment& target, std::uint32_t offset_B, sim::BufferRef chunk,
             Ticket ticket) override;
  void reset() override;

 private:
  void on_request(sim::Time at, ports::HostRequest& request);
  void post(Rank peer, proto::SendRequest request, sim::BufferRef bytes, Ticket ticket);
  void post_receive(proto::QpNumber qp, std::uint64_t slot);
  void on_completion(const proto::Completion& completion);

  sim::Scope scope_;
  sim::Clock clock_;
  sim::Initiator<ports::QpWork> work_;
  ports::Inquirer<ports::QpQuery> qp_query_;
  std::uint32_t longest_message_B_;
  /// Receive requests for each peer: one for every message that the protocol lets it have under way.
  std::uint32_t slots_;
  std::map<Rank, proto::QpNumber> qps_;
  std::uint32_t posted_ = 0;
  /// The messages that are arriving, by the slot of their receive request.
  std::map<std::uint64_t, sim::BufferRef> landing_;
};

}  // namespace nicsim::accl
