#pragma once

#include "software/verbs/entry_ring.h"

// CQs whose entries come to the core as cache lines.

namespace nicsim::eci {

/// The ring lies in the FPGA's memory. The core polls its own copy of a line, which the NIC's write invalidates.
class PolledLines final : public verbs::EntryRing {
 public:
  PolledLines(software::Driver& driver, std::uint32_t entries, std::uint32_t first_index, const Allocate& allocate);

  bool has_entry() override;
  void await_entry(software::Cpu& cpu, std::string_view what) override;

 private:
  proto::QueueEntry read_entry() override;
};

/// The core misses on a line for each entry, and the FPGA holds that read back until it has the entry.
class HeldLines final : public verbs::EntryRing {
 public:
  HeldLines(software::Driver& driver, std::uint32_t entries, std::uint32_t first_index, const Allocate& allocate)
      : EntryRing(driver, entries, first_index, allocate) {}

  bool has_entry() override { return fetch(false); }
  void await_entry(software::Cpu& cpu, std::string_view what) override;

 private:
  proto::QueueEntry read_entry() override;
  [[nodiscard]] sim::BusAddress line(bool waits) const;
  bool fetch(bool waits);

  proto::QueueEntry entry_{};
  bool has_fetched_ = false;
};

}  // namespace nicsim::eci
