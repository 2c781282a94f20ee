#pragma once

#include <vector>

#include "report/output_file.h"
#include "report/trace_filter.h"
#include "sim/spans.h"

namespace nicsim::report {

/// Writes spans in the JSON trace format that Perfetto opens: a process for each block, and flow arrows
/// between the spans of one work request.
class PerfettoWriter {
 public:
  PerfettoWriter(const std::filesystem::path& path, TraceFilter filter, sim::Spans& spans);

  void close(const Ending& ending);
  [[nodiscard]] bool is_empty() const { return is_empty_; }

 private:
  struct Block {
    bool is_kept = false;
    /// Spans on one track may not overlap, so a block has as many as it needs. This is when each is free.
    std::vector<sim::Time> tracks{};
  };

  void write(const sim::Span& span);

  OutputFile file_;
  TraceFilter filter_;
  sim::Spans& spans_;
  std::vector<Block> blocks_;
  bool is_empty_ = true;
};

}  // namespace nicsim::report
