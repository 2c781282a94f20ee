#include <poll.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <unistd.h>

#include <map>
#include <utility>
#include <vector>

#include "software/guest/clock.h"
#include "software/guest/descriptors.h"

// poll, select and epoll, over simulated and real descriptors together.

namespace nicsim::guest {
namespace {

struct Interest {
  epoll_event event{};
  std::uint64_t edge = 0;
};

/// The simulated descriptors of each epoll set. The real ones are in the kernel's.
auto& epoll_sets() {
  static auto& sets = *new std::map<int, std::map<int, Interest>>;
  return sets;
}

/// Returns how many are ready, or -1. Before each wait, `look` fills `entries` and counts the real descriptors that are
/// ready.
template <class Look>
int wait_for_any(std::vector<PollEntry>& entries, bool has_real, Time deadline, const Look& look) {
  for (bool is_repeat = false;; is_repeat = true) {
    pthread_testcancel();
    entries.clear();
    const int real = look();
    if (real < 0 || (real > 0 && entries.empty())) {
      return real;
    }
    const auto bytes = std::as_writable_bytes(std::span(entries));
    const auto answer = call(Poll{{}, real > 0 ? Time{} : deadline, has_real, is_repeat}, {bytes, bytes});
    if (answer.error != 0 && answer.error != EAGAIN) {
      pthread_testcancel();
      return answer.status();
    }
    const int ready = real + static_cast<int>(std::ranges::count_if(
                                 entries, [](const PollEntry& entry) { return entry.found != 0; }));
    if (ready > 0 || answer.error == EAGAIN) {
      return ready;
    }
  }
}

int poll_until(std::span<pollfd> all, Time deadline) {
  std::vector<PollEntry> asked;
  std::vector real(all.begin(), all.end());
  for (pollfd& one : real) {
    if (is_served(one.fd)) {
      asked.push_back({std::exchange(one.fd, -1), static_cast<std::uint16_t>(one.events)});
    }
    one.revents = 0;
  }
  const bool has_real = std::ranges::any_of(real, [](const pollfd& one) { return one.fd >= 0; });
  std::vector<PollEntry> entries;
  const int ready = wait_for_any(entries, has_real, deadline, [&] {
    entries = asked;
    return has_real ? static_cast<int>(TEMP_FAILURE_RETRY(NEXT(poll)(real.data(), real.size(), 0))) : 0;
  });
  for (std::size_t i = 0, served = 0; i < all.size(); ++i) {
    all[i].revents = all[i].fd != real[i].fd ? static_cast<short>(entries[served++].found) : real[i].revents;
  }
  return ready;
}

Time deadline_after_ms(int timeout_ms) {
  return timeout_ms < 0 ? sim::kNever
                        : deadline_after(duration_of({timeout_ms / 1000, timeout_ms % 1000 * 1'000'000L}));
}

int select_until(int count, const std::array<fd_set*, 3>& sets, Time deadline) {
  constexpr std::array<short, 3> kWanted = {POLLIN, POLLOUT, POLLPRI};
  constexpr std::array<short, 3> kCounted = {POLLIN | POLLHUP | POLLERR, POLLOUT | POLLERR, POLLPRI};
  std::vector<pollfd> all;
  std::vector<std::size_t> set_of;
  for (std::size_t set = 0; set < sets.size(); ++set) {
    for (int fd = 0; sets.at(set) != nullptr && fd < count; ++fd) {
      if (FD_ISSET(fd, sets.at(set))) {
        all.push_back({fd, kWanted.at(set), 0});
        set_of.push_back(set);
      }
    }
  }
  if (poll_until(all, deadline) < 0) {
    return -1;
  }
  int ready = 0;
  for (std::size_t i = 0; i < all.size(); ++i) {
    if ((all[i].revents & POLLNVAL) != 0) {
      return status_of(EBADF);
    }
    if ((all[i].revents & kCounted.at(set_of[i])) != 0) {
      ++ready;
    } else {
      FD_CLR(all[i].fd, sets.at(set_of[i]));
    }
  }
  return ready;
}

int wait_on_set(int set, std::span<epoll_event> events, Time deadline) {
  std::vector<PollEntry> entries;
  int count = 0;
  const int ready = wait_for_any(entries, true, deadline, [&] {
    for (const auto& [fd, interest] : epoll_sets()[set]) {
      if (interest.event.events != 0) {
        entries.push_back({fd, static_cast<std::uint16_t>(interest.event.events), 0, interest.edge});
      }
    }
    return count = static_cast<int>(
               TEMP_FAILURE_RETRY(NEXT(epoll_wait)(set, events.data(), static_cast<int>(events.size()), 0)));
  });
  for (const PollEntry& entry : entries) {
    const auto interest = epoll_sets()[set].find(entry.fd);
    if (ready > 0 && entry.found != 0 && count < std::ssize(events) && interest != epoll_sets()[set].end()) {
      epoll_event& wanted = interest->second.event;
      events[static_cast<std::size_t>(count++)] = {entry.found, wanted.data};
      interest->second.edge = (wanted.events & EPOLLET) != 0 ? entry.edge : 0;
      wanted.events = (wanted.events & EPOLLONESHOT) != 0 ? 0 : wanted.events;
    }
  }
  return ready < 0 ? -1 : count;
}

}  // namespace

void forget_in_epoll(int fd) {
  epoll_sets().erase(fd);
  for (auto& [set, interests] : epoll_sets()) {
    interests.erase(fd);
  }
}

void wait_until_readable(int fd) {
  pollfd one{fd, POLLIN, 0};
  while (fd >= 0 && poll_until({&one, 1}, sim::kNever) < 0 && errno == EINTR) {
  }
}

}  // namespace nicsim::guest

using namespace nicsim::guest;

extern "C" {

int poll(pollfd* all, nfds_t count, int timeout_ms) {
  return is_simulated() ? poll_until({all, count}, deadline_after_ms(timeout_ms)) : NEXT(poll)(all, count, timeout_ms);
}

int __poll_chk(pollfd* all, nfds_t count, int timeout_ms, std::size_t /*room_B*/) {
  return poll(all, count, timeout_ms);
}

int ppoll(pollfd* all, nfds_t count, const timespec* timeout, const sigset_t* mask) {
  return is_simulated() ? poll_until({all, count}, deadline_after_time(timeout))
                        : NEXT(ppoll)(all, count, timeout, mask);
}

int pselect(int count, fd_set* read, fd_set* write, fd_set* urgent, const timespec* timeout, const sigset_t* mask) {
  return is_simulated() ? select_until(count, {read, write, urgent}, deadline_after_time(timeout))
                        : NEXT(pselect)(count, read, write, urgent, timeout, mask);
}

int select(int count, fd_set* read, fd_set* write, fd_set* urgent, timeval* timeout) {
  if (!is_simulated()) {
    return NEXT(select)(count, read, write, urgent, timeout);
  }
  const Time deadline = timeout == nullptr ? nicsim::sim::kNever : deadline_after(duration_of_timeval(*timeout));
  const int ready = select_until(count, {read, write, urgent}, deadline);
  if (timeout != nullptr && deadline != nicsim::sim::kNever) {
    const long left_us = std::max(Time{}, deadline - self.streak.now) / std::chrono::microseconds(1);
    *timeout = {left_us / 1'000'000, left_us % 1'000'000};
  }
  return ready;
}

int epoll_ctl(int set, int operation, int fd, epoll_event* event) noexcept {
  if (!is_served(fd)) {
    return NEXT(epoll_ctl)(set, operation, fd, event);
  }
  auto& interests = epoll_sets()[set];
  if (interests.contains(fd) == (operation == EPOLL_CTL_ADD)) {
    return status_of(operation == EPOLL_CTL_ADD ? EEXIST : ENOENT);
  }
  if (operation == EPOLL_CTL_DEL) {
    interests.erase(fd);
  } else {
    interests[fd] = {*event};
  }
  return 0;
}

int epoll_wait(int set, epoll_event* events, int most, int timeout_ms) {
  if (!is_simulated() || most <= 0) {
    return NEXT(epoll_wait)(set, events, most, timeout_ms);
  }
  return wait_on_set(set, {events, static_cast<std::size_t>(most)}, deadline_after_ms(timeout_ms));
}

int epoll_pwait(int set, epoll_event* events, int most, int timeout_ms, const sigset_t* mask) {
  return is_simulated() ? epoll_wait(set, events, most, timeout_ms)
                        : NEXT(epoll_pwait)(set, events, most, timeout_ms, mask);
}
}
