#pragma once

#include <deque>
#include <optional>
#include <variant>
#include <vector>

#include "models/roce/completion_queues.h"
#include "models/roce/front_end.h"
#include "models/roce/ring_fetcher.h"

namespace nicsim::roce {

/// The reference design's front end: doorbells, and rings of work requests and completions in host memory.
class RingFrontEnd final : public FrontEnd {
 public:
  RingFrontEnd(const sim::Scope& scope, const Config& config, ports::DmaPort& port, sim::RegisterFile& registers);

  void attach(Transport& transport) override;
  void reset() override;
  const proto::SendWork* peek_send(proto::QpNumber qp) override;
  proto::SendWork take_send(proto::QpNumber qp) override;
  std::optional<proto::ReceiveRequest> take_receive(proto::QpNumber qp) override;
  bool fetch_receive(proto::QpNumber qp) override;
  [[nodiscard]] bool has_lost_receives(proto::QpNumber qp) const override {
    return fetcher_.is_held_back(receive_queue(qp).ring);
  }
  [[nodiscard]] std::optional<std::uint32_t> receives_posted(proto::QpNumber qp) const override;
  void complete(const proto::Completion& completion, sim::Subject subject) override;
  void announce(const proto::Event& event) override { completions_.raise(event); }

 private:
  using ReceiveQueueNumber = proto::nic_registers::ReceiveQueueNumber;
  /// The answer to a command, or nothing if its arguments are not valid.
  using Result = std::optional<std::uint32_t>;

  struct ReceiveQueue {
    ReceiveQueueNumber number{};
    RingFetcher::RingId ring = 0;
    std::uint32_t stride_B = 0;
    bool is_shared = false;
    std::optional<proto::QpNumber> owner{};
    std::uint32_t limit = 0;
    sim::Ring<proto::ReceiveRequest> decoded{};
    bool is_awaited = false;
    /// The first request, once a packet has waited for it. It belongs to the context, and so cannot be evicted.
    std::optional<proto::ReceiveRequest> claimed{};

    void evict() { decoded.clear(); }
  };

  struct DecodedSend {
    proto::SendWork work;
    std::uint32_t blocks = 0;
  };

  struct Queues {
    proto::QpNumber qp{};
    RingFetcher::RingId send_ring = 0;
    ReceiveQueue* receive = nullptr;
    CompletionQueues::CqNumber send_cq{};
    CompletionQueues::CqNumber receive_cq{};
    /// The first blocks of a request whose last ones have not been fetched.
    std::vector<std::uint8_t> undecoded{};
    sim::Ring<DecodedSend> decoded{};

    void evict() {
      undecoded.clear();
      decoded.clear();
    }
  };

  Queues& queues(proto::QpNumber qp) { return queues_[number(qp) - proto::nic_registers::kFirstQp]; }
  [[nodiscard]] const ReceiveQueue& receive_queue(proto::QpNumber qp) const {
    return *queues_[number(qp) - proto::nic_registers::kFirstQp].receive;
  }
  ReceiveQueue* find(ReceiveQueueNumber number);
  [[nodiscard]] std::uint32_t backlog(const ReceiveQueue& queue) const {
    return fetcher_.backlog(queue.ring) + (queue.claimed ? 1U : 0U);
  }
  proto::ReceiveRequest take_decoded(ReceiveQueue& queue);
  void decode(Queues& queues, proto::ConstBytes blocks, sim::SpanId span);
  void decode(ReceiveQueue& queue, proto::ConstBytes requests, sim::SpanId span);
  void discard(proto::QpNumber qp);

  // ring_commands.cpp
  Result execute(proto::nic_registers::Command command);
  Result create_receive_queue(const proto::nic_registers::CreateReceiveQueue& arguments);
  Result create_qp(const proto::nic_registers::CreateQp& arguments);
  Result modify_qp(const proto::nic_registers::ModifyQp& arguments);

  sim::Scope scope_;
  sim::RegisterFile& registers_;
  Config config_;
  RingFetcher fetcher_;
  CompletionQueues completions_;
  /// As with the transport's QPs, those from before a reset stay.
  std::deque<Queues> queues_;
  std::size_t queues_in_use_ = 0;
  std::deque<ReceiveQueue> receive_queues_;
  std::size_t first_receive_queue_ = 0;
  std::vector<std::variant<Queues*, ReceiveQueue*>> ring_owners_;
  Transport* transport_ = nullptr;
  std::uint32_t result_ = 0;
};

}  // namespace nicsim::roce
