#pragma once

#include <deque>
#include <memory>

#include "models/ports/engine_ports.h"
#include "models/roce/front_end.h"
#include "sim/ring.h"

namespace nicsim::roce {

/// Lets logic on the NIC post work to the QPs that the host has made, beside the host's own.
class OnChipQueues final : public FrontEnd {
 public:
  using Client = sim::Target<ports::QpWork>;

  explicit OnChipQueues(std::unique_ptr<FrontEnd> host);

  /// The work's completion goes to `client`.
  void post(ports::QpWork::Request request, Client& client);

  void attach(Transport& transport) override {
    transport_ = &transport;
    host_->attach(transport);
  }
  void reset() override {
    queues_.clear();
    host_->reset();
  }
  const proto::SendWork* peek_send(proto::QpNumber qp) override;
  proto::SendWork take_send(proto::QpNumber qp) override;
  std::optional<proto::ReceiveRequest> take_receive(proto::QpNumber qp) override;
  bool fetch_receive(proto::QpNumber qp) override;
  [[nodiscard]] bool has_lost_receives(proto::QpNumber qp) const override { return host_->has_lost_receives(qp); }
  [[nodiscard]] std::optional<std::uint32_t> receives_posted(proto::QpNumber qp) const override;
  void complete(const proto::Completion& completion, sim::Subject subject) override;
  void announce(const proto::Event& event) override { host_->announce(event); }

 private:
  struct Posted {
    proto::SendWork work;
    Client* client = nullptr;
  };

  /// The transport needs one numbering, so the index of each of the host's requests rises by those of
  /// the clients that came before it.
  struct Taken {
    std::uint32_t index = 0;
    Client* client = nullptr;
  };

  struct Queues {
    std::uint32_t generation = 0;
    sim::Ring<Posted> sends{};
    sim::Ring<Taken> taken{};
    std::uint32_t next_index = 0;
    std::uint32_t own_taken = 0;
    std::uint32_t own_completed = 0;
    bool is_hosts_turn = false;
    sim::Ring<proto::ReceiveRequest> receives{};
    Client* receiver = nullptr;
  };

  Queues& queues(proto::QpNumber qp) const;
  bool is_own_turn(proto::QpNumber qp);

  std::unique_ptr<FrontEnd> host_;
  Transport* transport_ = nullptr;
  mutable std::deque<Queues> queues_;
};

}  // namespace nicsim::roce
