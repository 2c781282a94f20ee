#pragma once

#include <array>

#include "analysis/bottleneck.h"
#include "sim/simulation.h"

// What a latency is blamed on, and when the waits for timers take the blame from a stage or a resource.

namespace nicsim::analysis {

/// What would shorten each stage of a latency.
using StageRemedies = std::array<sim::Remedies, sim::kStageNames.size()>;
/// The remedies for the stages of the reference NIC.
StageRemedies remedies_of_nic_stages();
Bottleneck longest_stage(const report::Stages& stages, const StageRemedies& remedies = remedies_of_nic_stages());

/// Puts the stalls in the row. Where waiting for a timer is most of a latency, that becomes its bottleneck.
void note_stalls(report::Row& row, const sim::Stalls& stalls);
/// The same for a row without stages that has its stalls, if they took most of `elapsed`. RNR waits leave the row its
/// remedies, unless the workload has remedies `of_rnr_waits`.
void blame_long_waits(report::Row& row, sim::Time elapsed, bool ran_alone, const sim::Remedies& of_rnr_waits);

/// Whether any block has counted a loss, an error or a fault.
bool has_mishaps(const sim::Statistics& statistics);
/// For a run that has failed: what each block waits for, and the counters of mishaps, a line each.
std::vector<std::string> explain_failure(const sim::Simulation& simulation);

}  // namespace nicsim::analysis
