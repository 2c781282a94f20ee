#include "software/workloads/workload.h"

#include <algorithm>

namespace nicsim::workloads {

void Mix::add(std::unique_ptr<Workload> workload, std::string name, sim::Time start) {
  members_.push_back({std::move(workload), std::move(name), start});
}

std::vector<Workload::Unfinished> Mix::unfinished() const {
  std::vector<Workload::Unfinished> all;
  for (const Member& member : members_) {
    if (std::optional own = member.workload->unfinished()) {
      own->row.name = member.name_of_row("(incomplete)");
      all.push_back(std::move(*own));
    }
  }
  return all;
}

void Mix::run_round(software::Host& host, const Workload::Round& round) {
  const auto for_each_member = [&](const auto& visit) {
    for (Member& member : members_) {
      if (member.workload->is_on(host.node) && (!round.is_warm_up || member.workload->warms_up())) {
        visit(member);
      }
    }
  };
  Workload::Threads threads;
  for_each_member([&](Member& member) {
    Workload::Threads own;
    member.workload->begin(host, round, own);
    for (software::Cpu::Thread& thread : own) {
      threads.emplace_back([&host, delay = round.is_warm_up ? sim::Time{} : member.start, thread = std::move(thread)] {
        host.cpu.sleep(delay);
        thread();
      });
    }
  });
  ++nodes_running_;
  host.synchronise();
  sim::Gauges& gauges = host.machine.scope.simulation().gauges;
  gauges.set_measuring(!round.is_warm_up);
  if (threads.size() == 1) {
    threads.front()();
  } else {
    host.cpu.run_threads(threads);
  }
  if (--nodes_running_ == 0) {
    gauges.set_measuring(false);
  }
  host.synchronise();
  for_each_member([&](Member& member) { member.workload->flush(host); });
  host.synchronise();
  for_each_member([&](Member& member) { member.workload->check(host); });
  host.synchronise();
}

void Mix::run(software::Host& host) {
  for (Member& member : members_) {
    if (member.workload->is_on(host.node)) {
      member.workload->set_up(host);
    }
  }
  host.synchronise();
  for (Member& member : members_) {
    if (member.workload->is_on(host.node)) {
      member.workload->connect(host);
    }
  }
  sim::Simulation& simulation = host.machine.scope.simulation();
  // The hardware is at rest while the nodes meet.
  const auto between_meetings = [&](void (sim::Statistics::*step)()) {
    host.synchronise();
    if (host.node == 0) {
      simulation.settle();
      (simulation.statistics.*step)();
    }
    host.synchronise();
  };
  const bool is_alone = members_.size() == 1;
  for (std::size_t size = 0; size < members_.front().workload->sizes(); ++size) {
    if (std::ranges::any_of(members_, [](const Member& member) { return member.workload->warms_up(); })) {
      between_meetings(&sim::Statistics::begin_leaving_out);
      run_round(host, {size, true, is_alone});
      between_meetings(&sim::Statistics::end_leaving_out);
    }
    run_round(host, {size, false, is_alone});
    for (std::size_t i = 0; host.node == 0 && i < members_.size(); ++i) {
      const std::size_t first = rows_.size();
      members_[i].workload->report(host, rows_);
      for (report::Row& row : std::span(rows_).subspan(first)) {
        row.name = members_[i].name_of_row(row.name);
      }
    }
  }
}

}  // namespace nicsim::workloads
