#include "systems/eci/software/provider.h"

#include <bit>

#include "sim/fail_if.h"
#include "software/verbs/entry_ring.h"
#include "software/verbs/ring_provider.h"

namespace nicsim::eci {
namespace {

using software::LineAccess;

/// A CQ that lies in the FPGA's memory. The core polls its own copy of a line, which the NIC's write invalidates.
class PolledLines final : public verbs::EntryRing {
 public:
  PolledLines(software::Driver& driver, std::uint32_t entries, std::uint32_t first_index, const Allocate& allocate)
      : EntryRing(driver, entries, first_index, allocate) {
    for (std::uint32_t index = first_index; first_index != 0 && index != first_index + depth_; ++index) {
      std::array stale = {proto::owner_bit(index - depth_, depth_)};
      const sim::BusAddress owner = memory_.bus + (offset_of(index) + proto::kQueueEntry_B - 1);
      driver.machine.cpu.access_line(LineAccess::store, owner, stale);
      driver.machine.cpu.access_line(LineAccess::flush, owner, {});
    }
  }

  bool has_entry() override {
    std::array<std::uint8_t, 1> owner{};
    driver_.machine.cpu.access_line(LineAccess::load, memory_.bus + (offset_of(consumed_) + proto::kQueueEntry_B - 1),
                                    owner);
    return owner[0] == proto::owner_bit(consumed_, depth_);
  }

  void await_entry(software::Cpu& cpu, std::string_view what) override {
    cpu.poll_line(memory_.bus + offset_of(consumed_), [this] { return has_entry(); }, what, false);
  }

 private:
  proto::QueueEntry read_entry() override {
    software::Cpu& cpu = driver_.machine.cpu;
    proto::QueueEntry entry{};
    cpu.access_line(LineAccess::load, memory_.bus + offset_of(consumed_), entry);
    // A line that is used up is given back, or it would keep its way in the directory and slow the next lap's write.
    if (offset_of(consumed_ + 1) % proto::eci::kLine_B == 0) {
      cpu.access_line(LineAccess::flush, memory_.bus + offset_of(consumed_), {});
    }
    return entry;
  }
};

/// A CQ on the FPGA. The core misses on a line for each entry, and the FPGA holds that read back until it has one.
class HeldLines final : public verbs::EntryRing {
 public:
  HeldLines(software::Driver& driver, std::uint32_t entries, std::uint32_t first_index, const Allocate& allocate)
      : EntryRing(driver, entries, first_index, allocate) {}

  bool has_entry() override { return fetch(false); }
  void await_entry(software::Cpu& cpu, std::string_view what) override {
    cpu.poll_line(line(true), [this] { return fetch(true); }, what, true);
  }

 private:
  proto::QueueEntry read_entry() override {
    has_fetched_ = false;
    return entry_;
  }

  [[nodiscard]] sim::BusAddress line(bool waits) const {
    const proto::eci::HeldRead read{memory_.bus.value - proto::eci::kHeldEntries.base + offset_of(consumed_),
                                    proto::owner_bit(consumed_, depth_), waits};
    return {proto::eci::kHeldLines.base + read.line_offset_B()};
  }

  // The directory never hears of the NIC's write, so no copy may stay in the cache.
  bool fetch(bool waits) {
    if (!has_fetched_) {
      driver_.machine.cpu.access_line(LineAccess::load, line(waits), entry_);
      driver_.machine.cpu.access_line(LineAccess::flush, line(waits), {});
      has_fetched_ = entry_.back() == proto::owner_bit(consumed_, depth_);
    }
    return has_fetched_;
  }

  proto::QueueEntry entry_{};
  bool has_fetched_ = false;
};

/// A send queue whose doorbell is a pair of cache lines. The core fills the one that it holds, and misses on the other.
/// The FPGA takes that miss as the signal, pulls the full line, and only then grants the other for the next doorbell.
class LineDoorbellRing final : public verbs::BlockRing {
 public:
  LineDoorbellRing(software::Driver& driver, const verbs::QpShape& shape) : BlockRing(driver, shape) { drain(); }

  void ring_doorbell(std::size_t requests) override {
    namespace reg = proto::nic_registers;
    proto::ConstBytes request = to_push(requests);
    if (request.empty()) {
      write_to_engine(reg::kSendDoorbell.offset, proto::bytes_of(doorbell()));
    }
    for (; !request.empty(); request = request.subspan(proto::kSendBlock_B)) {
      write_to_engine(reg::kPushRange.base + (index_ * proto::kSendBlock_B), request.first(proto::kSendBlock_B));
    }
  }

  // Register accesses take another path, and could pass a doorbell.
  bool modify(proto::QpState from, const proto::QpAttributes& attributes) override {
    drain();
    return BlockRing::modify(from, attributes);
  }

 private:
  /// Waits until the NIC has had every doorbell, by storing an empty line. That takes the grant which follows the last.
  void drain() {
    std::array<std::uint8_t, proto::eci::kLine_B> empty{};
    driver_.machine.cpu.access_line(LineAccess::store, next_line_, empty);
  }

  void write_to_engine(std::uint64_t offset_B, proto::ConstBytes bytes) {
    proto::eci::DoorbellLine line{static_cast<std::uint32_t>(proto::nic_registers::kEngineRange.base + offset_B),
                                  static_cast<std::uint32_t>(bytes.size())};
    std::ranges::copy(bytes, line.bytes.begin());
    auto filled = std::bit_cast<std::array<std::uint8_t, proto::eci::kLine_B>>(line);
    driver_.machine.cpu.access_line(LineAccess::store, next_line_, filled);
    next_line_ = {proto::eci::twin_of(next_line_.value)};
    driver_.machine.cpu.access_line(LineAccess::prefetch, next_line_, {});
  }

  /// The QP's place among those of its NIC.
  std::uint64_t index_ = proto::number(number()) - proto::nic_registers::kFirstQp;
  sim::BusAddress next_line_{proto::eci::kDoorbellLines.base + (index_ * 2 * proto::eci::kLine_B)};
};

class LineProvider final : public verbs::RingProvider {
 public:
  /// `taken_B` is the FPGA's room that CQs have taken. It outlives the provider, since a reset frees none of it.
  LineProvider(software::Driver& driver, const Config& config, std::uint64_t& taken_B)
      : RingProvider(driver), config_(config), taken_B_(taken_B) {}

  std::unique_ptr<verbs::CompletionRing> create_cq(std::uint32_t entries, std::uint32_t first_index) override {
    const auto allocate = std::bind_front(&LineProvider::allocate_lines, this);
    switch (config_.completions) {
      case proto::eci::Completions::lines:
        return std::make_unique<PolledLines>(driver_, entries, first_index, allocate);
      case proto::eci::Completions::held_lines:
        return std::make_unique<HeldLines>(driver_, entries, first_index, allocate);
      default:
        return RingProvider::create_cq(entries, first_index);
    }
  }

  std::unique_ptr<verbs::SendRing> create_qp(const verbs::QpShape& shape) override {
    return config_.has_doorbell_lines ? std::make_unique<LineDoorbellRing>(driver_, shape)
                                      : RingProvider::create_qp(shape);
  }

 private:
  /// The room is zeroed, and has no location in host memory.
  software::DmaMemory allocate_lines(std::uint64_t size_B) {
    const sim::AddressRange room = config_.uses_fpga_memory() ? proto::eci::kFpgaMemory : proto::eci::kHeldEntries;
    const sim::BusAddress first{room.base + taken_B_};
    taken_B_ += sim::round_up<std::uint64_t>(size_B, proto::eci::kLine_B);
    sim::fail_if(taken_B_ > room.size_B, "the FPGA has no room for another CQ; make fewer or smaller ones");
    return {{}, first};
  }

  const Config& config_;
  std::uint64_t& taken_B_;
};

}  // namespace

void use_lines(software::NicInfo& nic, const Config& config) {
  nic.make_provider = [&config, taken_B = std::uint64_t{0}](software::Driver& driver) mutable {
    return std::make_unique<LineProvider>(driver, config, taken_B);
  };
}

}  // namespace nicsim::eci
