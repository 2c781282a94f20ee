#include <fmt/format.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <iostream>
#include <set>
#include <thread>

#include "platforms/cli/commands.h"
#include "platforms/cli/sweep_folder.h"
#include "report/output_file.h"
#include "sim/error.h"

namespace nicsim::cli {
namespace {

namespace fs = std::filesystem;

/// Slurm's default limit on an array. With more runs, a task does several.
constexpr std::size_t kMostTasks = 1000;

volatile std::sig_atomic_t interrupted = 0;

/// Its standard output, if it succeeds. Its standard error is ours.
std::optional<std::string> output_of(const Words& command) {
  FILE* pipe = popen(shell_line(command).c_str(), "r");
  std::string output;
  std::array<char, 4096> chunk{};
  while (const std::size_t size = pipe != nullptr ? std::fread(chunk.data(), 1, chunk.size(), pipe) : 0) {
    output.append(chunk.data(), size);
  }
  return pipe != nullptr && pclose(pipe) == 0 ? std::optional(output) : std::nullopt;
}

}  // namespace

void SweepFolder::execute_on_slurm(const Words& sbatch_options, const std::function<void()>& on_poll) const {
  const fs::path path = fs::absolute(path_);
  const std::string tasks = std::to_string(std::min(runs().size(), kMostTasks));
  fs::create_directories(path / "slurm");
  report::write_whole_file(path / "slurm/task.sh",
                           "#!/bin/sh\ncd \"$1\" && exec \"$2\" sweep-task \"$3\" \"$SLURM_ARRAY_TASK_ID\" \"$4\"\n");
  std::set<std::size_t> needed;
  for (const std::size_t run : missing()) {
    needed.insert(run % kMostTasks);
  }
  Words submit = {"sbatch",
                  "--parsable",
                  "--job-name=nicsim",
                  fmt::format("--array={}", fmt::join(needed, ",")),
                  "--chdir=" + (path / "slurm").string(),
                  "--output=%a.log"};
  submit.insert(submit.end(), sbatch_options.begin(), sbatch_options.end());
  submit.insert(submit.end(),
                {path / "slurm/task.sh", fs::current_path(), fs::read_symlink("/proc/self/exe"), path, tasks});
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    std::signal(signal, [](int /*signal*/) { interrupted = 1; });
  }
  const std::optional answer = output_of(submit);
  if (!answer) {
    throw sim::RunError(
        "sbatch did not take the job; check that Slurm is installed and running, and any --slurm option");
  }
  const std::string job = answer->substr(0, answer->find_first_of(";\n"));
  std::cerr << fmt::format("nicsim: submitted Slurm job {}\n", job);
  // A controller may be busy for a while, and forgets a job some time after it has ended.
  constexpr unsigned kMostFailedPolls = 30;
  for (unsigned polls = 0, failed = 0; !missing().empty() && failed < kMostFailedPolls; ++polls) {
    if (interrupted != 0) {
      output_of({"scancel", job});
      return;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(500));
    on_poll();
    if (polls % 10 == 9) {
      const std::optional queued = output_of({"squeue", "--noheader", "--format=%i", "--jobs=" + job});
      failed = !queued ? failed + 1 : queued->empty() ? kMostFailedPolls : 0;
    }
  }
}

int sweep_task_command(const Words& words) {
  Arguments arguments("usage: nicsim sweep-task DIR TASK TASKS\n\nDoes one Slurm task's share of a sweep.",
                      {"DIR", "TASK", "TASKS"});
  const Words operands = arguments.parse(words);
  const SweepFolder folder(operands.at(0));
  const std::uint64_t task = sim::parse_quantity(operands.at(1), sim::Dimension::count);
  const std::uint64_t tasks = sim::parse_quantity(operands.at(2), sim::Dimension::count, "1..1000");
  std::vector<std::size_t> own = folder.missing();
  std::erase_if(own, [&](std::size_t run) { return run % tasks != task; });
  folder.execute(own, 1, [] {});
  return kSucceeded;
}

}  // namespace nicsim::cli
