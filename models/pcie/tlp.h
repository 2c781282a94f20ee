#pragma once

#include <cstdint>
#include <memory>

#include "proto/device/config_space.h"
#include "sim/address.h"
#include "sim/socket.h"
#include "sim/spans.h"
#include "sim/timetable.h"

// Transaction layer packets (TLPs). A bare section number in this folder, such as (2.4.1), is one of the PCI Express
// Base Specification, revision 6.3. The model has generations 2 to 5, so the rules are those of Non-Flit Mode.
namespace nicsim::pcie {

/// A data credit covers four double words (2.6.1). A data link layer packet (DLLP) takes 8 bytes with its framing.
inline constexpr std::uint32_t kDataCredit_B = 16;
inline constexpr std::uint32_t kDllp_B = 8;

enum class CreditClass : std::uint8_t { posted, non_posted, completion };
inline constexpr std::size_t kCreditClasses = 3;

/// Header and data credits, side by side in one word, so that both are added and compared at once.
class Credits {
 public:
  Credits() = default;
  Credits(std::uint32_t headers, std::uint32_t data) : both_(std::uint64_t{headers} << 32U | data) {}

  [[nodiscard]] std::uint32_t headers() const { return static_cast<std::uint32_t>(both_ >> 32U); }
  [[nodiscard]] std::uint32_t data() const { return static_cast<std::uint32_t>(both_); }

  void operator+=(Credits other) { both_ += other.both_; }
  void operator-=(Credits other) { both_ -= other.both_; }
  Credits operator*(std::uint32_t tlps) const {
    Credits product;
    product.both_ = both_ * tlps;
    return product;
  }
  /// Whether these credits cover both the headers and the data of `other`.
  bool operator>=(Credits other) const { return ((both_ - other.both_) & kSignBits) == 0; }

 private:
  static constexpr std::uint64_t kSignBits = 0x8000'0000'8000'0000;

  std::uint64_t both_ = 0;
};

enum class TlpKind : std::uint8_t {
  write,
  completion,
  read,
  fetch_add,
  compare_swap,
  translation,
  config_read,
  config_write
};

using proto::config_space::Bus;

struct TlpTrain;
/// A train stays where it was made, and only this pointer travels.
using TrainPtr = std::unique_ptr<TlpTrain>;

/// A train: TLPs of one kind and length, at consecutive addresses within a 4 KiB page, each with its own time. To
/// understand the hardware, think of a train of one. As with a generic payload, the bytes stay where the requester
/// keeps them, and are copied once, at the completer.
struct TlpTrain {
  sim::Timetable times;
  /// The address of the first TLP.
  sim::BusAddress address;
  std::uint8_t* data = nullptr;
  /// Keeps the data of a write alive.
  sim::BufferRef owner{};
  sim::Trace trace{};
  /// The bytes that each TLP writes, asks for or returns.
  std::uint16_t length_B = 0;
  /// Double words of data in each TLP.
  std::uint16_t payload_dw = 0;
  /// Names the DMA that a request belongs to. The tags of 2.2.6.2 are only counted, and have no numbers here.
  std::uint16_t tag = 0;
  TlpKind kind = TlpKind::write;
  Bus requester = Bus::root;
  /// Every n-th TLP of the whole train is the last completion of its request, or the last write of its DMA. This is n,
  /// or zero if no TLP is a last one.
  std::uint8_t last_every = 0;
  /// A request that the IOMMU has refused, or a completion with Unsupported Request status.
  bool is_refused = false;
  /// A write with the Relaxed Ordering attribute, which may pass earlier writes (2.2.6.4).
  bool is_relaxed = false;
  /// The device has translated the address itself, by Address Translation Services (ATS; 10.2.1).
  bool is_translated = false;
  /// The IOMMU wants to hear when this read has been answered.
  bool holds_slot = false;
  /// The queue or port of the sending block that the train came from.
  std::uint8_t source = 0;
  /// The data credits of the request that a completion answers.
  std::uint8_t request_data_credits = 0;
  /// The next train in the same TrainQueue.
  TlpTrain* next = nullptr;

  static void* operator new(std::size_t /*size_B*/) { return sim::Recycler<TlpTrain>::take(); }
  static void operator delete(void* train) { sim::Recycler<TlpTrain>::give_back(train); }

  [[nodiscard]] std::uint32_t total_B() const { return times.size() * length_B; }

  [[nodiscard]] CreditClass credit_class() const {
    return kind == TlpKind::write        ? CreditClass::posted
           : kind == TlpKind::completion ? CreditClass::completion
                                         : CreditClass::non_posted;
  }
  [[nodiscard]] bool is_config() const { return kind >= TlpKind::config_read; }

  /// The credits that each TLP takes (2.6.1).
  [[nodiscard]] Credits credits() const { return {1, (payload_dw + 3U) / 4}; }

  /// The bytes of each TLP on the link. Framing, sequence number and LCRC come to 8 in every generation. A header has
  /// three double words, or four in a request for an address from 4 GiB on (2.2.4.1, 2.2.9.1).
  [[nodiscard]] std::uint32_t wire_B() const {
    const bool has_long_header = kind != TlpKind::completion && address.value >> 32U != 0;
    return 8U + (has_long_header ? 16U : 12U) + (4U * payload_dw);
  }

  /// The train turns off to another device. No latency that software sees waits for such a write.
  void turn_to_peer(const sim::SpanWriter& spans) {
    trace.span = kind == TlpKind::write ? spans.turn_aside(trace.span) : trace.span;
  }

  /// Cuts off the first `count` TLPs, which must be fewer than all.
  TrainPtr split_front(std::uint32_t count) {
    TrainPtr front = std::make_unique<TlpTrain>(*this);
    front->times.keep_front(count);
    times.drop_front(count);
    const std::uint32_t cut_B = count * length_B;
    address = address + cut_B;
    data += data != nullptr ? cut_B : 0;
    return front;
  }

  [[nodiscard]] bool is_last(std::uint32_t index) const {
    return last_every != 0 && (times.position() + index + 1) % last_every == 0;
  }

  /// Calls `visit` with the time of each TLP that is a last one.
  template <class Visitor>
  void for_each_last(const Visitor& visit) const {
    if (const std::uint32_t step = last_every; step != 0) {
      for (std::uint32_t i = step - 1 - (times.position() % step); i < times.size(); i += step) {
        visit(times[i]);
      }
    }
  }
};

/// The double words that hold `length_B` bytes from `address` on.
constexpr std::uint16_t double_words(sim::BusAddress address, std::uint32_t length_B) {
  return static_cast<std::uint16_t>(((address.value % 4) + length_B + 3) / 4);
}

/// Trains waiting their turn. Parts of one train that meet here become one again.
class TrainQueue {
 public:
  TrainQueue() = default;
  TrainQueue(const TrainQueue&) = delete;
  TrainQueue& operator=(const TrainQueue&) = delete;
  ~TrainQueue() {
    while (!empty()) {
      pop(front().times.size());
    }
  }

  [[nodiscard]] bool empty() const { return first_ == nullptr; }
  [[nodiscard]] sim::Time next_time() const { return next_time_; }
  [[nodiscard]] const TlpTrain& front() const { return *first_; }

  void push(TrainPtr train) {
    train->next = nullptr;
    if (empty()) {
      next_time_ = train->times.front();
      first_ = last_ = train.release();
    } else if (!last_->times.rejoin(train->times)) {
      last_ = last_->next = train.release();
    }
  }

  /// Takes the first `count` TLPs of the first train.
  TrainPtr pop(std::uint32_t count) {
    TrainPtr train =
        count == front().times.size() ? TrainPtr(std::exchange(first_, first_->next)) : first_->split_front(count);
    next_time_ = empty() ? sim::kNever : front().times.front();
    return train;
  }

 private:
  sim::Time next_time_ = sim::kNever;
  TlpTrain* first_ = nullptr;
  TlpTrain* last_ = nullptr;
};

/// The queue whose first TLP goes next, when that TLP is ready, and until when the queue comes before all others.
struct Turn {
  TrainQueue* queue = nullptr;
  sim::Time ready = sim::kNever;
  sim::Time until = sim::kNever;
};

/// Of two TLPs that are ready together, that of the earlier queue goes first.
inline Turn next_turn(std::span<TrainQueue> queues) {
  Turn turn;
  for (TrainQueue& queue : queues) {
    if (const sim::Time ready = queue.next_time(); ready < turn.ready) {
      turn = {&queue, ready, turn.ready - sim::kInstant};
    } else {
      turn.until = std::min(turn.until, ready);
    }
  }
  return turn;
}

/// An InitFC or UpdateFC DLLP. An InitFC with no credits means that they are infinite (2.6.1).
struct CreditUpdate {
  CreditClass credit_class = CreditClass::posted;
  Credits credits;
};

/// One direction of a link. A train's times are those at which each TLP's last byte has left the sender.
struct Link {
  using Request = TrainPtr;
  using Reply = CreditUpdate;
};

/// The answer to the IOMMU's own read of memory. The tag is the number of a walker, or one of these two.
struct TableRead {
  /// A device's read has freed its slot.
  static constexpr std::uint16_t kSlotTag = 0xFFFE;
  /// The read that ends an invalidation.
  static constexpr std::uint16_t kDrainTag = 0xFFFF;

  std::uint16_t tag = 0;
  bool is_ok = false;
};

/// TLPs on their way through the IOMMU, in order of time.
struct Inbound {
  using Request = TrainPtr;
  using Reply = TableRead;
};

}  // namespace nicsim::pcie
