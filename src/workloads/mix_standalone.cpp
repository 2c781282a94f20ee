#include <algorithm>
#include <ranges>

#include "workloads/mix.h"

namespace nicsim::workloads {

void Mix::attach(sim::Simulation& simulation, std::span<sc_core::sc_module* const> nodes) {
  simulation_ = &simulation;
  calendar_ = &simulation.calendar;
  for (const Member& member : members_) {
    if (auto* standalone = dynamic_cast<Standalone*>(member.workload.get())) {
      standalone->attach(simulation, nodes);
    }
  }
}

void Mix::run_bare(software::BareHost& host) const { members_.front().standalone().run_bare(host); }

void Mix::start_without_hosts() {
  for (Member& member : members_) {
    member.threads_running = 1;
    member.active.begin = member.role.start;
    member.workload->end_row = [this, &member] { end_without_hosts(member); };
  }
}

void Mix::end_without_hosts(Member& member) {
  member.threads_running = 0;
  member.active.end = calendar_->now();
  if (!member.role.term.awaits_others()) {
    end_terms_if_due(calendar_->now());
  }
  if (has_finished()) {
    simulation_->gauges.set_measuring(false);
    for (const Member& ended : members_) {
      ended.standalone().rows.back().overlap = overlap_of(ended);
    }
  }
}

bool Mix::has_finished() const {
  return std::ranges::all_of(members_, [](const Member& member) { return member.threads_running == 0; });
}

sim::Time Mix::moved_at() const {
  return std::ranges::max(members_ |
                          std::views::transform([](const Member& member) { return member.standalone().moved_at; }));
}

void Mix::collect_rows() {
  for (const Member& member : members_) {
    for (const report::Row& row : member.standalone().rows) {
      rows_.emplace_back(row).name = member.name_of_row(row.name);
      member.workload->levers.apply_to(rows_.back().bottleneck.remedies);
    }
  }
}

}  // namespace nicsim::workloads
