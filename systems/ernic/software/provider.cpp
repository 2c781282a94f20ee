#include <fmt/format.h>

#include <algorithm>

#include "sim/fail_if.h"
#include "systems/ernic/software/send_queue.h"

namespace nicsim::ernic {
namespace {

using proto::nic_registers::CqNumber;

/// The core has a CQ for each QP, and none for receives. This joins those that share a CQ of verbs.
class JoinedCq final : public verbs::CompletionRing {
 public:
  JoinedCq(Card& card, CqNumber number, std::function<void()> on_arm)
      : card_(card), number_(number), on_arm_(std::move(on_arm)) {}

  std::vector<SendQueue*> senders;
  std::vector<ReceiveBuffers*> receivers;
  bool is_armed = false;

  [[nodiscard]] CqNumber number() const override { return number_; }
  [[nodiscard]] sim::AddressRange next_entry() const override { return card_.reports(); }

  /// Whether there may be a completion to report. Asking takes no simulated time.
  [[nodiscard]] bool has_news() const {
    card_.read_fatal_ring();
    return !ready_.empty() || std::ranges::any_of(senders, &SendQueue::has_news) ||
           std::ranges::any_of(receivers, &ReceiveBuffers::has_completion);
  }

  bool has_entry() override {
    card_.read_fatal_ring();
    while (ready_.empty() && std::ranges::any_of(senders, &SendQueue::has_news)) {
      for (SendQueue* sender : senders) {
        if (sender->has_news()) {
          sender->harvest(ready_);
        }
      }
    }
    return has_news();
  }

  [[nodiscard]] std::size_t backlog() const override {
    std::size_t entries = ready_.size();
    for (const SendQueue* sender : senders) {
      entries += sender->newly_completed();
    }
    for (const ReceiveBuffers* receiver : receivers) {
      entries += receiver->backlog();
    }
    return entries;
  }

  proto::Completion take() override {
    if (ready_.empty()) {
      // The QPs take turns.
      std::ranges::rotate(receivers, std::ranges::find_if(receivers, &ReceiveBuffers::has_completion) + 1);
      return receivers.back()->take();
    }
    const proto::Completion completion = ready_.front();
    ready_.pop_front();
    return completion;
  }

  void arm(bool /*solicited_only*/) override {
    is_armed = true;
    on_arm_();
  }

 private:
  Card& card_;
  CqNumber number_;
  std::function<void()> on_arm_;
  std::deque<proto::Completion> ready_;
};

class ErnicProvider final : public Card {
 public:
  using Card::Card;

  [[nodiscard]] std::uint8_t max_reads() const override { return reg::kOutstanding; }

  std::unique_ptr<verbs::CompletionRing> create_cq(std::uint32_t /*entries*/, std::uint32_t /*first_index*/) override {
    auto cq =
        std::make_unique<JoinedCq>(*this, static_cast<CqNumber>(cqs_.size() + 1), [this] { enable_interrupts(); });
    cqs_.push_back(cq.get());
    return cq;
  }

  std::unique_ptr<verbs::ReceiveRing> create_receive_ring(const verbs::ReceiveShape& shape) override {
    sim::fail_if(shape.is_shared, "an ERNIC has no shared receive queues");
    return std::make_unique<ReceiveBuffers>(*this, shape);
  }

  std::unique_ptr<verbs::SendRing> create_qp(const verbs::QpShape& shape) override {
    sim::fail_if(shape.service != proto::Service::rc, "an ERNIC has only RC QPs");
    if (const std::uint32_t highest = config.qps; next_qp_ > highest) {
      throw sim::RunError(fmt::format(
          "this ERNIC has {} QPs for RC, and its driver uses none twice; raise nic.ernic.qps", highest - 1));
    }
    auto qp = std::make_unique<SendQueue>(*this, next_qp_++, shape);
    static_cast<JoinedCq&>(shape.send_cq).senders.push_back(qp.get());
    static_cast<JoinedCq&>(shape.receive_cq).receivers.push_back(&static_cast<ReceiveBuffers&>(shape.receives));
    return qp;
  }

  // The read makes sure that what happens from now on interrupts again.
  void take_events(std::deque<proto::Event>& into) override {
    registers.write(reg::kInterruptStatus, ~0U);
    static_cast<void>(registers.read(reg::kInterruptStatus));
    read_fatal_ring();
    std::ranges::copy(std::exchange(events, {}), std::back_inserter(into));
    for (JoinedCq* cq : cqs_) {
      if (cq->is_armed && cq->has_news()) {
        cq->is_armed = false;
        into.push_back({proto::EventKind::completion, static_cast<std::uint32_t>(cq->number())});
      }
    }
    enable_interrupts();
  }

  void moderate_interrupts(std::uint32_t /*count*/, std::chrono::nanoseconds /*time*/) override {
    throw sim::RunError("an ERNIC does not moderate its interrupt");
  }

 private:
  void enable_interrupts() {
    using reg::Interrupt;
    const bool is_any_armed = std::ranges::any_of(cqs_, &JoinedCq::is_armed);
    registers.write(
        reg::kInterruptEnable,
        bit_of(Interrupt::fatal) | (is_any_armed ? bit_of(Interrupt::completion) | bit_of(Interrupt::receive) : 0));
  }

  std::vector<JoinedCq*> cqs_;
  unsigned next_qp_ = reg::kFirstQp;
};

}  // namespace

std::unique_ptr<verbs::Provider> make_provider(software::Driver& driver, const Config& config) {
  return std::make_unique<ErnicProvider>(driver, config);
}

}  // namespace nicsim::ernic
