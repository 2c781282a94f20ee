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

/// Names it on standard error, and sets errno.
inline Refusal refuse(const char* what) {
  std::fprintf(stderr, "nicsim: %s is not supported\n", what);
  errno = EOPNOTSUPP;
  return {};
}

inline std::nullptr_t fail_with(int error) {
  errno = error;
  return nullptr;
}

}  // namespace nicsim::guest
