#include "platforms/cli/sweep_folder.h"

#include <fmt/format.h>
#include <sys/wait.h>

#include <boost/json.hpp>
#include <csignal>

#include "platforms/cli/job.h"
#include "platforms/cli/processes.h"
#include "report/json.h"
#include "report/output_file.h"
#include "report/study.h"
#include "sim/input_file.h"

namespace nicsim::cli {
namespace {

namespace fs = std::filesystem;
namespace json = boost::json;

constexpr int kSweepFormat = 1;

}  // namespace

SweepFolder::SweepFolder(fs::path path, const Words& keys, std::vector<Run> runs)
    : path_(std::move(path)), runs_(std::move(runs)) {
  json::array listed;
  std::string identity = fmt::format("sweep {}", fmt::join(keys, " "));
  for (const Run& run : runs_) {
    listed.emplace_back(json::object{{"values", json::value_from(run.values)},
                                     {"words", json::value_from(run.words)},
                                     {"fingerprint", run.fingerprint}});
    identity += run.fingerprint;
  }
  claim_folder(path_, digest(identity));
  fs::create_directories(path_ / "points");
  report::write_whole_file(path_ / "sweep.json", report::pretty(json::object{{"format", kSweepFormat},
                                                                             {"varied", json::value_from(keys)},
                                                                             {"runs", std::move(listed)}}));
}

SweepFolder::SweepFolder(fs::path path) : path_(std::move(path)) {
  const json::value sweep = json::parse(sim::read_input(path_ / "sweep.json", "a sweep", 1024));
  for (const json::value& run : sweep.at("runs").as_array()) {
    runs_.push_back({json::value_to<Words>(run.at("values")), json::value_to<Words>(run.at("words")),
                     json::value_to<std::string>(run.at("fingerprint"))});
  }
}

std::vector<std::size_t> SweepFolder::missing() const {
  std::vector<std::size_t> found;
  for (std::size_t run = 0; run < runs_.size(); ++run) {
    if (!fs::exists(result_of(run))) {
      found.push_back(run);
    }
  }
  return found;
}

std::string SweepFolder::fingerprint_of(const Words& words, std::string& refusal) try {
  refusal.clear();
  return Job(words).fingerprint();
} catch (const sim::InputError& error) {
  refusal = error.what();
  return digest(build_digest() + refusal);
}

int SweepFolder::execute_one(std::size_t index) const {
  const Run& run = runs_[index];
  std::string refusal;
  if (fingerprint_of(run.words, refusal) != run.fingerprint) {
    throw sim::RunError(
        fmt::format("run {} was left out: nicsim or an input file has changed since the sweep began", index));
  }
  std::string record;
  try {
    Job job(run.words);
    platforms::RunOptions options = job.arguments().options();
    options.watches_levels = true;
    options.print = nullptr;
    for (std::string* file : {&options.pcap_path, &options.trace_path, &options.vcd_path, &options.register_log_path}) {
      *file = file->empty()
                  ? ""
                  : (path_ / "points" / fmt::format("{}-{}", index, fs::path(*file).filename().string())).string();
    }
    record = report::to_json(job.run(options), true);
  } catch (const std::exception& error) {
    record = report::failure_json(error.what());
  }
  report::write_whole_file(result_of(index), record);
  return kSucceeded;
}

void SweepFolder::execute(const std::vector<std::size_t>& chosen, unsigned jobs,
                          const std::function<void()>& on_end) const {
  run_in_children(
      chosen.size(), jobs, [&](std::size_t i) { return execute_one(chosen[i]); },
      [&](std::size_t i, int status) {
        if (WIFSIGNALED(status) &&
            std::ranges::count(std::array{SIGSEGV, SIGABRT, SIGBUS, SIGFPE, SIGILL}, WTERMSIG(status)) > 0) {
          report::write_whole_file(result_of(chosen[i]),
                                   report::failure_json(fmt::format("it crashed with signal {}", WTERMSIG(status))));
        }
        on_end();
        return true;
      });
}

}  // namespace nicsim::cli
