#pragma once

#include <list>

#include "software/driver/driver.h"
#include "systems/centaur/formats/registers.h"

namespace nicsim::software {

/// Centaur's library. The FPGA polls from its construction until `close`.
class CentaurDriver {
 public:
  using StreamEnd = proto::centaur::StreamEnd;

  /// `slots` names each slot's operator.
  CentaurDriver(Driver& driver, std::vector<std::string> slots, sim::Time join_interval);

  const RegisterWindow registers;
  /// The shared space, whose offsets are the FPGA's addresses.
  Buffer space;

  /// Allocates whole pages of 4 KiB, zeroed.
  std::uint64_t allocate(std::uint64_t size_B);
  StreamEnd make_ring(std::uint32_t capacity_B) {
    return {allocate(std::uint64_t{sim::kPage_B} + capacity_B), capacity_B, StreamEnd::Kind::ring};
  }
  /// Makes a ring ready for another stream, once both its ends are done.
  void rewind(const StreamEnd& ring) const { space.clear(ring.address, sim::kPage_B); }

  /// Starts an FThread. The job names its status line, which `join` takes.
  void create(const std::string& its_operator, const proto::centaur::JobEntry& job);
  proto::centaur::StatusLine join(std::uint64_t status_address);

  // Software as a stage of a pipeline. Each moves a whole stream, at the pace of a core's copies.
  void feed(const StreamEnd& ring, proto::ConstBytes bytes);
  std::vector<std::uint8_t> collect(const StreamEnd& ring, std::uint64_t most_B);

  void close() const { registers.write(proto::centaur::kEnable, 0); }

 private:
  template <class Layout>
  [[nodiscard]] Layout load(sim::VirtualAddress address) const {
    return read_value<Layout>(*space.storage, space.locate(address.value));
  }
  template <class Layout>
  void store(sim::VirtualAddress address, const Layout& value);
  /// Throws a RunError if neither the FPGA nor a thread can move: polling would keep the run going for ever.
  void await(std::string_view what, const std::function<bool()>& is_ready);
  [[nodiscard]] bool is_stuck();
  /// Runs work that takes time and ends in a store, and counts its thread as busy meanwhile.
  void at_work(const std::function<void()>& work);

  Driver& driver_;
  Cpu& cpu_;
  std::vector<std::string> slots_;
  sim::Time join_interval_;
  std::uint64_t used_B_ = 0;
  std::array<std::uint64_t, proto::centaur::kMostSlots> created_{};  // by queue
  std::uint32_t unjoined_ = 0;
  /// What each thread that is in `await` waits for.
  std::list<const std::function<bool()>*> awaited_;
  /// Threads that are at work, or are asking the FPGA whether it is stuck.
  unsigned busy_threads_ = 0;
  /// Software has stored to the shared space since STUCK was last written.
  bool has_stored_ = false;
};

/// A slot for each stage of a pipeline, with as many of them in a row as can be. Empty if there are too few.
std::vector<std::uint32_t> place_pipeline(std::span<const std::string> slots, std::span<const std::string> stages);

}  // namespace nicsim::software
