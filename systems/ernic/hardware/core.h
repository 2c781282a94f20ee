#pragma once

#include <deque>

#include "systems/ernic/hardware/config.h"
#include "systems/ernic/hardware/qp_block.h"

namespace nicsim::ernic {

/// The programming model of AMD's ERNIC v3.1, as a front end of the transport.
class Core final : public roce::FrontEnd, roce::PacketWatcher {
 public:
  Core(const sim::Scope& scope, const roce::Config& engine, const Config& config, ports::DmaPort& port,
       sim::RegisterFile& shell);

  sim::RegisterFile registers;

  void attach(roce::Transport& transport) override;
  void reset() override;

  const proto::SendWork* peek_send(proto::QpNumber qp) override { return block(qp).peek_send(); }
  proto::SendWork take_send(proto::QpNumber qp) override { return block(qp).take_send(); }
  std::optional<proto::ReceiveRequest> take_receive(proto::QpNumber qp) override { return block(qp).take_receive(); }
  bool fetch_receive(proto::QpNumber /*qp*/) override { return false; }
  [[nodiscard]] std::optional<std::uint32_t> receives_posted(proto::QpNumber qp) const override {
    return qps_[number(qp) - proto::ernic::kFirstQp].free_buffers();
  }
  void complete(const proto::Completion& completion, sim::Subject subject) override {
    block(completion.qp).complete(completion, subject);
  }
  void announce(const proto::Event& event) override;

 private:
  using RingId = roce::RingFetcher::RingId;

  QpBlock& owner_of(RingId ring) { return block(proto::QpNumber{shared_->ring_owners[ring]}); }
  QpBlock& block(proto::QpNumber qp) { return qps_[number(qp) - proto::ernic::kFirstQp]; }
  void create_qps();
  void update_region(unsigned index);
  void check_support(const proto::Packet& packet);

  Verdict on_parsed(const proto::Packet& packet) override;
  void on_rejected(proto::ConstBytes frame, Rejection why) override;
  void on_sent(proto::ConstBytes frame) override;

  sim::Scope scope_;
  std::uint32_t highest_qp_;
  std::uint32_t prefetch_;
  Reporter reporter_;
  roce::RingFetcher fetcher_;
  std::optional<Shared> shared_;
  std::deque<QpBlock> qps_;
  /// The key under which the transport knows each entry of the table.
  std::vector<proto::Key> keys_;
  bool has_warned_ = false;
  sim::Counter unsupported_ = scope_.counter("ernic.unsupported_requests", "packets",
                                             "Requests that were carried out, though AMD's guide rules them out");
};

}  // namespace nicsim::ernic
