#include "platforms/cli/processes.h"

#include <sched.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <iostream>
#include <map>

#include "platforms/cli/job.h"

namespace nicsim::cli {

unsigned available_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? static_cast<unsigned>(CPU_COUNT(&cores)) : 1;
}

pid_t fork_child(const std::function<int()>& body) {
  const pid_t parent = getpid();
  std::cout.flush();
  const pid_t child = fork();
  if (child < 0) {
    throw std::system_error(errno, std::generic_category(), "fork");
  }
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    _exit(getppid() == parent ? guarded(body) : kFailed);
  }
  return child;
}

void run_in_children(std::size_t count, unsigned jobs, const std::function<int(std::size_t)>& body,
                     const std::function<bool(std::size_t, int)>& on_end) {
  std::map<pid_t, std::size_t> running;
  for (std::size_t next = 0; next < count || !running.empty();) {
    if (next >= count || running.size() == jobs) {
      int status = 0;
      const pid_t child = wait(&status);
      if (child < 0 && errno != EINTR) {
        throw std::system_error(errno, std::generic_category(), "wait");
      }
      if (const auto ended = running.extract(child); ended && !on_end(ended.mapped(), status)) {
        next = count;
      }
      continue;
    }
    running[fork_child([&] { return body(next); })] = next;
    ++next;
  }
}

std::vector<report::Figures> simulate_all(const std::vector<Words>& runs, OnFailure on_failure,
                                          const std::vector<std::size_t>& rows) {
  const SharedArray<report::Figures> memory(runs.size());
  const std::span shared = memory.span();
  std::optional<std::pair<std::size_t, int>> failed;
  run_in_children(
      runs.size(), available_cores(),
      [&](std::size_t index) {
        if (on_failure == OnFailure::go_on) {
          std::cerr.setstate(std::ios::badbit);
        }
        const report::Results results = Job(runs[index]).run();
        explain_failure(results);
        const std::size_t row = rows.empty() ? 0 : rows[index];
        shared[index] = results.error.empty() ? report::Figures::of(results.rows.at(row)) : report::Figures{};
        return results.error.empty() ? kSucceeded : kFailed;
      },
      [&](std::size_t index, int status) {
        if (status != 0 && on_failure == OnFailure::stop && !failed) {
          failed = {index, status};
        }
        return !failed;
      });
  std::vector figures(shared.begin(), shared.end());
  if (failed) {
    const std::string message = "that was in: nicsim run " + shell_line(runs[failed->first]);
    if (WIFEXITED(failed->second) && WEXITSTATUS(failed->second) == kRefused) {
      throw sim::InputError(message);
    }
    throw sim::RunError(message);
  }
  return figures;
}

}  // namespace nicsim::cli
