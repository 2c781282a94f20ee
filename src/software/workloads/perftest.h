#pragma once

#include <array>
#include <memory>
#include <vector>

#include "report/results.h"
#include "software/workloads/side.h"

namespace nicsim::workloads {

/// The workloads that are named after perftest. node0 is the client and node1 the server.
class Perftest {
 public:
  explicit Perftest(Options options) : options_(std::move(options)) {}

  /// The program of either node.
  void run(software::Host& host);

  /// A row for each size that has finished and passed its data check.
  [[nodiscard]] const std::vector<report::Row>& rows() const { return rows_; }

 private:
  void run_size(Side& side, std::uint32_t size_B);

  Options options_;
  std::array<std::unique_ptr<Side>, 2> sides_;
  /// From each side's first post to its last completion.
  std::array<sim::Time, 2> elapsed_{};
  std::vector<report::Row> rows_;
};

}  // namespace nicsim::workloads
