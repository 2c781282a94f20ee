#pragma once

#include <array>
#include <vector>

#include "models/pcie/config.h"
#include "models/pcie/tlp.h"
#include "sim/credit_pool.h"
#include "sim/serialiser.h"
#include "sim/simulation.h"

namespace nicsim::pcie {

/// One end of a link: the transmit queue with its ordering rules, flow control, and the link's time.
///
/// TLPs leave in the order in which they became ready, except that posted requests and completions
/// pass non-posted requests that lack credits.
class Port {
 public:
  struct Owner {
    /// TLPs have arrived. Each holds its credits until `release`.
    sim::TrainHandler<Tlp> received;
    /// The last byte of each of these has left.
    sim::TrainHandler<Tlp> sent;
    /// How far ahead of time the owner calls `send`, at least.
    sim::Time lead;
    /// Endpoints and root ports must take every completion. Switch ports have finite room.
    bool has_infinite_completion_credits = true;
  };

  Port(const sim::Scope& scope, const Config& config, Owner owner);

  sim::Initiator<Link> out;
  sim::Target<Link> in;

  void bind(Port& other) {
    out.bind(other.in);
    other.out.bind(in);
  }

  void send(sim::Time at, Tlp&& tlp) { queue_.post(at, std::move(tlp)); }

  /// Frees the room of a received TLP. Call `flush_credits` after the last of a batch.
  void release(CreditClass credit_class, Credits credits, sim::Time at) {
    sim::Timed<Credits>& update = unsent_credits_[static_cast<std::size_t>(credit_class)];
    const sim::Time ready = at + credit_latency_;
    if (ready > update.at || ready <= update.at - dllp_interval_) {
      flush_credits(credit_class);
      update.at = next_dllp_slot(ready);
    }
    update.value += credits;
  }
  void flush_credits();

 private:
  /// The DLLPs that are due in one slot: a bit for each credit class, and one for the Ack.
  struct DllpSlot {
    sim::Time at{};
    unsigned kinds = 0;
  };

  struct Allowance {
    sim::CreditPool<Credits> pool;
    Credits granted{};
    bool is_initialised = false;
    bool is_infinite = false;
  };

  Allowance& allowance(const Tlp& tlp) { return allowances_[static_cast<std::size_t>(tlp.credit_class())]; }
  sim::Time credits_available_at(const Tlp& tlp, sim::Time from);
  [[nodiscard]] sim::Time next_dllp_slot(sim::Time from) const {
    return sim::round_up(from.count(), dllp_interval_.count()) * sim::kInstant;
  }

  [[nodiscard]] bool has_all_credits_back() const;

  void advertise(const Config& config);
  void on_tlps(sim::Train<Tlp> train);
  void on_credits(sim::Time at, const CreditUpdate& update);
  void flush_credits(CreditClass credit_class);
  void add_dllp(sim::Time at, unsigned kind);
  void send_dllps_before(sim::Time end);
  void transmit(sim::Timed<Tlp>&& queued, sim::Time at);
  void run();
  void describe_wait(sim::Simulation::Lines& lines);

  sim::Scope scope_;
  Owner owner_;
  sim::Time link_latency_;
  sim::Time credit_latency_;
  sim::Time dllp_interval_;
  sim::Serialiser wire_;
  std::array<Allowance, kCreditClasses> allowances_;
  sim::Process process_{scope_.calendar(), [this] { run(); }};
  sim::Process initialiser_;
  sim::Inbox<Tlp> queue_{process_, owner_.lead};
  sim::Ring<sim::Timed<Tlp>> parked_;  // non-posted requests that others may pass
  sim::Ring<DllpSlot> dllps_;
  std::vector<sim::Timed<Tlp>> train_;
  std::array<sim::Timed<Credits>, kCreditClasses> unsent_credits_{};
  sim::Time ack_slot_{};
  sim::Time last_tlp_end_{};
  bool is_starved_ = false;
  sim::Counter tlps_ = scope_.counter("tx_tlps", "TLPs", "TLPs sent");
  sim::Counter tlp_bytes_ = scope_.counter("tx_tlp_bytes", "B", "Bytes of TLPs sent, with headers and framing");
  sim::Counter credits_missing_ =
      scope_.counter("credits_missing", "flag", "1 if the run ended with credits that had not come back");
  sim::Counter dllp_count_ = scope_.counter("tx_dllps", "DLLPs", "Ack and UpdateFC DLLPs sent");
};

}  // namespace nicsim::pcie
