// The kernels that read memory for their caller. Each works on one call at a time, and replies to its caller's peer, or
// to the host's memory if the host calls.

#include <algorithm>
#include <vector>

#include "proto/device/descriptors.h"
#include "systems/strom/formats/digests.h"
#include "systems/strom/formats/rpc.h"
#include "systems/strom/hardware/kernels.h"
#include "systems/strom/hardware/outlet.h"

namespace nicsim::strom {
namespace {

namespace rpc = proto::strom;
using slot::Status;

/// What these kernels keep of the call that they work on.
template <class Arguments>
class ReadKernel : public slot::Kernel {
 protected:
  enum class State : std::uint8_t { idle, reading, replying };

  void take_call(slot::Ports& ports) {
    const slot::Call call = ports.calls.read();
    call_ = std::bit_cast<Arguments>(call.arguments);
    caller_ = call.caller;
    outlet_ = {caller_, {}, key_of(call_.reply_key)};
  }

  void read(slot::Ports& ports, std::uint64_t address, std::uint64_t length_B, State then = State::reading) {
    ports.reads.write({caller_, {address}, static_cast<std::uint32_t>(length_B), key_of(call_.region_key)});
    state_ = then;
  }

  void end(slot::Ports& ports, Status status, std::uint64_t value) {
    ports.returns.write({status, value});
    state_ = State::idle;
  }

  State state_ = State::idle;
  Arguments call_;
  slot::Caller caller_;
  Outlet outlet_;
};

/// Returns the place in the list of the element that matched, from 1, or 0 if none did.
class Traverse final : public ReadKernel<rpc::TraverseArguments> {
 public:
  // The latency is that of comparators, a priority encoder, and the choice of a pointer.
  [[nodiscard]] slot::Traits traits() const override { return {.latency_cycles = 4}; }

  bool step(slot::Ports& ports) override {
    if (state_ == State::idle && ports.calls.ready() && ports.reads.ready()) {
      begin(ports);
    } else if (state_ == State::reading && ports.read_data.ready() && ports.reads.ready()) {
      examine(ports, ports.read_data.read());
    } else if (state_ == State::replying && ports.read_data.ready() && outlet_.ready(ports)) {
      reply(ports, ports.read_data.read());
    }
    return false;
  }

 private:
  /// A list that is being changed can be endless with no cycle.
  static constexpr std::uint64_t kMostElements = 1U << 20U;

  /// The bytes of an element that the call's positions reach.
  [[nodiscard]] std::uint32_t element_B() const {
    const auto last_key = static_cast<std::uint32_t>(std::bit_width(call_.key_mask)) - 1;
    const std::uint32_t last = std::max({last_key, call_.value_position + (call_.is_value_relative != 0 ? last_key : 0),
                                         call_.has_next != 0 ? std::uint32_t{call_.next_position} : 0});
    return (last * rpc::kPosition_B) + 8;
  }

  void begin(slot::Ports& ports) {
    take_call(ports);
    elements_ = 0;
    landmark_ = call_.first_element;
    if (call_.key_mask == 0 || element_B() > rpc::kLongestElement_B || call_.comparison > rpc::Comparison::unequal ||
        call_.value_B > proto::kLongestMessage_B) {
      end(ports, Status::bad_call, 0);
    } else if (call_.first_element == 0) {
      end(ports, Status::ok, 0);
    } else {
      read(ports, call_.first_element, element_B());
    }
  }

  void examine(slot::Ports& ports, const slot::Beat& element) {
    if (element.has_failed) {
      end(ports, Status::out_of_reach, elements_);
      return;
    }
    ++elements_;
    const auto at = [&](std::size_t position) {
      return proto::load<std::uint64_t>(std::span(element.bytes).subspan(position * rpc::kPosition_B));
    };
    for (unsigned keys = call_.key_mask; keys != 0; keys &= keys - 1) {
      if (const auto key = static_cast<std::size_t>(std::countr_zero(keys));
          rpc::holds(at(key), call_.comparison, call_.wanted)) {
        read(ports, at(call_.value_position + (call_.is_value_relative != 0 ? key : 0)), call_.value_B,
             State::replying);
        return;
      }
    }
    const std::uint64_t next = call_.has_next != 0 ? at(call_.next_position) : 0;
    if (next == 0) {
      end(ports, Status::ok, 0);
    } else if (next == landmark_ || elements_ == kMostElements) {
      end(ports, Status::gave_up, elements_);
    } else {
      landmark_ = std::has_single_bit(elements_) ? next : landmark_;
      read(ports, next, element_B());
    }
  }

  void reply(slot::Ports& ports, const slot::Beat& beat) {
    if (beat.size_B > 0 || outlet_.is_open) {
      outlet_.write(ports, call_.reply_address, call_.value_B, beat);
    }
    if (beat.is_last) {
      end(ports, beat.has_failed ? Status::out_of_reach : Status::ok, elements_);
    }
  }

  std::uint64_t elements_ = 0;
  /// Brent's test: a cycle comes back to the element that was reached after a power of two of them.
  std::uint64_t landmark_ = 0;
};

/// Keeps the object until its CRC is known, so the caller never sees a torn one. Returns how often it read it.
class ConsistentRead final : public ReadKernel<rpc::ConsistentReadArguments> {
 public:
  // The latency is that of a CRC of 64 B a cycle.
  [[nodiscard]] slot::Traits traits() const override { return {.latency_cycles = 8}; }

  bool step(slot::Ports& ports) override {
    if (state_ == State::idle && ports.calls.ready() && ports.reads.ready()) {
      begin(ports);
    } else if (state_ == State::reading && ports.read_data.ready() && ports.reads.ready()) {
      keep(ports, ports.read_data.read());
    } else if (state_ == State::replying && outlet_.ready(ports)) {
      reply(ports);
    }
    return false;
  }

 private:
  void attempt(slot::Ports& ports) {
    read(ports, call_.object, call_.length_B);
    object_.clear();
    ++attempts_;
  }

  void begin(slot::Ports& ports) {
    take_call(ports);
    attempts_ = sent_B_ = 0;
    if (call_.length_B <= rpc::kCrc_B || call_.length_B > rpc::kLongestObject_B || call_.attempts == 0 ||
        call_.attempts > rpc::kMostAttempts) {
      end(ports, Status::bad_call, attempts_);
    } else {
      attempt(ports);
    }
  }

  void keep(slot::Ports& ports, const slot::Beat& beat) {
    object_.insert(object_.end(), beat.bytes.begin(), beat.bytes.begin() + beat.size_B);
    if (!beat.is_last) {
      return;
    }
    if (beat.has_failed) {
      end(ports, Status::out_of_reach, attempts_);
    } else if (rpc::is_consistent(object_)) {
      state_ = State::replying;
    } else if (attempts_ == call_.attempts) {
      end(ports, Status::gave_up, attempts_);
    } else {
      attempt(ports);
    }
  }

  void reply(slot::Ports& ports) {
    slot::Beat beat{.size_B = std::min(slot::kBeat_B, static_cast<std::uint32_t>(object_.size()) - sent_B_)};
    std::copy_n(&object_[sent_B_], beat.size_B, beat.bytes.begin());
    sent_B_ += beat.size_B;
    beat.is_last = sent_B_ == object_.size();
    outlet_.write(ports, call_.reply_address, call_.length_B, beat);
    if (beat.is_last) {
      end(ports, Status::ok, attempts_);
    }
  }

  std::vector<std::uint8_t> object_;
  std::uint32_t attempts_ = 0;
  std::uint32_t sent_B_ = 0;
};

}  // namespace

std::vector<slot::ShippedKernel> read_kernels() {
  return {slot::shipped<Traverse>("traverse"), slot::shipped<ConsistentRead>("consistent_read")};
}

}  // namespace nicsim::strom
