#include "software/exec/session.h"

#include <fmt/format.h>
#include <sys/eventfd.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <cstring>
#include <iostream>

namespace nicsim::exec {
namespace {

constexpr std::array kEndingSignals = {SIGINT, SIGTERM, SIGHUP};
constexpr unsigned kSecondsToEnd = 3;
int interrupted_fd = -1;

std::string describe_end(int status) {
  return WIFSIGNALED(status)
             ? fmt::format("was killed by SIG{}",
                           sigabbrev_np(WTERMSIG(status)) != nullptr ? sigabbrev_np(WTERMSIG(status)) : "RT")
             : fmt::format("exited with status {}", WEXITSTATUS(status));
}

}  // namespace

Session::Session(Options its_options, unsigned nodes)
    : options(std::move(its_options)),
      nodes_(nodes),
      programs_(options.commands.size()),
      has_killed_(options.kills.size()),
      interrupted_(eventfd(0, EFD_CLOEXEC)) {
  if (!options.record_path.empty()) {
    recorder.emplace(options.record_path);
  }
  // Ticks are due within microseconds.
  prctl(PR_SET_TIMERSLACK, 1000);
  interrupted_fd = interrupted_.get();
  // If no guest is about to run, the alarm ends this process, and the guests follow by themselves.
  struct sigaction action{};
  action.sa_handler = [](int /*signal*/) {
    eventfd_write(interrupted_fd, 1);
    alarm(kSecondsToEnd);
  };
  action.sa_flags = SA_RESTART;
  for (const int signal : kEndingSignals) {
    sigaction(signal, &action, nullptr);
  }
}

Session::~Session() {
  const struct sigaction usual{};
  for (const int signal : kEndingSignals) {
    sigaction(signal, &usual, nullptr);
  }
}

void Session::run(software::Host& host) {
  Node& node = nodes_.at(host.node);
  node.manager.emplace(node.kernel.emplace(host, directory_), handles);
  host.synchronise();
  std::vector<software::Cpu::Thread> threads;
  for (std::size_t index = 0; index < options.commands.size(); ++index) {
    if (options.commands[index].node == host.node) {
      threads.emplace_back([this, index] { run_program(index); });
    }
  }
  for (std::size_t index = 0; index < options.kills.size(); ++index) {
    if (options.kills[index].node == host.node) {
      host.cpu.start_daemon([this, index] { kill_at(options.kills[index], index); });
    }
  }
  if (threads.size() == 1) {
    threads.front()();
  } else {
    host.cpu.run_threads(threads);
  }
}

void Session::run_program(std::size_t index) {
  const Command& command = options.commands[index];
  // A picosecond apart, so that they begin in the order given.
  kernel_of(command.node).host.cpu.sleep(std::chrono::duration<std::int64_t, std::pico>(index + 1));
  const auto print = [this, node = command.node](std::string_view line) {
    const std::string labelled = fmt::format("node{}: {}", node, line);
    (options.prints_to_error ? std::cerr : std::cout) << labelled << '\n' << std::flush;
    if (options.keeps_output) {
      output_.push_back(labelled);
    }
  };
  Program& program = programs_[index];
  Child& child = program.child.emplace(command, library_folder_, print, [node = command.node](std::string_view line) {
    std::cerr << fmt::format("node{}: {}\n", node, line);
  });
  for (int door = child.door(); await(child, door, child.end_fd()) == Outcome::readable;) {
    const bool has_admitted = admit(child, command.node);
    program.has_joined = program.has_joined || has_admitted;
    door = has_admitted ? door : -1;
  }
  program.status = child.end();
  program.ended_at = kernel_of(command.node).now();
}

bool Session::admit(Child& child, unsigned node) {
  guest::Hello hello;
  sim::OwnedFd socket;
  if (receive_message(child.door(), {&hello, sizeof hello}, socket) != sizeof hello || socket.get() < 0) {
    return false;
  }
  hello.name.back() = 0;
  Process& process =
      processes_.emplace_back(*this, kernel_of(node), child, hello, static_cast<unsigned>(processes_.size()) + 1);
  if (std::array<std::uint8_t, 1> byte{}; !hello.traps_counter || (!process.memory.read(0, byte) && errno != EFAULT)) {
    throw sim::InputError(
        hello.traps_counter
            ? "this system does not let nicsim read its guests' memory; allow process_vm_readv, and set "
              "kernel.yama.ptrace_scope to 0 or 1"
            : "this machine has an unsupported processor or sandbox: its cycle counter cannot be trapped");
  }
  process.run(std::move(socket));
  return true;
}

void Session::kill_at(const Options::Kill& kill, std::size_t index) {
  Kernel& kernel = kernel_of(kill.node);
  kernel.host.cpu.sleep(std::max(Time{}, kill.at - kernel.now()));
  for (Process& process : processes_) {
    if (&process.kernel == &kernel && !process.has_ended) {
      kill_and_wait(process.end_fd);
      process.mark_ended();
      has_killed_[index] = true;
    }
  }
}

Session::Outcome Session::await(Child& child, int fd, int end_fd, std::optional<std::chrono::microseconds> timeout) {
  const timespec limit{0, timeout.value_or(std::chrono::microseconds{}) / std::chrono::nanoseconds(1)};
  while (true) {
    // The pipes come after the socket, so that what was printed before a call is seen with it.
    std::vector<pollfd> awaited;
    for (const int one : {fd, end_fd, child.outputs[0].fd(), child.outputs[1].fd(), interrupted_.get()}) {
      awaited.push_back({one, POLLIN, 0});
    }
    const std::size_t first_process = awaited.size();
    for (const Process& process : processes_) {
      awaited.push_back({process.has_ended ? -1 : process.end_fd.get(), POLLIN, 0});
    }
    if (ppoll(awaited.data(), awaited.size(), timeout ? &limit : nullptr, nullptr) == 0) {
      return Outcome::timeout;
    }
    if (awaited[4].revents != 0) {
      throw sim::Interruption();
    }
    for (std::size_t i = 0; i < child.outputs.size(); ++i) {
      if (awaited[2 + i].revents != 0) {
        child.outputs.at(i).drain();
      }
    }
    // Somebody outside may have killed a process while it waited.
    for (std::size_t i = 0; i < processes_.size(); ++i) {
      if (awaited[first_process + i].revents != 0) {
        processes_[i].mark_ended();
      }
    }
    if (awaited[0].revents != 0 || awaited[1].revents != 0) {
      return awaited[0].revents != 0 ? Outcome::readable : Outcome::ended;
    }
  }
}

void Session::finish(report::Results& results) {
  alarm(0);
  std::multimap<Time, std::string> failures;
  for (std::size_t index = 0; index < programs_.size(); ++index) {
    const Command& command = options.commands[index];
    const Program& program = programs_[index];
    results.options[fmt::format("on.{}", index)] = fmt::format("node{} {}", command.node, command.text);
    if (program.status.value_or(0) != 0) {
      failures.emplace(program.ended_at,
                       fmt::format("node{}: '{}' {} at {:.3f} us", command.node, command.text,
                                   describe_end(*program.status), sim::to_ns(program.ended_at) / 1000));
    } else if (program.status && !program.has_joined) {
      results.warnings.push_back(
          fmt::format("node{}: '{}' ran outside the simulation, and started no dynamically linked verbs program",
                      command.node, command.text));
    }
  }
  for (std::size_t index = 0; index < has_killed_.size(); ++index) {
    if (!has_killed_[index]) {
      results.warnings.push_back(
          fmt::format("--kill found no program on node{} at its time", options.kills[index].node));
    }
  }
  if (const int before = personality(ADDR_NO_RANDOMIZE); before < 0 || personality(static_cast<unsigned>(before)) < 0) {
    results.warnings.emplace_back(
        "this system keeps address randomisation on, so the programs' addresses differ from run to run");
  }
  for (auto failure = failures.rbegin(); failure != failures.rend(); ++failure) {
    const bool is_cause = results.error.empty() && std::next(failure) == failures.rend();
    (is_cause ? results.error : *results.waits.emplace(results.waits.begin())) = failure->second;
  }
  processes_.clear();
  programs_.clear();
  while (waitpid(-1, nullptr, WNOHANG | __WALL) > 0) {
  }
  results.rows = std::move(bursts.rows);
  std::ranges::move(output_, std::back_inserter(results.output));
  if (recorder) {
    recorder->close({results.is_incomplete, &results.warnings});
  }
}

}  // namespace nicsim::exec
