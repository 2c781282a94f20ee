#include "software/guest/clock.h"

#include <pthread.h>
#include <sched.h>
#include <sys/timerfd.h>
#include <threads.h>
#include <unistd.h>

namespace nicsim::guest {
namespace {

using std::chrono::nanoseconds;
using std::chrono::seconds;

constexpr time_t kStartOf2026 = 1'767'225'600;
constexpr time_t kUptimeAtStart = 1000;

time_t start_of(clockid_t clock) {
  if (clock == CLOCK_PROCESS_CPUTIME_ID || clock == CLOCK_THREAD_CPUTIME_ID) {
    return 0;
  }
  return clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE || clock == CLOCK_TAI ? kStartOf2026
                                                                                         : kUptimeAtStart;
}

timespec timespec_of(Time time) { return {time / seconds(1), (time % seconds(1)) / nanoseconds(1)}; }

void synchronise() {
  if (!is_simulated() || self.is_calling || may_run_ahead()) {
    return;
  }
  if (self.streak.now >= self.last_reply.quiet_until) {
    exchange(Look{});
  }
  self.streak.renew();
}

Time read_clock(std::uint64_t place) {
  enter_place(place);
  if (self.streak.read_clock(welcome.clock_read_time)) {
    synchronise();
  }
  return self.streak.now;
}

timespec time_of(clockid_t clock, std::uint64_t place) {
  timespec time = timespec_of(read_clock(place));
  time.tv_sec += start_of(clock);
  return time;
}

int sleep_for(const timespec& duration, timespec* left) {
  if (duration.tv_sec < 0 || duration.tv_nsec < 0 || duration.tv_nsec >= 1'000'000'000) {
    return EINVAL;
  }
  const Time deadline = deadline_after(duration_of(duration));
  const int error = sleep_until(deadline);
  if (error != 0 && left != nullptr) {
    *left = deadline == sim::kNever ? duration : timespec_of(deadline - self.streak.now);
  }
  return error;
}

timeval timeval_of(Time time) {
  const timespec exact = timespec_of(time == sim::kNever ? Time{} : time);
  return {exact.tv_sec, exact.tv_nsec / 1000};
}

Alarm set_alarm(Time delay, Time interval) {
  return call(SetAlarm{{}, {delay == Time{} ? sim::kNever : delay, interval}}).reply;
}

}  // namespace

std::uint64_t read_cycle_counter(std::uint64_t place) {
  return static_cast<std::uint64_t>((read_clock(place) / nanoseconds(1)) + (seconds(kUptimeAtStart) / nanoseconds(1)));
}

Time duration_of(const timespec& time) {
  return seconds(time.tv_sec) > std::chrono::floor<seconds>(sim::kLongestRun)
             ? sim::kNever
             : Time(seconds(time.tv_sec) + nanoseconds(time.tv_nsec));
}

Time deadline_at(clockid_t clock, const timespec& time) {
  return time.tv_sec < start_of(clock) ? Time{} : duration_of({time.tv_sec - start_of(clock), time.tv_nsec});
}

void yield() {
  self.streak.look(welcome.clock_read_time);
  synchronise();
}

int sleep_until(Time deadline) {
  pthread_testcancel();
  Streak& streak = self.streak;
  deadline = std::max(deadline, streak.now + welcome.clock_read_time);
  int error = 0;
  if (deadline < self.last_reply.quiet_until) {
    streak.now = deadline;
  } else {
    error = exchange(Sleep{{}, deadline}).error;
  }
  streak.end({});
  pthread_testcancel();
  return error;
}

}  // namespace nicsim::guest

using namespace nicsim::guest;

extern "C" {

int clock_gettime(clockid_t clock, timespec* time) noexcept {
  return is_simulated() ? (*time = time_of(clock, CALLERS_PLACE), 0) : NEXT(clock_gettime)(clock, time);
}

int gettimeofday(timeval* time, void* zone) noexcept {
  if (!is_simulated()) {
    return NEXT(gettimeofday)(time, zone);
  }
  const timespec exact = time_of(CLOCK_REALTIME, CALLERS_PLACE);
  *time = {exact.tv_sec, exact.tv_nsec / 1000};
  return 0;
}

time_t time(time_t* into) noexcept {
  const time_t now = is_simulated() ? time_of(CLOCK_REALTIME, CALLERS_PLACE).tv_sec : NEXT(time)(nullptr);
  return into != nullptr ? *into = now : now;
}

int timespec_get(timespec* time, int base) noexcept { return clock_gettime(CLOCK_REALTIME, time) == 0 ? base : 0; }

clock_t clock() noexcept {
  return is_simulated() ? read_clock(CALLERS_PLACE) / std::chrono::microseconds(1) : NEXT(clock)();
}

int clock_nanosleep(clockid_t clock, int flags, const timespec* time, timespec* left) {
  if (!is_simulated()) {
    return NEXT(clock_nanosleep)(clock, flags, time, left);
  }
  return (flags & TIMER_ABSTIME) != 0 ? sleep_until(deadline_at(clock, *time)) : sleep_for(*time, left);
}

int nanosleep(const timespec* duration, timespec* left) {
  return status_of(clock_nanosleep(CLOCK_REALTIME, 0, duration, left));
}

int usleep(useconds_t duration_us) {
  const timespec duration{duration_us / 1'000'000, static_cast<long>(duration_us % 1'000'000) * 1000};
  return nanosleep(&duration, nullptr);
}

unsigned sleep(unsigned duration_s) {
  timespec left{duration_s, 0};
  return nanosleep(&left, &left) == 0 ? 0 : static_cast<unsigned>(left.tv_sec);
}

int pause() { return is_simulated() ? status_of(sleep_until(nicsim::sim::kNever)) : NEXT(pause)(); }

int thrd_sleep(const timespec* duration, timespec* left) { return nanosleep(duration, left); }

int sched_yield() noexcept { return is_simulated() ? (yield(), 0) : NEXT(sched_yield)(); }
void thrd_yield() { sched_yield(); }

unsigned alarm(unsigned delay_s) noexcept {
  if (!is_simulated()) {
    return NEXT(alarm)(delay_s);
  }
  const Time left = set_alarm(duration_of({delay_s, 0}), {}).delay;
  return left == nicsim::sim::kNever ? 0 : static_cast<unsigned>(std::chrono::ceil<std::chrono::seconds>(left).count());
}

int setitimer(int timer, const itimerval* value, itimerval* old) noexcept {
  if (!is_simulated() || timer != ITIMER_REAL) {
    return NEXT(setitimer)(timer, value, old);
  }
  const Alarm before = set_alarm(duration_of_timeval(value->it_value), duration_of_timeval(value->it_interval));
  if (old != nullptr) {
    *old = {timeval_of(before.interval), timeval_of(before.delay)};
  }
  return 0;
}

useconds_t ualarm(useconds_t delay_us, useconds_t interval_us) noexcept {
  const itimerval value{{0, interval_us}, {0, delay_us}};
  itimerval old{};
  setitimer(ITIMER_REAL, &value, &old);
  return static_cast<useconds_t>((old.it_value.tv_sec * 1'000'000) + old.it_value.tv_usec);
}

// These would run on the real clock.

int timer_create(clockid_t clock, sigevent* event, timer_t* timer) noexcept {
  return is_simulated() ? (refuse("timer_create"), -1) : NEXT(timer_create)(clock, event, timer);
}

int timerfd_create(int clock, int flags) noexcept {
  return is_simulated() ? (refuse("timerfd_create"), -1) : NEXT(timerfd_create)(clock, flags);
}
}
