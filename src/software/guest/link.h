#pragma once

#include <dlfcn.h>
#include <pthread.h>

#include <cerrno>
#include <span>

#include "software/guest/calls.h"
#include "software/guest/refusal.h"
#include "software/guest/streak.h"

namespace nicsim::guest {

/// The function of this name in the next library, which ours hides.
#define NEXT(name)                                           \
  ([] {                                                      \
    static constinit void* next = nullptr;                   \
    next = next != nullptr ? next : dlsym(RTLD_NEXT, #name); \
    return reinterpret_cast<decltype(&::name)>(next);        \
  }())

struct Self {
  /// The thread's socket to the simulator. A thread without one is outside the simulation.
  int socket = -1;
  volatile bool is_calling = false;
  Streak streak;
  ReplyHeader last_reply;
  int last_signal = 0;
};

extern constinit thread_local Self self;
extern constinit Welcome welcome;

inline bool is_simulated() { return self.socket >= 0; }
inline std::uint64_t thread_pointer() { return reinterpret_cast<std::uint64_t>(__builtin_thread_pointer()); }

using Bytes = std::span<std::byte>;
using ConstBytes = std::span<const std::byte>;

struct Tails {
  ConstBytes sent{};
  Bytes room{};
  int descriptor = -1;
};

template <class Reply>
struct Answer {
  int error = 0;
  Reply reply{};
  std::size_t tail_B = 0;
  bool is_rewound = false;

  [[nodiscard]] int status() const { return status_of(error); }
};

/// A system call that no wrapper sees and no cancellation interrupts. An error is negative.
long raw_call(long number, long a = 0, long b = 0, long c = 0, long d = 0, long e = 0, long f = 0);

Answer<Nothing> exchange_bytes(std::size_t kind, ConstBytes request, Bytes reply, const Tails& tails);

/// A call that leaves the thread's streak to the caller.
template <class Request>
Answer<typename Request::Reply> exchange(const Request& request, const Tails& tails = {}) {
  typename Request::Reply reply{};
  const Answer<Nothing> outcome = exchange_bytes(kKindOf<Request>, std::as_bytes(std::span(&request, 1)),
                                                 std::as_writable_bytes(std::span(&reply, 1)), tails);
  return {outcome.error, reply, outcome.tail_B, outcome.is_rewound};
}

template <class Request>
Answer<typename Request::Reply> call(const Request& request, const Tails& tails = {}) {
  const Time before = self.streak.now;
  const auto answer = exchange(request, tails);
  self.streak.end(before);
  // A loop that tries again and again must let time pass.
  if (answer.error == EAGAIN && self.streak.now == before) {
    self.streak.look(welcome.poll_time);
  }
  return answer;
}

/// Whether the next look may go without the simulator. It may not once the thread has stored to what another waits on.
bool may_run_ahead();
/// Called before each look. Once a loop has ended, its time is final, and no later loop sets that back.
void enter_place(std::uint64_t place);

/// A number that differs for each place from which a function is called.
#define CALLERS_PLACE                                             \
  (reinterpret_cast<std::uint64_t>(__builtin_return_address(0)) ^ \
   reinterpret_cast<std::uint64_t>(__builtin_frame_address(0)) << 16U)

/// Whether a wait that has ended with EINTR begins again.
bool restarts();

/// A call that can be cancelled, and that a signal interrupts as it does `read`.
template <class Request>
Answer<typename Request::Reply> call_and_wait(const Request& request, const Tails& tails = {}) {
  while (true) {
    pthread_testcancel();
    if (const auto answer = call(request, tails); answer.error != EINTR || !restarts()) {
      return answer;
    }
  }
}

/// Gives the two ends of a new thread's socket: its own and the simulator's.
std::array<int, 2> make_thread_socket();
/// Waits for the thread's first turn.
void join_thread(int socket);

}  // namespace nicsim::guest
