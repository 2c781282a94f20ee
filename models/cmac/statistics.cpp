#include "models/cmac/statistics.h"

#include <algorithm>

#include "proto/wire/ethernet.h"

namespace nicsim::cmac {
namespace {

using namespace proto::cmac_registers;  // NOLINT(google-build-using-namespace)

std::string name_of(FrameStatistics::Direction direction, std::string_view counter) {
  return (direction == FrameStatistics::Direction::tx ? "tx_" : "rx_") + std::string(counter);
}

bool transmitter_has(unsigned offset) {
  return offset <= kSmall || offset == kBadFcs || (offset >= kUnicast && offset <= kPriorityPause);
}

}  // namespace

void TickedCounter::attach(sim::RegisterFile& registers, std::string_view name, std::uint32_t offset) {
  registers.add_read_only({name, offset, "The low 32 bits"}, [this] { return shown_; });
  registers.add_read_only({name, offset + 4, "The high 16 bits"}, [this] { return shown_ >> 32U; });
}

FrameStatistics::FrameStatistics(const sim::Scope& scope, sim::RegisterFile& registers, Direction direction)
    : frames_(scope.counter(name_of(direction, "frames"), "frames", "Frames of every kind")),
      bytes_(scope.counter(name_of(direction, "bytes"), "B", "Bytes of those frames, with padding and FCS")),
      pause_frames_(scope.counter(name_of(direction, "pause_frames"), "frames", "Pause and PFC frames")) {
  for (unsigned offset = 0; offset <= kRxTruncated; offset += kStride) {
    if (direction == Direction::rx) {
      counters_.at(offset / kStride).attach(registers, "STAT_RX", kRxCounters + offset);
    } else if (transmitter_has(offset)) {
      counters_.at(offset / kStride).attach(registers, "STAT_TX", kTxCounters + offset);
    }
  }
}

void FrameStatistics::count(proto::ConstBytes frame, bool is_good) {
  const std::uint64_t length_B = frame.size() + proto::kFcs_B;
  ++frames_;
  bytes_ += length_B;
  count(kPackets);
  count(kBytes, length_B);
  static_assert(kFirstSizeBin + (kSizeBins_B.size() * kStride) == kLarge, "large frames come after the last bin");
  const auto bin = static_cast<unsigned>(std::ranges::lower_bound(kSizeBins_B, length_B) - kSizeBins_B.begin());
  count(length_B < kSizeBins_B.front() ? kSmall : static_cast<FrameCounter>(kFirstSizeBin + (bin * kStride)));
  if (!is_good) {
    return;
  }
  count(kGoodPackets);
  count(kGoodBytes, length_B);
  if ((frame[0] & 1U) == 0) {
    count(kUnicast);
  } else {
    count(proto::destination_of(frame) == proto::kBroadcastAddress ? kBroadcast : kMulticast);
  }
  if (proto::ether_type(frame) == proto::kEtherTypeVlan) {
    count(kVlan);
  }
}

}  // namespace nicsim::cmac
