#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <string>

#include "software/os/buffer.h"

namespace nicsim::workloads {

/// The two buffers of a node that flows share, and the untimed check of what lands. Every source holds the same
/// pattern, and data goes to the same offset, so flows may overlap. Each message begins at the edge of a page.
class FlowMemory final : sim::StorageObserver {
 public:
  FlowMemory(const software::Buffer& its_source, const software::Buffer& its_destination, bool verifies)
      : source(its_source), destination(its_destination), verifies_(verifies) {}
  FlowMemory(const FlowMemory&) = delete;
  FlowMemory& operator=(const FlowMemory&) = delete;
  ~FlowMemory() override;

  const software::Buffer& source;
  const software::Buffer& destination;

  /// Call this just before posting a WRITE.
  void announce(FlowMemory& receiver, std::uint64_t offset_B, std::uint32_t size_B);
  /// These bytes of a WRITE have reached this node's NIC.
  void expect(std::uint64_t offset_B, std::uint32_t size_B);
  [[nodiscard]] std::uint64_t landed_B() const {
    destination.storage->settle();
    return landed_B_;
  }
  /// Throws a RunError unless all that is expected has landed, no more than was sent, and the right bytes.
  void check();

 private:
  void before_read(std::uint64_t /*offset_B*/, proto::Bytes /*bytes*/, std::uint32_t /*label*/) override {}
  void after_write(std::uint64_t offset_B, proto::ConstBytes bytes, sim::Time at) override;
  void compare(std::uint64_t offset_B, proto::ConstBytes bytes);

  bool verifies_;
  /// By the offset of a page: how much of it has been filled, and how much is awaited.
  boost::unordered_flat_map<std::uint64_t, std::uint32_t> filled_B_, awaited_B_;
  std::uint64_t sent_B_ = 0;
  std::uint64_t expected_B_ = 0;
  std::uint64_t landed_B_ = 0;
  std::string problem_;
};

}  // namespace nicsim::workloads
