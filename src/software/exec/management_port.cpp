#include "software/exec/management_port.h"

namespace nicsim::exec {
namespace {

// Linux's depths. Receive slots come first in the buffer.
constexpr std::uint32_t kReceives = 512, kSends = 128;
constexpr std::uint32_t kSlot_B = proto::kGlobalRouteHeader_B + cm::kMessage_B;

}  // namespace

ManagementPort::ManagementPort(Kernel& kernel, unsigned nic, const std::function<void()>& on_completion)
    : kernel_(kernel),
      nic_(nic),
      buffer_(kernel.host.memory.allocate(std::uint64_t{kReceives + kSends} * kSlot_B)),
      region_(kernel.device(nic).register_memory(buffer_, verbs::Access::kLocalWrite)),
      cq_(kernel.device(nic).create_cq(kReceives + kSends)),
      qp_(kernel.device(nic).create_qp(
          {.send_cq = &cq_, .service = verbs::Service::ud, .send_depth = kSends, .receive_depth = kReceives})) {
  verbs::QpAttributes attributes = qp_.attributes();
  attributes.queue_key = cm::kQueueKey;
  qp_.connect(qp_.endpoint(), attributes);
  kernel.device(nic).driver().command(proto::nic_registers::SetManagementQp{qp_.number()});
  kernel.handlers[{nic, Kernel::Source::cq, static_cast<std::uint32_t>(cq_.number())}] =
      [on_completion](proto::EventKind /*kind*/) { on_completion(); };
  for (std::uint32_t slot = 0; slot < kReceives; ++slot) {
    post_receive(slot);
  }
}

void ManagementPort::post_receive(std::uint64_t slot) {
  qp_.post_receive({slot, {region_.segment(slot * kSlot_B, kSlot_B)}});
}

void ManagementPort::send(const cm::Message& message, const guest::Gid& destination) {
  const std::uint64_t offset_B = (kReceives + (sent_++ % kSends)) * kSlot_B;
  buffer_.write(offset_B, cm::encode(message));
  std::unique_lock lock(kernel_.commands);
  const proto::AddressHandle path = kernel_.path_to(nic_, destination);
  lock.unlock();
  qp_.post_send({.operation = verbs::Operation::send,
                 .segments = {region_.segment(offset_B, cm::kMessage_B)},
                 .datagram = {path, proto::kManagementQp, cm::kQueueKey}});
}

std::optional<ManagementPort::Arrival> ManagementPort::receive() {
  while (const std::optional completion = cq_.poll()) {
    if (completion->status != proto::Status::success) {
      throw sim::RunError("QP 1 has failed with " + std::string(describe(completion->status)));
    }
    if (!proto::is_receive(completion->operation)) {
      continue;
    }
    std::array<std::uint8_t, proto::kGlobalRouteHeader_B> header{};
    cm::Datagram datagram{};
    buffer_.read(completion->id * kSlot_B, header);
    buffer_.read((completion->id * kSlot_B) + header.size(), datagram);
    post_receive(completion->id);
    proto::IpAddress source{{}, kernel_.host.machine.port.uses_ipv6};
    std::ranges::copy(source.is_v6 ? std::span(header).subspan(8, 16) : std::span(header).subspan(32, 4),
                      source.bytes.begin());
    std::optional message = cm::decode(datagram);
    if (message && kernel_.reachable(nic_, cm::gid_of(source)) != nullptr) {
      return Arrival{std::move(*message), cm::gid_of(source)};
    }
  }
  cq_.request_notification();
  return std::nullopt;
}

}  // namespace nicsim::exec
