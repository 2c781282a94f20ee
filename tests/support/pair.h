#pragma once

#include <array>
#include <functional>

#include "platforms/builder/platform.h"

namespace nicsim::test {

/// One end of a connection, with a buffer that holds a pattern of its own.
struct End {
  static constexpr std::uint32_t kBuffer_B = 64 * 1024;

  End(software::Host& its_host, verbs::QpInit init)
      : host(its_host),
        buffer(host.memory.allocate(kBuffer_B)),
        region(host.device.register_memory(buffer)),
        cq(host.device.create_cq(1024)),
        qp(host.device.create_qp((init.send_cq = &cq, init))) {
    buffer.write(0, pattern(host.node, 0, kBuffer_B));
  }

  static std::vector<std::uint8_t> pattern(unsigned node, std::size_t offset_B, std::size_t length_B) {
    std::vector<std::uint8_t> bytes(length_B);
    for (std::size_t i = 0; i < length_B; ++i) {
      bytes[i] = static_cast<std::uint8_t>((offset_B + i) % (node == 0 ? 251 : 241) + node + 1);
    }
    return bytes;
  }

  [[nodiscard]] std::vector<std::uint8_t> bytes(std::size_t offset_B, std::size_t length_B) const {
    std::vector<std::uint8_t> found(length_B);
    buffer.read(offset_B, found);
    return found;
  }

  /// From or to `offset_B`, at both ends.
  [[nodiscard]] verbs::SendRequest request(verbs::Operation operation, std::uint32_t length_B,
                                           std::uint64_t offset_B = 0) {
    return {.id = ++last_id,
            .operation = operation,
            .segments = {region.segment(offset_B, length_B)},
            .remote_address = peer->region.address + offset_B,
            .remote_key = peer->region.key};
  }

  verbs::Completion perform(const verbs::SendRequest& send) {
    qp.post_send(send);
    return cq.wait();
  }

  void post_receive(std::uint32_t length_B, std::uint64_t offset_B = 0) {
    qp.post_receive({++last_id, {region.segment(offset_B, length_B)}});
  }

  /// A further connection between the two hosts. Both ends must ask for it.
  verbs::QueuePair& connect_another(verbs::QpInit init) {
    init.send_cq = init.send_cq != nullptr ? init.send_cq : &cq;
    verbs::QueuePair& another = host.device.create_qp(init);
    offer = another.endpoint();
    host.synchronise();
    another.connect(peer->offer);
    host.synchronise();
    return another;
  }

  software::Host& host;
  const verbs::Buffer& buffer;
  verbs::MemoryRegion region;
  verbs::CompletionQueue& cq;
  verbs::QueuePair& qp;
  End* peer = nullptr;
  verbs::Endpoint offer;
  std::uint64_t last_id = 0;
};

/// Two connected ends. `client` runs on node0 and `server` on node1.
struct Pair {
  using Role = std::function<void(End&)>;

  std::vector<std::string> settings{};
  platforms::RunOptions options{};
  verbs::QpInit init{};
  std::function<void(verbs::QpAttributes&)> adjust = [](verbs::QpAttributes& /*attributes*/) {};
  std::string platform_name = "roce100";

  report::Results run(const Role& client, const Role& server = [](End& /*end*/) {}) const {
    const platforms::Design design(platform_name, settings);
    platforms::Platform platform(design, options);
    std::array<std::optional<End>, 2> ends;
    return platform.run([&](software::Host& host) {
      End& end = ends.at(host.node).emplace(host, init);
      verbs::QpAttributes attributes = end.qp.attributes();
      adjust(attributes);
      end.offer = {end.qp.endpoint().port, end.qp.number(), attributes.send_psn};
      host.synchronise();
      end.peer = &ends.at(1 - host.node).value();
      end.qp.connect(end.peer->offer, attributes);
      host.synchronise();
      (host.node == 0 ? client : server)(end);
    });
  }
};

}  // namespace nicsim::test
