#pragma once

#include <cerrno>
#include <cstddef>
#include <cstdio>

namespace nicsim::guest {

/// What a refused call returns: null, or EOPNOTSUPP.
struct Refusal {
  // NOLINTBEGIN(google-explicit-constructor)
  template <class T>
  operator T*() const {
    return nullptr;
  }
  operator int() const { return EOPNOTSUPP; }
  // NOLINTEND(google-explicit-constructor)
};

/// Says on standard error that `what` is not supported, and sets errno.
inline Refusal refuse(const char* what) {
  std::fprintf(stderr, "nicsim: %s is not supported\n", what);
  errno = EOPNOTSUPP;
  return {};
}

/// Reports an error number as most of libc does: -1, with errno set.
inline int status_of(int error) { return error == 0 ? 0 : (errno = error, -1); }

inline std::nullptr_t fail_with(int error) {
  errno = error;
  return nullptr;
}

}  // namespace nicsim::guest
