#include "software/verbs/ring_provider.h"

#include <bit>

namespace nicsim::verbs {
namespace {

namespace reg = proto::nic_registers;

// Every QP may fail at once, and say so twice.
constexpr std::uint32_t kEventEntries = reg::kMostQps;

class RequestRing final : public ReceiveRing {
 public:
  RequestRing(software::Driver& driver, const ReceiveShape& shape)
      : driver_(driver),
        slots_(std::bit_ceil(shape.depth)),
        stride_B_(proto::receive_stride(shape.max_segments)),
        ring_(driver.allocate_dma(std::uint64_t{slots_} * stride_B_)),
        number_{driver.command(
            reg::CreateReceiveQueue{ring_.bus, slots_, stride_B_, shape.first_index, shape.is_shared ? 1U : 0U})},
        posted_(shape.first_index) {}

  [[nodiscard]] reg::ReceiveQueueNumber number() const override { return number_; }

  void post(const proto::ReceiveRequest& request) override {
    proto::SendDescriptor room{};
    const proto::Bytes descriptor = std::span(room).first(stride_B_);
    proto::encode_receive(request, descriptor);
    driver_.machine.store(ring_.location + (std::uint64_t{posted_ % slots_} * stride_B_), descriptor);
    driver_.engine.write(reg::kReceiveDoorbell, reg::doorbell(static_cast<std::uint32_t>(number_), ++posted_));
  }

  void set_limit(std::uint32_t limit) override { driver_.command(reg::SetReceiveLimit{number_, limit}); }

 private:
  software::Driver& driver_;
  std::uint32_t slots_;
  std::uint32_t stride_B_;
  software::DmaMemory ring_;
  reg::ReceiveQueueNumber number_;
  std::uint32_t posted_;
};

}  // namespace

BlockRing::BlockRing(software::Driver& driver, const QpShape& shape)
    : driver_(driver),
      blocks_(std::bit_ceil(shape.send_depth * std::max(proto::send_blocks(shape.max_segments, 0, true),
                                                        proto::send_blocks(0, shape.max_inline_B, false)))),
      ring_(driver.allocate_dma(std::uint64_t{blocks_} * proto::kSendBlock_B)),
      number_{driver.command(reg::CreateQp{driver.allocate_context(reg::kQpContext_B), ring_.bus, blocks_,
                                           shape.first_index, shape.receives.number(), shape.send_cq.number(),
                                           shape.receive_cq.number(), shape.domain, shape.service})},
      posted_(shape.first_index) {}

void BlockRing::write(const proto::SendRequest& request, std::uint32_t index, proto::ConstBytes inline_data) {
  proto::SendDescriptor descriptor{};
  const auto length_B = std::size_t{proto::encode_send(request, index, inline_data, descriptor)} * proto::kSendBlock_B;
  for (std::size_t done_B = 0; done_B < length_B; done_B += proto::kSendBlock_B) {
    driver_.machine.store(ring_.location + (std::uint64_t{posted_++ % blocks_} * proto::kSendBlock_B),
                          std::span(descriptor).subspan(done_B, proto::kSendBlock_B));
  }
  to_push_.clear();
  if (driver_.pushes(length_B)) {
    to_push_.assign(descriptor.begin(), descriptor.begin() + static_cast<std::ptrdiff_t>(length_B));
  }
}

void BlockRing::ring_doorbell(std::size_t requests) {
  if (const proto::ConstBytes request = to_push(requests); !request.empty()) {
    driver_.push(number_, request);
  } else {
    driver_.engine.write(reg::kSendDoorbell, doorbell(), true);
  }
}

proto::QpState BlockRing::query_state() { return static_cast<proto::QpState>(driver_.command(reg::QueryQp{number_})); }

RingProvider::RingProvider(software::Driver& driver)
    : driver_(driver),
      events_(driver, kEventEntries, 0),
      max_reads_(static_cast<std::uint8_t>(driver.engine.read(reg::kMaxReads))) {}

std::unique_ptr<ReceiveRing> RingProvider::create_receive_ring(const ReceiveShape& shape) {
  return std::make_unique<RequestRing>(driver_, shape);
}

proto::Key RingProvider::add_region(const software::Buffer& buffer, const proto::Region& region) {
  driver_.pages->add_region(buffer, region.access);
  // The low byte makes a neighbouring number an invalid key, as a NIC's variant bits do, and one from before a reset.
  const proto::Key key{++regions_ << 8U | static_cast<std::uint8_t>(0x5AU + driver_.epoch())};
  driver_.command(reg::AddRegion{driver_.allocate_context(reg::kRegionContext_B), key, region});
  return key;
}

void RingProvider::take_events(std::deque<proto::Event>& into) {
  while (events_.has_entry()) {
    into.push_back(proto::decode_event(events_.take_entry()));
  }
}

void RingProvider::moderate_interrupts(std::uint32_t count, std::chrono::nanoseconds time) {
  driver_.engine.write(reg::kModerationCount, count);
  driver_.engine.write(reg::kModerationTime, static_cast<std::uint64_t>(time.count()));
}

}  // namespace nicsim::verbs
