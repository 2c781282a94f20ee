#pragma once

#include <vector>

#include "report/output_file.h"
#include "report/trace_filter.h"
#include "sim/gauges.h"

namespace nicsim::report {

/// Writes the gauges as a value change dump, in picoseconds.
class VcdWriter {
 public:
  /// Every gauge must have been declared.
  VcdWriter(const std::filesystem::path& path, TraceFilter filter, sim::Gauges& gauges);

  void close(const Ending& ending) {
    move_to(filter_.from);
    file_.close(ending);
  }

 private:
  struct Signal {
    bool is_kept = false;
    bool is_flag = false;
    std::uint64_t level = 0;
  };

  void declare(const std::vector<sim::GaugeSpec>& specs);
  void move_to(sim::Time at);
  void write(std::size_t id);

  OutputFile file_;
  TraceFilter filter_;
  std::vector<Signal> signals_;
  std::int64_t written_ps_ = -1;
};

}  // namespace nicsim::report
