// A host program of one's own. node0 writes a record into node1's memory, counts it with a Fetch and Add,
// and reads it back.
//
//   build/release/bin/remote_counter roce100 --set link.delay=1us

#include <fmt/format.h>

#include <array>

#include "platforms/scenario.h"

using namespace nicsim;  // NOLINT(google-build-using-namespace)

namespace {

/// What each node tells the other before they start.
struct Card {
  verbs::Endpoint endpoint;
  verbs::MemoryRegion region;
};

void program(software::Host& host, std::array<Card, 2>& cards) {
  const verbs::Buffer& buffer = host.memory.allocate(4096);
  const verbs::MemoryRegion local = host.device.register_memory(buffer);
  verbs::CompletionQueue& cq = host.device.create_cq(16);
  verbs::QueuePair& qp = host.device.create_qp({.send_cq = &cq});

  cards.at(host.node) = {qp.endpoint(), local};
  host.synchronise();
  const Card& peer = cards.at(1 - host.node);
  qp.connect(peer.endpoint);
  host.synchronise();
  if (host.node == 1) {
    return;  // its NIC answers without it
  }

  const auto perform = [&](const char* name, verbs::Operation operation, proto::Segment here, std::uint64_t there) {
    const sim::Time start = host.cpu.now();
    qp.post_send({.operation = operation,
                  .segments = {here},
                  .remote_address = peer.region.address + there,
                  .remote_key = peer.region.key,
                  .compare_or_add = 1});
    cq.wait_for_success();
    fmt::print("{:<14}{:6.0f} ns\n", name, sim::to_ns(host.cpu.now() - start));
  };
  const std::array<std::uint8_t, 5> record = {'h', 'e', 'l', 'l', 'o'};
  buffer.write(0, record);
  perform("WRITE", verbs::Operation::write, local.segment(0, record.size()), 64);
  perform("Fetch and Add", verbs::Operation::fetch_add, local.segment(8, 8), 0);
  perform("READ", verbs::Operation::read, local.segment(16, record.size()), 64);

  std::array<std::uint8_t, record.size()> copy{};
  buffer.read(16, copy);
  if (copy != record) {
    throw sim::RunError("the record came back changed");
  }
}

}  // namespace

int sc_main(int argc, char** argv) {
  std::array<Card, 2> cards;
  return run_scenario(argc, argv, [&](software::Host& host) { program(host, cards); });
}
