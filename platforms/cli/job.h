#pragma once

#include <filesystem>
#include <memory>

#include "platforms/cli/lone_runs.h"
#include "platforms/cli/run_options.h"
#include "systems/card/workloads/plan.h"
#include "systems/suet/workloads/plan.h"
#include "workloads/mix.h"
#include "workloads/options.h"

namespace nicsim::platforms {
struct OffloadWorkload;
}

namespace nicsim::cli {

/// What the words after `nicsim run` ask for, read and checked, with nothing of SystemC built yet.
/// Making one throws an InputError.
class Job {
 public:
  /// Declares the options of `run`, for a command that passes them on.
  struct Declared {
    explicit Declared(Arguments& arguments);

    RunArguments run;
    workloads::Request request;
  };

  explicit Job(const Words& words);

  /// If so, it has printed the help, and nothing else may be called.
  [[nodiscard]] bool is_help() const { return !design_; }
  [[nodiscard]] const RunArguments& arguments() const { return declared_.run; }
  /// Whether what is printed on the consoles is part of its result.
  [[nodiscard]] bool shows_console() const { return is_bare() || workload_ == "kernel" || workload_ == "strom_kernel"; }
  /// Throws an InputError if the folder of --out cannot take all that this job writes.
  void claim_folder() const;
  /// Differs between two jobs whose results could differ.
  [[nodiscard]] std::string fingerprint() const;

  /// A person sees progress, and may interrupt.
  enum class Audience : std::uint8_t { program, person };
  /// A process can do this once.
  report::Results run(platforms::RunOptions options, Audience audience = Audience::program);
  report::Results run() { return run(arguments().options()); }

 private:
  [[nodiscard]] bool is_bare() const { return workload_ == "boot" || workload_ == "driver"; }
  std::map<std::string, std::string> add(const Words& operands, const workloads::Request& request,
                                         const std::filesystem::path& folder, const std::string& name, sim::Time start);
  std::map<std::string, std::string> add_flows(const Words& operands, const workloads::Request& request,
                                               const std::filesystem::path& folder, const std::string& name,
                                               sim::Time start);
  void add_alone(std::unique_ptr<workloads::Workload> workload);
  /// Puts --duration into the options of a workload that is not of the verbs, in the place of -n.
  void describe_duration();
  void keep_warnings(const workloads::Options& options, const std::string& name);
  void add_scenario(const Words& operands);
  void add_offload(const platforms::OffloadWorkload& workload, const Words& operands);
  void add_udp(const workloads::WorkloadInfo& workload);
  void add_for_card(const workloads::WorkloadInfo& workload);
  void add_bare(const Words& operands);
  void add_for_core(const workloads::WorkloadInfo& workload);
  void add_for_xpus(workloads::WorkloadInfo workload);
  report::Results run_on_xpus(platforms::Platform& platform) const;
  /// Refuses the workload options that are not among these.
  void require_only(Words options) const;

  Arguments arguments_;
  Declared declared_{arguments_};
  std::optional<platforms::Design> design_;
  std::string workload_;
  std::map<std::string, std::string> options_;
  /// Of the files that it has read, and of the scenario's options.
  std::string digests_;
  bool has_flows_ = false;
  std::vector<std::string> warnings_;
  workloads::Mix mix_;
  LoneRuns lone_runs_;
  std::optional<workloads::XpuPlan> xpu_plan_;
  std::optional<workloads::CardPlan> card_plan_;
  unsigned sides_ = 0, threads_ = 0;
  std::vector<unsigned> busy_test_engines_;
};

/// `nicsim run`. `adjust` may change how the platform is built.
int run_command(const Words& words, const std::function<void(platforms::RunOptions&)>& adjust);

}  // namespace nicsim::cli
