#pragma once

#include "sim/serialiser.h"
#include "sim/simulation.h"
#include "systems/suet/hardware/bus.h"
#include "systems/suet/workloads/stream.h"

namespace nicsim::suet {

/// An XPU's cores, as a source of traffic. They take no time of their own: each message begins as soon as the depth and
/// the rate allow. A transaction that fails, or loads wrong data, throws a RunError.
class XpuCores {
 public:
  /// Gets each message's stream, and the time from when it was due until its last response.
  using Listener = std::function<void(const XpuStream&, sim::Interval)>;

  /// `on_end` is called when its last message of a round has completed. A bus takes one socket, so the workloads of a
  /// scenario send through the cores of the `first`.
  XpuCores(const sim::Scope& scope, sim::MemoryTarget& bus, XpuCores* first, XpuContent& content, Listener on_message,
           std::function<void()> on_end);

  /// The time for which the depth held messages back.
  sim::Resource& send_queue;

  /// The streams take turns, a message each.
  void begin_round(std::span<XpuStream> streams);

 private:
  struct Message {
    XpuStream* stream = nullptr;
    std::uint64_t number = 0;
    sim::Time due{};
    /// Where its next transaction begins.
    std::uint32_t offset_B = 0;
  };

  struct Transaction : sim::Payload {
    Transaction() { set_extension(&sideband); }
    Transaction(const Transaction&) = delete;
    Transaction& operator=(const Transaction&) = delete;
    ~Transaction() override { clear_extension(&sideband); }
    void clear() {}

    XpuCores* cores = nullptr;
    software::XpuSideband sideband;
    Message message;
    std::vector<std::uint8_t> fetched;
    std::uint64_t old_word = 0;
  };

  static void respond(sim::Payload& payload, sim::Time at) {
    auto& transaction = static_cast<Transaction&>(payload);
    transaction.cores->responses_.post(at, &transaction);
  }
  [[nodiscard]] sim::Time next_due() const;
  [[nodiscard]] bool has_more() const {
    return begun_ < content_.round.iterations * streams_.size() &&
           !content_.term.is_over(std::max(scope_.now(), next_due()));
  }
  bool begin_message();
  void issue();
  [[nodiscard]] bool has_right_data(const Transaction& transaction) const;
  void complete(Transaction& transaction);
  void run();

  std::shared_ptr<sim::MemoryInitiator> socket_;
  sim::Scope scope_;
  XpuContent& content_;
  Listener on_message_;
  std::function<void()> on_end_;
  std::span<XpuStream> streams_;
  sim::Time began_{};
  std::uint64_t begun_ = 0, in_flight_ = 0, in_flight_B_ = 0;
  /// The message that is being issued. Between two messages it has no stream.
  Message current_;
  sim::Pool<Transaction> transactions_;
  sim::Process process_{scope_.calendar(), [this] { run(); }};
  sim::Inbox<Transaction*> responses_{process_};
  sim::StallTimer depth_stall_{send_queue};
};

}  // namespace nicsim::suet
