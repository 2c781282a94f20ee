#include <spawn.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <unistd.h>

#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

#include "sim/random.h"
#include "software/guest/link.h"

// What a program learns of its machine, and how it starts others. Those run outside the simulation.

using namespace nicsim::guest;

namespace {

bool is_cpuinfo(const char* path) {
  return is_simulated() && path != nullptr && std::strcmp(path, "/proc/cpuinfo") == 0;
}

/// perftest prefers this figure to its own measure of the cycle counter.
FILE* open_cpuinfo() {
  const int fd = memfd_create("cpuinfo", MFD_CLOEXEC);
  for (long core = 0; core < sysconf(_SC_NPROCESSORS_CONF); ++core) {
    dprintf(
        fd,
        "processor\t: %ld\nmodel name\t: nicsim\ncpu MHz\t\t: 1000.000\nflags\t\t: tsc constant_tsc nonstop_tsc\n\n",
        core);
  }
  lseek(fd, 0, SEEK_SET);
  return fdopen(fd, "r");
}

std::vector<char*> gather(const char* first, va_list rest) {
  std::vector words = {const_cast<char*>(first)};
  while (words.back() != nullptr) {
    words.push_back(va_arg(rest, char*));
  }
  return words;
}

/// A program that starts while the cycle counter is trapped dies in the loader.
template <class Function, class... Arguments>
auto untrapped(Function next, Arguments... arguments) {
  prctl(PR_SET_TSC, PR_TSC_ENABLE);
  const auto result = next(arguments...);
  prctl(PR_SET_TSC, is_simulated() ? PR_TSC_SIGSEGV : PR_TSC_ENABLE);
  return result;
}

}  // namespace

extern "C" {

// Programs seed their PSNs with it. It is above every real id, so that it names no real process.
pid_t getpid() noexcept { return is_simulated() ? welcome.shown_pid : NEXT(getpid)(); }

int kill(pid_t pid, int signal) noexcept {
  return is_simulated() && pid == welcome.shown_pid ? raise(signal) : NEXT(kill)(pid, signal);
}

ssize_t getrandom(void* into, std::size_t size_B, unsigned flags) {
  if (!is_simulated()) {
    return NEXT(getrandom)(into, size_B, flags);
  }
  static nicsim::sim::Random random(welcome.seed, static_cast<std::uint64_t>(welcome.shown_pid));
  std::generate_n(static_cast<std::uint8_t*>(into), size_B, [] { return static_cast<std::uint8_t>(random.next()); });
  return static_cast<ssize_t>(size_B);
}

int gethostname(char* name, std::size_t size_B) noexcept {
  return is_simulated() ? (std::snprintf(name, size_B, "node%u", welcome.node), 0) : NEXT(gethostname)(name, size_B);
}

FILE* fopen(const char* path, const char* mode) { return is_cpuinfo(path) ? open_cpuinfo() : NEXT(fopen)(path, mode); }
FILE* fopen64(const char* path, const char* mode) { return fopen(path, mode); }

// The last call is a jump, so the loader still sees the program as the caller and searches its paths.
void* dlopen(const char* path, int flags) noexcept {
  const char* name = path != nullptr && is_simulated() ? basename(path) : "";
  const bool is_verbs = std::strncmp(name, "libibverbs.so", 13) == 0 || std::strncmp(name, "librdmacm.so", 12) == 0;
  return NEXT(dlopen)(is_verbs ? kLibrary : path, flags);
}

// perftest looks at the real PCI bus for advice on relaxed ordering, and exits if there is none.
void pci_init(void* access) { is_simulated() ? void() : NEXT(pci_init)(access); }
void pci_scan_bus(void* access) { is_simulated() ? void() : NEXT(pci_scan_bus)(access); }

// The child of a real vfork would share this thread's place in the simulation.
pid_t vfork() noexcept { return fork(); }

int system(const char* command) { return untrapped(NEXT(system), command); }
FILE* popen(const char* command, const char* mode) { return untrapped(NEXT(popen), command, mode); }

int posix_spawn(pid_t* pid, const char* path, const posix_spawn_file_actions_t* actions,
                const posix_spawnattr_t* attributes, char* const* words, char* const* environment) {
  return untrapped(NEXT(posix_spawn), pid, path, actions, attributes, words, environment);
}

int posix_spawnp(pid_t* pid, const char* file, const posix_spawn_file_actions_t* actions,
                 const posix_spawnattr_t* attributes, char* const* words, char* const* environment) {
  return untrapped(NEXT(posix_spawnp), pid, file, actions, attributes, words, environment);
}

int execve(const char* path, char* const* words, char* const* environment) noexcept {
  return is_simulated() ? (refuse("exec without a fork"), -1) : NEXT(execve)(path, words, environment);
}

int execvp(const char* file, char* const* words) noexcept {
  return is_simulated() ? (refuse("exec without a fork"), -1) : NEXT(execvp)(file, words);
}

int execv(const char* path, char* const* words) noexcept { return execve(path, words, environ); }

int execl(const char* path, const char* first, ...) noexcept {
  va_list rest;
  va_start(rest, first);
  const std::vector words = gather(first, rest);
  va_end(rest);
  return execv(path, words.data());
}

int execlp(const char* file, const char* first, ...) noexcept {
  va_list rest;
  va_start(rest, first);
  const std::vector words = gather(first, rest);
  va_end(rest);
  return execvp(file, words.data());
}
}
