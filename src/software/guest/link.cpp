#include "software/guest/link.h"

#include <fcntl.h>
#include <link.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "software/guest/descriptors.h"
#include "software/guest/passing.h"
#include "software/guest/threads.h"

namespace nicsim::guest {

constinit thread_local Self self;
constinit Welcome welcome;

long raw_call(long number, long a, long b, long c, long d, long e, long f) {
  asm volatile("mov %4, %%r10; mov %5, %%r8; mov %6, %%r9; syscall"
               : "+a"(number)
               : "D"(a), "S"(b), "d"(c), "g"(d), "g"(e), "g"(f)
               : "rcx", "r8", "r9", "r10", "r11", "memory");
  return number;
}

namespace {

iovec part(ConstBytes bytes) { return {const_cast<std::byte*>(bytes.data()), bytes.size()}; }

long transfer(long number, int socket, Envelope& envelope, int flags) {
  long result = -EINTR;
  while (result == -EINTR) {
    result = raw_call(number, socket, reinterpret_cast<long>(&envelope.message), flags);
  }
  if (result <= 0) {
    raw_call(SYS_kill, raw_call(SYS_getpid), SIGKILL);  // the simulator has gone
  }
  return result;
}

// It has no stack guard or thread storage of its own, and so makes raw calls alone.
int keep_memory(void* /*unused*/) {
  const std::uint64_t all_signals = ~0ULL;
  raw_call(SYS_rt_sigprocmask, SIG_SETMASK, reinterpret_cast<long>(&all_signals), 0, sizeof all_signals);
  raw_call(SYS_prctl, PR_SET_NAME, reinterpret_cast<long>("nicsim-pages"));
  raw_call(SYS_close_range, 0, kDoor - 1);
  raw_call(SYS_close_range, kDoor + 1, ~0U);
  char never = 0;
  while (raw_call(SYS_read, kDoor, reinterpret_cast<long>(&never), 1) == -EINTR) {
  }
  // The simulator has died, and could not end the guest's process group itself.
  return static_cast<int>(raw_call(SYS_kill, 0, SIGKILL));
}

bool links_verbs() {
  return dl_iterate_phdr(
             [](dl_phdr_info* library, std::size_t /*size*/, void* /*data*/) -> int {
               const std::string_view name = basename(library->dlpi_name);
               return name.starts_with("libibverbs.so") || name.starts_with("librdmacm.so") ? 1 : 0;
             },
             nullptr) != 0;
}

/// Whether the program imports a way to start another.
bool is_launcher() {
  const char* names = nullptr;
  std::size_t names_B = 0;
  for (const ElfW(Dyn)* entry = _r_debug.r_map->l_ld; entry->d_tag != DT_NULL; ++entry) {
    names = entry->d_tag == DT_STRTAB ? reinterpret_cast<const char*>(entry->d_un.d_ptr) : names;
    names_B = entry->d_tag == DT_STRSZ ? entry->d_un.d_val : names_B;
  }
  return std::ranges::any_of(std::array{"fork", "execv", "execl", "posix_spawn"}, [&](const char* name) {
    return std::string_view(names, names_B).find(name) != std::string_view::npos;
  });
}

void leave_in_child() {
  self.socket = -1;
  close_reserved_descriptors();
  prctl(PR_SET_TSC, PR_TSC_ENABLE);
}

// Shells, debuggers and the like stay outside, and the verbs program that they start joins in their place.
[[gnu::constructor]] void join_process() {
  const char* leader = std::getenv(kLeaderVariable);
  const auto pid = static_cast<pid_t>(raw_call(SYS_getpid));
  if (leader == nullptr || !(links_verbs() || (std::atoi(leader) == pid && !is_launcher()))) {
    return;
  }
  unsetenv(kLeaderVariable);
  if (fcntl(kDoor, F_GETFD) < 0) {
    std::fprintf(stderr, "nicsim: what started %s has closed descriptor %d, its way to the simulator\n",
                 program_invocation_short_name, kDoor);
    _exit(EXIT_FAILURE);
  }
  alignas(16) static std::array<char, 16384> keeper_stack;
  Hello hello{pid, clone(keep_memory, keeper_stack.data() + keeper_stack.size(), CLONE_VM | CLONE_UNTRACED, nullptr),
              set_traps()};
  std::snprintf(hello.name.data(), hello.name.size(), "%s", program_invocation_short_name);
  const auto [own, far] = make_thread_socket();
  std::array parts = {part(std::as_bytes(std::span(&hello, 1)))};
  Envelope envelope(parts);
  envelope.enclose(far);
  transfer(SYS_sendmsg, kDoor, envelope, MSG_NOSIGNAL);
  raw_call(SYS_close, far);
  raw_call(SYS_close, kDoor);
  join_thread(own);
  pthread_atfork(nullptr, nullptr, leave_in_child);
  // As on a terminal, so that a crash or a stall loses no line.
  std::setvbuf(stdout, nullptr, _IOLBF, BUFSIZ);
  if (welcome.awaits_debugger) {
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    call(AwaitDebugger{});
  }
}

}  // namespace

Answer<Nothing> exchange_bytes(std::size_t kind, ConstBytes request, Bytes reply, const Tails& tails) {
  if (!is_simulated() || self.is_calling) {
    std::fputs("nicsim: a process, thread or signal from outside the simulation has tried to use it\n", stderr);
    return {ENODEV};
  }
  self.is_calling = true;
  const CallHeader header{self.streak.now, kind, self.streak.identity(), self.streak.length()};
  std::array sent = {part(std::as_bytes(std::span(&header, 1))), part(request), part(tails.sent)};
  Envelope outgoing(sent);
  if (tails.descriptor >= 0) {
    outgoing.enclose(tails.descriptor);
  }
  transfer(SYS_sendmsg, self.socket, outgoing, MSG_NOSIGNAL);
  const ReplyHeader& answer = self.last_reply;
  std::array received = {part(std::as_bytes(std::span(&answer, 1))), part(reply), part(tails.room)};
  Envelope incoming(received);
  const auto length_B = static_cast<std::size_t>(transfer(SYS_recvmsg, self.socket, incoming, 0));
  const Answer<Nothing> outcome{answer.error, {}, length_B - sizeof answer - reply.size(), answer.is_rewound};
  self.streak.now = answer.is_rewound ? answer.now : std::max(self.streak.now, answer.now);
  if (answer.is_rewound) {
    self.streak.end({});
  }
  self.is_calling = false;
  if (const int signal = answer.signal; signal != 0) {
    raise(signal);
    self.last_signal = signal;
  }
  return outcome;
}

bool may_run_ahead() {
  const ReplyHeader& last = self.last_reply;
  return self.streak.may_run_ahead() && last.watched_words <= last.watched.size() &&
         std::ranges::all_of(std::span(last.watched).first(last.watched_words), [](const WatchedWord& word) {
           return (*reinterpret_cast<const volatile std::uint64_t*>(word.address) & word.mask) == word.value;
         });
}

void enter_place(std::uint64_t place) {
  if (self.streak.has_left_loop(place) && is_simulated() && !self.is_calling) {
    call(Sleep{});
    self.streak.has_left_loop(place);
  }
}

bool restarts() {
  pthread_testcancel();
  struct sigaction action{};
  sigaction(self.last_signal, nullptr, &action);
  return (action.sa_flags & SA_RESTART) != 0 || action.sa_handler == SIG_IGN || action.sa_handler == SIG_DFL;
}

std::array<int, 2> make_thread_socket() {
  std::array ends = {-1, -1};
  socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data());
  // Out of the way of the numbers that a program expects to get.
  const auto own = static_cast<int>(raw_call(SYS_fcntl, ends[0], F_DUPFD_CLOEXEC, kDoor + 1));
  raw_call(SYS_close, ends[0]);
  set_role(own, Role::reserved);
  return {own, ends[1]};
}

void join_thread(int socket) {
  self.socket = socket;
  welcome = call(Join{{}, gettid(), pthread_self()}).reply;
  set_up_thread();
}

}  // namespace nicsim::guest
