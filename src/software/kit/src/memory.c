/* What GCC may call even in a freestanding program. */

#include "nicsim_firmware.h"

__attribute__((weak)) void* memmove(void* to, const void* from, size_t length) {
  const bool is_forward = (uintptr_t)to - (uintptr_t)from >= length;
  for (size_t done = 0; done < length; ++done) {
    const size_t at = is_forward ? done : length - 1 - done;
    ((uint8_t*)to)[at] = ((const uint8_t*)from)[at];
  }
  return to;
}

__attribute__((weak)) void* memcpy(void* to, const void* from, size_t length) {
  for (size_t at = 0; at < length; ++at) {
    ((uint8_t*)to)[at] = ((const uint8_t*)from)[at];
  }
  return to;
}

__attribute__((weak)) void* memset(void* to, int value, size_t length) {
  for (size_t at = 0; at < length; ++at) {
    ((uint8_t*)to)[at] = (uint8_t)value;
  }
  return to;
}

__attribute__((weak)) int memcmp(const void* a, const void* b, size_t length) {
  int difference = 0;
  for (size_t at = 0; at < length && difference == 0; ++at) {
    difference = ((const uint8_t*)a)[at] - ((const uint8_t*)b)[at];
  }
  return difference;
}
