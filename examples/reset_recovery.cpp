// node1 resets its NIC in the middle of a WRITE. Nothing lands after that, and the NIC comes back.
//
//   reset_recovery roce100 --firmware shipped

#include <fmt/format.h>

#include <algorithm>

#include "platforms/scenario.h"

using namespace nicsim;  // NOLINT(google-build-using-namespace)

namespace {

constexpr std::uint32_t kMessage_B = 1 << 20;

std::array<std::pair<verbs::Endpoint, verbs::MemoryRegion>, 2> offers;

/// Connects a new QP. node0 then begins to WRITE its buffer over node1's.
verbs::CompletionQueue& begin_write(software::Host& host, const verbs::Buffer& buffer) {
  const verbs::MemoryRegion region = host.device.register_memory(buffer);
  verbs::CompletionQueue& cq = host.device.create_cq(1);
  verbs::QueuePair& qp = host.device.create_qp({.send_cq = &cq});
  offers.at(host.node) = {qp.endpoint(), region};
  host.synchronise();
  const auto& [peer, remote] = offers.at(1 - host.node);
  verbs::QpAttributes attributes = qp.attributes();
  attributes.timeout = 6;
  qp.connect(peer, attributes);
  host.synchronise();
  if (host.node == 0) {
    qp.post_send(
        {.segments = {region.segment(0, kMessage_B)}, .remote_address = remote.address, .remote_key = remote.key});
  }
  return cq;
}

void show(const software::Host& host, const verbs::Buffer& buffer, std::string_view when) {
  if (host.node == 1) {
    std::vector<std::uint8_t> bytes(kMessage_B);
    buffer.read(0, bytes);
    fmt::print("{:<24}{:>8} B have landed\n", when, std::ranges::count(bytes, 1));
  }
}

void run(software::Host& host) {
  const verbs::Buffer& buffer = host.memory.allocate(kMessage_B);
  buffer.write(0, std::vector<std::uint8_t>(kMessage_B, host.node == 0 ? 1 : 0));

  verbs::CompletionQueue& cq = begin_write(host, buffer);
  if (host.node == 0) {
    fmt::print("node0: {}\n", describe(cq.wait().status));
  } else {
    host.cpu.sleep(std::chrono::microseconds(40));
    show(host, buffer, "before the reset");
    host.device.reset();
    show(host, buffer, "after it");
  }
  host.synchronise();
  show(host, buffer, "after node0's retries");

  if (verbs::CompletionQueue& again = begin_write(host, buffer); host.node == 0) {
    again.wait_for_success();
  }
  host.synchronise();
  show(host, buffer, "after a new WRITE");
}

}  // namespace

int sc_main(int argc, char** argv) { return run_scenario(argc, argv, run); }
