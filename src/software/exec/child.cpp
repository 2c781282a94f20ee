#include "software/exec/child.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>
#include <map>
#include <span>

#include "sim/error.h"
#include "software/guest/calls.h"
#include "software/guest/passing.h"

namespace nicsim::exec {
namespace {

void check_call(bool has_succeeded, const char* what) {
  if (!has_succeeded) {
    throw sim::RunError(fmt::format("{} failed: {}", what, std::generic_category().message(errno)));
  }
}

std::vector<std::string> environment_of(const Command& command, const std::filesystem::path& library_folder) {
  std::vector<std::string> settings;
  for (char** setting = environ; *setting != nullptr; ++setting) {
    settings.emplace_back(*setting);
  }
  settings.insert(settings.end(), command.environment.begin(), command.environment.end());
  std::map<std::string, std::string> values;
  for (const std::string& setting : settings) {
    values[setting.substr(0, setting.find('='))] = setting.substr(setting.find('=') + 1);
  }
  // LD_PRELOAD cannot hold a path with a space. The user's own libraries go first, as a sanitizer's must.
  for (const auto& [name, value] :
       {std::pair<const char*, std::string>{"LD_PRELOAD", guest::kLibrary}, {"LD_LIBRARY_PATH", library_folder}}) {
    values[name] += (values[name].empty() ? "" : ":") + value;
  }
  // Always as long, because the environment moves the stack.
  values[guest::kLeaderVariable] = fmt::format("{:010}", getpid());
  settings.clear();
  for (const auto& [name, value] : values) {
    settings.push_back(fmt::format("{}={}", name, value));
  }
  return settings;
}

std::vector<char*> pointers_to(std::vector<std::string>& words) {
  std::vector<char*> pointers;
  std::ranges::transform(words, std::back_inserter(pointers), [](std::string& word) { return word.data(); });
  pointers.push_back(nullptr);
  return pointers;
}

[[noreturn]] void become(Command command, const std::filesystem::path& library_folder, const std::array<int, 3>& fds) {
  setpgid(0, 0);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  personality(ADDR_NO_RANDOMIZE);
  dup2(fds[0], STDOUT_FILENO);
  dup2(fds[1], STDERR_FILENO);
  dup2(open("/dev/null", O_RDONLY), STDIN_FILENO);
  close_range(STDERR_FILENO + 1, ~0U, CLOSE_RANGE_CLOEXEC);
  dup2(fds[2], guest::kDoor);
  fcntl(guest::kDoor, F_SETFD, 0);
  std::vector environment = environment_of(command, library_folder);
  execvpe(command.file.c_str(), pointers_to(command.words).data(), pointers_to(environment).data());
  perror(command.file.c_str());
  _exit(127);
}

}  // namespace

sim::OwnedFd Child::Output::open() {
  std::array<int, 2> ends{};
  check_call(pipe2(ends.data(), O_CLOEXEC) == 0, "making a pipe");
  pipe_ = sim::OwnedFd(ends[0]);
  fcntl(pipe_.get(), F_SETFL, O_NONBLOCK);
  return sim::OwnedFd(ends[1]);
}

void Child::Output::drain(bool is_end) {
  constexpr std::size_t kLongestLine_B = 1 << 20;
  // What a pipe holds. A writer outside the simulation could keep a loop here going for ever.
  std::vector<char> bytes(65536);
  const ssize_t read_B = read(pipe_.get(), bytes.data(), bytes.size());
  if (read_B == 0) {
    pipe_ = sim::OwnedFd();
  }
  for (const char byte : std::span(bytes).first(static_cast<std::size_t>(std::max<ssize_t>(read_B, 0)))) {
    if (byte != '\n') {
      line_ += byte;
    }
    if (byte == '\n' || line_.size() == kLongestLine_B) {
      sink_(std::exchange(line_, {}));
    }
  }
  if (is_end && !line_.empty()) {
    sink_(std::exchange(line_, {}));
  }
}

Child::Child(const Command& command, const std::filesystem::path& library_folder, LineSink out, LineSink err)
    : outputs{Output(std::move(out)), Output(std::move(err))} {
  std::array<int, 2> ends{};
  check_call(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) == 0, "making a socket");
  door_ = sim::OwnedFd(ends[0]);
  const std::array theirs = {outputs[0].open(), outputs[1].open(), sim::OwnedFd(ends[1])};
  // Orphans stay descendants, whose memory may be read and who can be waited for.
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  pid_ = fork();
  if (pid_ == 0) {
    become(command, library_folder, {theirs[0].get(), theirs[1].get(), theirs[2].get()});
  }
  check_call(pid_ > 0, "starting a process");
  setpgid(pid_, pid_);
  end_fd_ = watch_process(pid_);
}

int Child::end() {
  if (pid_ > 0) {
    kill(-pid_, SIGKILL);
    kill(pid_, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(pid_, &status_, 0));
    while (TEMP_FAILURE_RETRY(waitpid(-pid_, nullptr, __WALL)) > 0) {
    }
    pid_ = -1;
    for (Output& output : outputs) {
      output.drain(true);
    }
  }
  return status_;
}

sim::OwnedFd watch_process(pid_t pid) {
  sim::OwnedFd fd(static_cast<int>(syscall(SYS_pidfd_open, pid, 0)));
  check_call(fd.get() >= 0, "watching a process, which needs Linux 5.11,");
  return fd;
}

void kill_and_wait(const sim::OwnedFd& process) {
  syscall(SYS_pidfd_send_signal, process.get(), SIGKILL, nullptr, 0);
  pollfd end{process.get(), POLLIN, 0};
  TEMP_FAILURE_RETRY(poll(&end, 1, -1));
}

ssize_t receive_message(int socket, iovec room, sim::OwnedFd& enclosed) {
  guest::Envelope envelope({&room, 1});
  envelope.make_room_for_descriptor();
  const ssize_t length_B = TEMP_FAILURE_RETRY(recvmsg(socket, &envelope.message, MSG_CMSG_CLOEXEC));
  enclosed = sim::OwnedFd(length_B > 0 ? envelope.descriptor() : -1);
  return length_B;
}

}  // namespace nicsim::exec
