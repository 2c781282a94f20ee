#include "software/verbs/line_doorbell.h"

#include <bit>

#include "proto/device/descriptors.h"
#include "proto/device/nic_registers.h"
#include "systems/eci/formats/home_map.h"

namespace nicsim::verbs {

namespace reg = proto::nic_registers;
using software::LineAccess;

LineDoorbell::LineDoorbell(software::Cpu& cpu, proto::QpNumber qp)
    : cpu_(cpu),
      qp_(qp),
      next_line_{proto::eci::kDoorbellLines.base +
                 (std::uint64_t{number(qp) - reg::kFirstQp} * 2 * proto::eci::kLine_B)} {
  drain();
}

void LineDoorbell::ring(std::uint32_t blocks_posted) {
  std::array<std::uint8_t, sizeof(std::uint64_t)> value{};
  proto::store(reg::doorbell(number(qp_), blocks_posted), value);
  write(reg::kSendDoorbell.offset, value);
}

void LineDoorbell::push(proto::ConstBytes request) {
  for (; !request.empty(); request = request.subspan(proto::kSendBlock_B)) {
    write(reg::kPushRange.base + (std::uint64_t{number(qp_) - reg::kFirstQp} * proto::kSendBlock_B),
          request.first(proto::kSendBlock_B));
  }
}

// It stores an empty line, which takes the grant that follows the last doorbell.
void LineDoorbell::drain() {
  std::array<std::uint8_t, proto::eci::kLine_B> empty{};
  cpu_.access_line(LineAccess::store, next_line_, empty);
}

void LineDoorbell::write(std::uint64_t engine_offset_B, proto::ConstBytes bytes) {
  proto::eci::DoorbellLine line{static_cast<std::uint32_t>(reg::kEngineRange.base + engine_offset_B),
                                static_cast<std::uint32_t>(bytes.size())};
  std::ranges::copy(bytes, line.bytes.begin());
  auto filled = std::bit_cast<std::array<std::uint8_t, proto::eci::kLine_B>>(line);
  cpu_.access_line(LineAccess::store, next_line_, filled);
  next_line_ = {proto::eci::twin_of(next_line_.value)};
  cpu_.access_line(LineAccess::prefetch, next_line_, {});
}

}  // namespace nicsim::verbs
