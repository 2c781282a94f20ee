#include "software/guest/descriptors.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdarg>
#include <cstdlib>
#include <vector>

#include "software/guest/clock.h"
#include "software/guest/threads.h"

namespace nicsim::guest {
namespace {

constinit std::array<Role, 65536> roles{};

bool is_in_table(int fd) { return static_cast<std::size_t>(fd) < roles.size(); }

void release(int fd) {
  if (!is_simulated()) {
    return;
  }
  forget_in_epoll(fd);
  if (is_served(fd)) {
    call(Close{{fd}});
  }
  set_role(fd, Role::real);
}

int note_copy(int fd, int copy) {
  if (copy >= 0 && copy != fd) {
    release(copy);
    if (is_served(fd)) {
      set_role(copy, role_of(fd));
      call(Duplicate{{fd}, copy});
    }
  }
  return copy;
}

}  // namespace

Role role_of(int fd) { return is_in_table(fd) ? roles[static_cast<std::size_t>(fd)] : Role::real; }

void set_role(int fd, Role role) {
  if (is_in_table(fd)) {
    roles[static_cast<std::size_t>(fd)] = role;
  }
}

void close_reserved_descriptors() {
  for (int fd = 0; is_in_table(fd); ++fd) {
    if (role_of(fd) == Role::reserved) {
      raw_call(SYS_close, fd);
      set_role(fd, Role::real);
    }
  }
}

int take_descriptor(Role role, int flags) {
  const int fd = NEXT(socket)(AF_UNIX, SOCK_STREAM | flags, 0);
  if (fd >= 0 && !is_in_table(fd)) {
    close(fd);
    return status_of(EMFILE);
  }
  set_role(fd, role);
  return fd;
}

int open_descriptor(DescriptorKind kind, Role role, int flags) {
  const int fd = take_descriptor(role, flags);
  return fd >= 0 && call(Open{{fd}, kind}).status() == 0 ? fd : -1;
}

ssize_t read_real(int fd, int flags, const std::function<ssize_t()>& transfer) {
  if (!is_simulated() || live_threads == 1) {
    return transfer();
  }
  if ((flags & MSG_DONTWAIT) == 0 && (raw_call(SYS_fcntl, fd, F_GETFL) & O_NONBLOCK) == 0) {
    wait_until_readable(fd);
  }
  const ssize_t result = transfer();
  if (result < 0 && errno == EAGAIN) {
    yield();
    errno = EAGAIN;
  }
  return result;
}

Time deadline_of(int fd, int option) {
  if ((raw_call(SYS_fcntl, fd, F_GETFL) & O_NONBLOCK) != 0) {
    return {};
  }
  timeval patience{};
  socklen_t size_B = sizeof patience;
  NEXT(getsockopt)(fd, SOL_SOCKET, option, &patience, &size_B);
  const Time duration = duration_of_timeval(patience);
  return duration == Time{} ? sim::kNever : deadline_after(duration);
}

}  // namespace nicsim::guest

using namespace nicsim::guest;

extern "C" {

int close(int fd) {
  if (role_of(fd) == Role::reserved) {
    return status_of(EBADF);
  }
  release(fd);
  return NEXT(close)(fd);
}

int dup(int fd) noexcept { return note_copy(fd, NEXT(dup)(fd)); }
int dup2(int fd, int copy) noexcept { return note_copy(fd, NEXT(dup2)(fd, copy)); }
int dup3(int fd, int copy, int flags) noexcept { return note_copy(fd, NEXT(dup3)(fd, copy, flags)); }

int fcntl(int fd, int command, ...) {
  va_list rest;
  va_start(rest, command);
  void* argument = va_arg(rest, void*);
  va_end(rest);
  const int result = NEXT(fcntl)(fd, command, argument);
  return command == F_DUPFD || command == F_DUPFD_CLOEXEC ? note_copy(fd, result) : result;
}
[[gnu::alias("fcntl")]] int fcntl64(int fd, int command, ...);

ssize_t read(int fd, void* into, std::size_t size_B) {
  if (is_socket(fd)) {
    return recv(fd, into, size_B, 0);
  }
  return read_real(fd, 0, [&] { return NEXT(read)(fd, into, size_B); });
}

ssize_t __read_chk(int fd, void* into, std::size_t size_B, std::size_t room_B) {
  return read(fd, into, std::min(size_B, room_B));
}

int eventfd_read(int fd, std::uint64_t* value) { return read(fd, value, sizeof *value) == sizeof *value ? 0 : -1; }

ssize_t write(int fd, const void* from, std::size_t size_B) {
  if (is_socket(fd)) {
    return send(fd, from, size_B, 0);
  }
  // Another thread may be waiting to read it, so this one must not be ahead of it.
  if (is_simulated() && live_threads > 1 && !self.is_calling && self.streak.length() > kExactLooks) {
    call(Sleep{});
  }
  return NEXT(write)(fd, from, size_B);
}

int eventfd_write(int fd, std::uint64_t value) { return write(fd, &value, sizeof value) == sizeof value ? 0 : -1; }

int ioctl(int fd, unsigned long request, ...) noexcept {
  va_list rest;
  va_start(rest, request);
  void* argument = va_arg(rest, void*);
  va_end(rest);
  if (!is_socket(fd) || request != FIONREAD) {
    return NEXT(ioctl)(fd, request, argument);
  }
  std::vector<char> bytes(kLongestTail_B);
  *static_cast<int*>(argument) =
      static_cast<int>(std::max<ssize_t>(0, recv(fd, bytes.data(), bytes.size(), MSG_PEEK | MSG_DONTWAIT)));
  return 0;
}

// stdio calls the kernel directly.
FILE* fdopen(int fd, const char* mode) noexcept {
  static constexpr auto kFdOf = [](void* cookie) { return static_cast<int>(reinterpret_cast<std::intptr_t>(cookie)); };
  return !is_socket(fd)
             ? NEXT(fdopen)(fd, mode)
             : fopencookie(
                   reinterpret_cast<void*>(std::intptr_t{fd}), mode,
                   {[](void* cookie, char* into, std::size_t size_B) { return read(kFdOf(cookie), into, size_B); },
                    [](void* cookie, const char* from, std::size_t size_B) {
                      return std::max<ssize_t>(0, write(kFdOf(cookie), from, size_B));
                    },
                    nullptr, [](void* cookie) { return close(kFdOf(cookie)); }});
}

int __vdprintf_chk(int fd, int /*checks*/, const char* format, va_list values) {
  if (!is_socket(fd)) {
    return vdprintf(fd, format, values);
  }
  char* text = nullptr;
  const int size_B = vasprintf(&text, format, values);
  const bool is_sent = size_B >= 0 && write(fd, text, static_cast<std::size_t>(size_B)) == size_B;
  std::free(size_B >= 0 ? text : nullptr);
  return is_sent ? size_B : -1;
}

int __dprintf_chk(int fd, int checks, const char* format, ...) {
  va_list values;
  va_start(values, format);
  const int result = __vdprintf_chk(fd, checks, format, values);
  va_end(values);
  return result;
}

int dprintf(int fd, const char* format, ...) {
  va_list values;
  va_start(values, format);
  const int result = __vdprintf_chk(fd, 0, format, values);
  va_end(values);
  return result;
}
}
