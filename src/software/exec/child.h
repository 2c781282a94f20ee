#pragma once

#include <sys/uio.h>

#include <array>
#include <functional>

#include "sim/owned_fd.h"
#include "software/exec/command.h"

namespace nicsim::exec {

/// A command's real process, the process group that it leads, and their output. All end with this object.
class Child {
 public:
  using LineSink = std::function<void(std::string_view)>;

  /// Cuts what comes through a pipe into lines.
  class Output {
   public:
    explicit Output(LineSink sink) : sink_(std::move(sink)) {}

    /// Returns the end to write to.
    sim::OwnedFd open();
    [[nodiscard]] int fd() const { return pipe_.get(); }
    /// Passes on the whole lines that have come, and at the end also an unfinished one.
    void drain(bool is_end = false);

   private:
    LineSink sink_;
    sim::OwnedFd pipe_;
    std::string line_;
  };

  Child(const Command& command, const std::filesystem::path& library_folder, LineSink out, LineSink err);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child() { end(); }

  /// The socket on which processes ask to join.
  [[nodiscard]] int door() const { return door_.get(); }
  /// Becomes readable when the leader has ended.
  [[nodiscard]] int end_fd() const { return end_fd_.get(); }

  /// Kills what is left, and returns the leader's status as `wait` gives it.
  int end();

  std::array<Output, 2> outputs;

 private:
  pid_t pid_ = -1;
  int status_ = 0;
  sim::OwnedFd door_, end_fd_;
};

/// Returns a descriptor that becomes readable once the process has ended.
sim::OwnedFd watch_process(pid_t pid);
/// `process` comes from `watch_process`.
void kill_and_wait(const sim::OwnedFd& process);
/// Returns the length of a guest's message, as `recv` does. `enclosed` gets the descriptor that came with it.
ssize_t receive_message(int socket, iovec room, sim::OwnedFd& enclosed);

}  // namespace nicsim::exec
