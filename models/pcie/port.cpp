#include "models/pcie/port.h"

#include <fmt/format.h>

#include <bit>

namespace nicsim::pcie {
namespace {

using sim::kNever;
using sim::Time;

constexpr unsigned kAckDllp = 1U << kCreditClasses;
constexpr std::array<std::string_view, kCreditClasses> kClassNames = {"posted", "non-posted", "completion"};

sim::CreditPool<Credits> credit_pool(const sim::Scope& scope, std::string_view name) {
  return {scope.window(name, sim::WindowDepth::credits), {}};
}

Credits credits(std::uint32_t headers, std::uint32_t data) {
  return {static_cast<std::int32_t>(headers), static_cast<std::int32_t>(data)};
}

}  // namespace

Port::Port(const sim::Scope& scope, const Config& config, Owner owner)
    : out(sc_core::sc_gen_unique_name("link_out"),
          sim::for_each_message([this](Time at, const CreditUpdate& update) { on_credits(at, update); })),
      in(sc_core::sc_gen_unique_name("link_in"), [this](sim::Train<Tlp> train) { on_tlps(train); }),
      scope_(scope),
      owner_(std::move(owner)),
      link_latency_(config.link_latency),
      credit_latency_(config.credit_latency),
      dllp_interval_(config.dllp_interval()),
      wire_(scope.rate("link"), sim::Clock(config.byte_rate())),
      allowances_{{{credit_pool(scope, "posted_credits")},
                   {credit_pool(scope, "non_posted_credits")},
                   {credit_pool(scope, "completion_credits")}}},
      initialiser_(scope.calendar(), [this, config] { advertise(config); }) {
  process_.add_input(link_latency_);    // credits, and TLPs to acknowledge
  process_.add_input(credit_latency_);  // UpdateFC DLLPs to send
  initialiser_.wake_at({});
  scope.on_idle([this] {
    send_dllps_before(kNever);
    credits_missing_.raise_to(has_all_credits_back() ? 0 : 1);
  });
  scope.on_stall([this](sim::Simulation::Lines& lines) { describe_wait(lines); });
}

void Port::advertise(const Config& config) {
  in.reply({}, {CreditClass::posted, credits(config.posted_headers, config.posted_data)});
  in.reply({}, {CreditClass::non_posted, credits(config.non_posted_headers, config.non_posted_data)});
  in.reply({}, {CreditClass::completion, owner_.has_infinite_completion_credits
                                             ? Credits{}
                                             : credits(config.completion_headers, config.completion_data)});
}

void Port::on_credits(Time at, const CreditUpdate& update) {
  Allowance& allowance = allowances_[static_cast<std::size_t>(update.credit_class)];
  if (!allowance.is_initialised) [[unlikely]] {
    allowance.is_initialised = true;
    allowance.is_infinite = update.credits.headers == 0;
    allowance.granted = update.credits;
  }
  allowance.pool.give(update.credits, at + link_latency_);
  if (is_starved_) {
    process_.wake_at(at + link_latency_);
  }
}

void Port::on_tlps(sim::Train<Tlp> train) {
  for (sim::Timed<Tlp>& tlp : train) {
    tlp.at += link_latency_;
    if (tlp.at > ack_slot_) {
      ack_slot_ = next_dllp_slot(tlp.at);
      add_dllp(ack_slot_, kAckDllp);
    }
  }
  owner_.received(train);
}

void Port::flush_credits(CreditClass credit_class) {
  sim::Timed<Credits>& update = unsent_credits_[static_cast<std::size_t>(credit_class)];
  if (update.value.headers > 0) {
    add_dllp(update.at, 1U << static_cast<unsigned>(credit_class));
    in.reply(update.at, {credit_class, std::exchange(update.value, {})});
  }
}

void Port::flush_credits() {
  flush_credits(CreditClass::posted);
  flush_credits(CreditClass::non_posted);
  flush_credits(CreditClass::completion);
}

// A DLLP needs no wake-up of its own: it matters only to the TLPs that come after it.
void Port::add_dllp(Time at, unsigned kind) {
  for (std::size_t i = dllps_.size(); i > 0 && dllps_[i - 1].at >= at; --i) {
    if (dllps_[i - 1].at == at) {
      dllps_[i - 1].kinds |= kind;
      return;
    }
  }
  send_dllps_before(process_.now());
  dllps_.insert_sorted({at, kind}, [](const DllpSlot& a, const DllpSlot& b) { return a.at < b.at; });
}

void Port::send_dllps_before(Time end) {
  while (!dllps_.empty() && dllps_.front().at < end) {
    const DllpSlot slot = dllps_.pop();
    const auto count = static_cast<std::uint32_t>(std::popcount(slot.kinds));
    wire_.occupy(slot.at, {std::int64_t{count} * kDllp_B});
    dllp_count_ += count;
  }
}

inline Time Port::credits_available_at(const Tlp& tlp, Time from) {
  const Allowance& allowed = allowance(tlp);
  return allowed.is_infinite ? from : allowed.pool.available_at(tlp.credits(), from);
}

inline void Port::transmit(sim::Timed<Tlp>&& queued, Time at) {
  const Tlp& tlp = queued.value;
  if (Allowance& allowed = allowance(tlp); !allowed.is_infinite) {
    const bool has_waited = at > std::max(wire_.free_at(), queued.at);
    allowed.pool.take(tlp.credits(), at, has_waited ? std::max(last_tlp_end_, queued.at) : at);
  }
  const std::uint32_t wire_B = tlp.wire_B();
  const sim::Interval slot = wire_.occupy(at, {wire_B});
  scope_.spans().add_transfer(tlp.trace.span, slot.begin, slot.end);
  tlp_bytes_ += wire_B;
  queued.at = last_tlp_end_ = slot.end;
  train_.push_back(std::move(queued));
}

void Port::run() {
  const Time horizon = process_.horizon();
  while (true) {
    const Time parked_at =
        parked_.empty() ? kNever
                        : credits_available_at(parked_.front().value, std::max(wire_.free_at(), parked_.front().at));
    const Time head_ready = std::max(wire_.free_at(), queue_.next_arrival());
    const bool head_can_park = queue_.empty() || queue_.front().credit_class() == CreditClass::non_posted;
    const Time head_at = head_can_park ? head_ready : credits_available_at(queue_.front(), head_ready);
    const Time at = std::min(parked_at, head_at);
    if (at > horizon) {
      is_starved_ = !parked_.empty() || head_at > head_ready;
      process_.wake_at(at);
      break;
    }
    if (!dllps_.empty() && dllps_.front().at <= at) {
      send_dllps_before(dllps_.front().at + sim::kInstant);
    } else if (parked_at <= head_at) {
      transmit(parked_.pop(), at);
    } else if (head_can_park && (!parked_.empty() || credits_available_at(queue_.front(), at) > at)) {
      parked_.push({at, queue_.pop()});
    } else {
      transmit(queue_.pop_timed(), at);
    }
  }
  if (!train_.empty()) {
    tlps_ += train_.size();
    owner_.sent(train_);
    out.send(train_);
    train_.clear();
  }
}

bool Port::has_all_credits_back() const {
  return std::ranges::all_of(allowances_, [](const Allowance& allowed) {
    Credits too_many = allowed.granted;
    too_many += {1, 0};
    return allowed.pool.available_at(allowed.granted, {}) != kNever &&
           allowed.pool.available_at(too_many, {}) == kNever;
  });
}

void Port::describe_wait(sim::Simulation::Lines& lines) {
  if (!parked_.empty() || !queue_.empty()) {
    const Tlp& tlp = parked_.empty() ? queue_.front() : parked_.front().value;
    lines.push_back(fmt::format("a TLP for address {:#x} waits for {} credits, which the far port holds",
                                tlp.address.value, kClassNames.at(static_cast<std::size_t>(tlp.credit_class()))));
  }
}

}  // namespace nicsim::pcie
