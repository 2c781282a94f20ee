#include "software/guest/threads.h"

#include <linux/futex.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <threads.h>
#include <unistd.h>

#include <cstdarg>
#include <cstring>
#include <new>
#include <utility>

#include "software/guest/clock.h"
#include "software/guest/descriptors.h"

// Locks, condition variables, semaphores, barriers and joins are glibc's own. When one blocks, the simulator's next
// tick finds the thread in a futex wait, and the wait becomes a simulated one.

namespace nicsim::guest {
namespace {

/// Added to a simulated deadline, so that the real clock never reaches it.
constexpr time_t kFarAway_s = time_t{1} << 32U;
/// Ticks come at any moment. On a stack of their own they leave nothing on the thread's.
constexpr std::size_t kTickStack_B = 256 * sim::kKiB;

struct Start {
  void* (*routine)(void*);
  void* argument;
  int socket;
};

void* begin_thread(void* pointer) {
  const Start start = *static_cast<Start*>(pointer);
  join_thread(start.socket);
  delete static_cast<Start*>(pointer);
  return start.routine(start.argument);
}

void end_thread(void* tick_stack) {
  if (is_simulated()) {
    --live_threads;
    call(EndThread{});
    set_role(self.socket, Role::real);
    raw_call(SYS_close, std::exchange(self.socket, -1));
    const stack_t none{nullptr, SS_DISABLE, 0};
    sigaltstack(&none, nullptr);
    munmap(tick_stack, kTickStack_B);
  }
}

/// Holds a deadline as the kernel must see it.
class Postponed {
 public:
  explicit Postponed(const timespec* time) : time_(*time) {
    time_.tv_sec = is_simulated() ? std::clamp<time_t>(time_.tv_sec, 0, kFarAway_s) + kFarAway_s : time_.tv_sec;
  }
  [[nodiscard]] const timespec* get() const { return &time_; }

 private:
  timespec time_;
};

bool is_futex_wait(long operation) {
  return (operation & FUTEX_CMD_MASK) == FUTEX_WAIT || (operation & FUTEX_CMD_MASK) == FUTEX_WAIT_BITSET;
}

bool is_syscall_at(greg_t address) { return std::strncmp(reinterpret_cast<const char*>(address), "\x0F\x05", 2) == 0; }

/// A thread that takes a lock again at once would keep it for ever, since its own code takes no time.
int let_waiters_run(int result, bool is_contended) {
  if (is_contended && is_simulated()) {
    call(Sleep{{}, self.streak.now + kTurnOfOthers});
  }
  return result;
}

}  // namespace

void set_up_thread() {
  static const pthread_key_t key = [] {
    pthread_key_t made{};
    pthread_key_create(&made, end_thread);
    return made;
  }();
  const stack_t stack{mmap(nullptr, kTickStack_B, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 0,
                      kTickStack_B};
  sigaltstack(&stack, nullptr);
  pthread_setspecific(key, stack.ss_sp);
}

// The kernel restarts a wait without a deadline, and ends one with a deadline with EINTR.
bool take_over_futex_wait(mcontext_t& context) {
  auto& saved = context.gregs;
  const bool is_timed = saved[REG_R10] != 0;
  const bool is_waiting =
      is_futex_wait(saved[REG_RSI] & 0xFFFFFFFF) &&
      (is_timed ? saved[REG_RAX] == -EINTR && saved[REG_RCX] == saved[REG_RIP] && is_syscall_at(saved[REG_RIP] - 2)
                : saved[REG_RAX] == SYS_futex && is_syscall_at(saved[REG_RIP]));
  WaitForWord wait{
      {}, static_cast<std::uint64_t>(saved[REG_RDI]), static_cast<std::uint32_t>(saved[REG_RDX]), sim::kNever};
  if (!is_waiting || *reinterpret_cast<const std::uint32_t*>(wait.address) != wait.value) {
    return false;
  }
  if (is_timed) {
    timespec time = *reinterpret_cast<const timespec*>(saved[REG_R10]);
    time.tv_sec -= kFarAway_s;
    if (time.tv_sec < 0) {
      return false;
    }
    wait.deadline =
        (saved[REG_RSI] & FUTEX_CMD_MASK) == FUTEX_WAIT
            ? deadline_after(duration_of(time))
            : deadline_at((saved[REG_RSI] & FUTEX_CLOCK_REALTIME) != 0 ? CLOCK_REALTIME : CLOCK_MONOTONIC, time);
  }
  const int error = call(wait).error;
  saved[REG_RAX] = !is_timed ? saved[REG_RAX] : error == EAGAIN ? -ETIMEDOUT : -error;
  return true;
}

}  // namespace nicsim::guest

using namespace nicsim::guest;

extern "C" {

int pthread_create(pthread_t* thread, const pthread_attr_t* attributes, void* (*routine)(void*),
                   void* argument) noexcept {
  if (!is_simulated()) {
    return NEXT(pthread_create)(thread, attributes, routine, argument);
  }
  const auto [own, far] = make_thread_socket();
  auto* start = new (std::nothrow) Start{routine, argument, own};
  const int error =
      own < 0 || start == nullptr ? EAGAIN : NEXT(pthread_create)(thread, attributes, begin_thread, start);
  if (error == 0) {
    ++live_threads;
    call(StartThread{}, {.descriptor = far});
  } else {
    delete start;
    set_role(own, Role::real);
    close(own);
  }
  close(far);
  return error;
}

int pthread_cancel(pthread_t thread) {
  const int error = NEXT(pthread_cancel)(thread);
  return error == 0 && is_simulated() ? call(Interrupt{{}, thread}).error : error;
}

int thrd_create(thrd_t* thread, thrd_start_t routine, void* argument) {
  // On x86-64, the int comes back where the pointer would.
  const auto as_pthread = reinterpret_cast<void* (*)(void*)>(reinterpret_cast<void (*)()>(routine));
  return pthread_create(thread, nullptr, as_pthread, argument) == 0 ? thrd_success : thrd_error;
}

// The thread raises it itself, in its own turn.
int pthread_kill(pthread_t thread, int signal) noexcept {
  return is_simulated() && signal != 0 && thread != pthread_self() ? call(Interrupt{{}, thread, signal}).error
                                                                   : NEXT(pthread_kill)(thread, signal);
}

// Each thread has a simulated core, whatever the real machine has.

int sched_setaffinity(pid_t id, std::size_t size_B, const cpu_set_t* cores) noexcept {
  return is_simulated() ? 0 : NEXT(sched_setaffinity)(id, size_B, cores);
}

int pthread_setaffinity_np(pthread_t thread, std::size_t size_B, const cpu_set_t* cores) noexcept {
  return is_simulated() ? 0 : NEXT(pthread_setaffinity_np)(thread, size_B, cores);
}

int pthread_attr_setaffinity_np(pthread_attr_t* attributes, std::size_t size_B, const cpu_set_t* cores) noexcept {
  return is_simulated() ? 0 : NEXT(pthread_attr_setaffinity_np)(attributes, size_B, cores);
}

int pthread_mutex_unlock(pthread_mutex_t* mutex) noexcept {
  const bool is_contended = mutex->__data.__lock > 1;
  return let_waiters_run(NEXT(pthread_mutex_unlock)(mutex), is_contended);
}

int pthread_spin_unlock(pthread_spinlock_t* lock) noexcept {
  const bool is_contended = *lock < 0;
  return let_waiters_run(NEXT(pthread_spin_unlock)(lock), is_contended);
}

int pthread_cond_clockwait(pthread_cond_t* condition, pthread_mutex_t* mutex, clockid_t clock, const timespec* time) {
  return NEXT(pthread_cond_clockwait)(condition, mutex, clock, Postponed(time).get());
}

// These waits take a deadline after one or two other arguments. A point of cancellation may throw.
#define TIMED_WAIT_1(name, A, never_throws) \
  int name(A a, const timespec* time) noexcept(never_throws) { return NEXT(name)(a, Postponed(time).get()); }
#define TIMED_WAIT_2(name, A, B, never_throws) \
  int name(A a, B b, const timespec* time) noexcept(never_throws) { return NEXT(name)(a, b, Postponed(time).get()); }

TIMED_WAIT_1(pthread_mutex_timedlock, pthread_mutex_t*, true)
TIMED_WAIT_1(pthread_rwlock_timedrdlock, pthread_rwlock_t*, true)
TIMED_WAIT_1(pthread_rwlock_timedwrlock, pthread_rwlock_t*, true)
TIMED_WAIT_1(sem_timedwait, sem_t*, false)
TIMED_WAIT_2(pthread_mutex_clocklock, pthread_mutex_t*, clockid_t, true)
TIMED_WAIT_2(pthread_rwlock_clockrdlock, pthread_rwlock_t*, clockid_t, true)
TIMED_WAIT_2(pthread_rwlock_clockwrlock, pthread_rwlock_t*, clockid_t, true)
TIMED_WAIT_2(sem_clockwait, sem_t*, clockid_t, false)
TIMED_WAIT_2(pthread_cond_timedwait, pthread_cond_t*, pthread_mutex_t*, false)
TIMED_WAIT_2(pthread_timedjoin_np, pthread_t, void**, false)

// The C++ and Rust libraries wait on futexes through this.
long syscall(long number, ...) noexcept {
  std::array<long, 6> words{};
  va_list list;
  va_start(list, number);
  for (long& word : words) {
    word = va_arg(list, long);
  }
  va_end(list);
  const bool is_timed_wait = number == SYS_futex && is_futex_wait(words[1] & 0xFFFFFFFF) && words[3] != 0;
  const timespec none{};
  const Postponed deadline(is_timed_wait ? reinterpret_cast<const timespec*>(words[3]) : &none);
  return NEXT(syscall)(number, words[0], words[1], words[2],
                       is_timed_wait ? reinterpret_cast<long>(deadline.get()) : words[3], words[4], words[5]);
}
}
