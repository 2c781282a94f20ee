#include "platforms/cli/progress.h"

#include <fmt/format.h>
#include <unistd.h>

#include <atomic>
#include <ctime>
#include <iostream>

#include "sim/error.h"

namespace nicsim::cli {
namespace {

std::atomic<std::time_t> interrupted_at_s{0};

// A later Ctrl-C ends a run that no longer reaches its pulse. Programs such as timeout send two at once.
void note_interrupt(int signal) {
  const std::time_t now_s = std::time(nullptr);
  if (std::time_t first_s = 0; !interrupted_at_s.compare_exchange_strong(first_s, now_s) && now_s > first_s + 1) {
    _exit(128 + signal);
  }
}

}  // namespace

void pass_on_interrupt() {
  if (interrupted_at_s != 0 && std::cout.flush() &&
      (std::signal(SIGINT, SIG_DFL) == SIG_ERR || std::raise(SIGINT) != 0)) {
    throw sim::Interruption();
  }
}

Progress::Progress(std::function<std::string()> describe)
    : describe_(std::move(describe)), is_on_terminal_(isatty(STDERR_FILENO) == 1) {
  struct sigaction action{};
  action.sa_handler = note_interrupt;
  action.sa_flags = SA_RESTART;
  sigaction(SIGINT, nullptr, &former_action_);
  if (former_action_.sa_handler != SIG_IGN) {
    sigaction(SIGINT, &action, nullptr);
  }
}

Progress::~Progress() {
  if (interrupted_at_s == 0) {
    sigaction(SIGINT, &former_action_, nullptr);
  }
  if (shown_.count() > 0) {
    std::cerr << "\r\33[K";
  }
}

void Progress::on_pulse(sim::Time simulated) {
  if (interrupted_at_s != 0) {
    throw sim::Interruption();
  }
  if (const auto waited = std::chrono::floor<std::chrono::seconds>(WallClock::now() - began_);
      is_on_terminal_ && waited > shown_) {
    shown_ = waited;
    std::cerr << fmt::format("\33[Knicsim: {:.3f} ms simulated in {} s{}\r", sim::to_ns(simulated) / 1e6,
                             waited.count(), describe_());
  }
}

}  // namespace nicsim::cli
