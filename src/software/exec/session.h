#pragma once

#include <deque>

#include "software/exec/connection_manager.h"
#include "software/exec/process.h"
#include "software/exec/sockets.h"

namespace nicsim::exec {

struct Options {
  struct Kill {
    unsigned node = 0;
    Time at{};
  };

  std::vector<Command> commands;
  /// Where all registered memory goes, if not to the host.
  std::optional<unsigned> gpu;
  std::optional<unsigned> debugged_node;
  std::vector<Kill> kills;
  /// How long the programs may hang, in real time.
  Time hang_limit = std::chrono::seconds(30);
  std::string record_path;
  /// The results take standard output, so the programs' output goes to standard error.
  bool prints_to_error = false;
  bool keeps_output = false;
};

/// Runs real programs on the nodes of a platform. Nothing of them outlives it.
class Session {
 public:
  /// Throws an InputError if this machine can run no guest, or the record cannot be written.
  Session(Options its_options, unsigned nodes);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  /// This is the program that every node runs.
  void run(software::Host& host);
  /// Ends what still runs, and adds the programs' part to the results.
  void finish(report::Results& results);

  enum class Outcome : std::uint8_t { readable, ended, timeout };
  /// Waits in real time for `fd` or `end_fd`, and passes the child's output on meanwhile. Throws a RunError after
  /// Ctrl-C.
  Outcome await(Child& child, int fd, int end_fd, std::optional<std::chrono::microseconds> timeout = {});

  [[nodiscard]] unsigned nodes() const { return static_cast<unsigned>(nodes_.size()); }
  Kernel& kernel_of(unsigned node) { return nodes_.at(node).kernel.value(); }
  ConnectionManager& manager_of(unsigned node) { return nodes_.at(node).manager.value(); }
  void wake_threads() { std::ranges::for_each(processes_, &Process::wake_threads); }

  const Options options;
  Network network;
  Bursts::Shared bursts;
  std::optional<Recorder> recorder;
  std::uint32_t handles = 0;
  /// The real time for which all calls have been sleeps and looks in vain.
  Time fruitless_time{};
  std::chrono::steady_clock::time_point last_call_at = std::chrono::steady_clock::now();

 private:
  struct Node {
    std::optional<Kernel> kernel;
    std::optional<ConnectionManager> manager;
  };

  struct Program {
    std::optional<Child> child;
    std::optional<int> status;
    Time ended_at = sim::kNever;
    bool has_joined = false;
  };

  void run_program(std::size_t index);
  /// Serves the next process that joins. Returns false if none can join any more.
  bool admit(Child& child, unsigned node);
  void kill_at(const Options::Kill& kill, std::size_t index);

  std::filesystem::path library_folder_ = guest_library_folder();
  Directory directory_;
  std::deque<Node> nodes_;
  std::deque<Program> programs_;  // one for each command
  std::deque<Process> processes_;
  std::vector<bool> has_killed_;
  std::vector<std::string> output_;
  sim::OwnedFd interrupted_;
};

}  // namespace nicsim::exec
