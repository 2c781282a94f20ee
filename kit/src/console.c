#include <stdarg.h>

#include "nicsim_firmware.h"

int putchar(int character) {
  nic_write(SYSTEM_CONSOLE, (uint8_t)character);
  return character;
}

int puts(const char* line) { return printf("%s\n", line); }

static int put_padded(const char* text, int width, char filler) {
  int length = 0;
  while (text[length] != 0) {
    ++length;
  }
  if (filler == '0' && *text == '-') {
    putchar(*text++);
  }
  for (; length < width; ++length) {
    putchar(filler);
  }
  while (*text != 0) {
    putchar(*text++);
  }
  return length;
}

/* Writes the digits backwards from `end`, and returns their start. */
static char* to_text(uint64_t value, char conversion, char* end) {
  const bool is_negative = (conversion == 'd' || conversion == 'i') && (int64_t)value < 0;
  const uint32_t base = conversion == 'x' || conversion == 'p' ? 16 : 10;
  value = is_negative ? -value : value;
  do {
    const uint64_t rest = base == 16 ? value >> 4 : value >> 32 == 0 ? (uint32_t)value / 10 : value / 10;
    *--end = "0123456789abcdef"[value - rest * base];
    value = rest;
  } while (value != 0);
  if (is_negative) {
    *--end = '-';
  }
  return end;
}

/* `format` is just past the %, and is left at the conversion's letter. */
static int put_conversion(const char** format, va_list* arguments) {
  const char filler = **format == '0' ? '0' : ' ';
  int width = 0;
  int longs = 0;
  for (; **format >= '0' && **format <= '9'; ++*format) {
    width = 10 * width + **format - '0';
  }
  for (; **format == 'l' || **format == 'z'; ++*format) {
    ++longs;
  }
  const char conversion = **format;
  char room[22] = {conversion};
  const char* text = room;
  if (conversion == 's') {
    text = va_arg(*arguments, const char*);
  } else if (conversion == 'c') {
    room[0] = (char)va_arg(*arguments, int);
  } else if (conversion == 'd' || conversion == 'i') {
    text = to_text((uint64_t)(longs == 2 ? va_arg(*arguments, int64_t) : va_arg(*arguments, int32_t)), conversion,
                   &room[sizeof room - 1]);
  } else if (conversion == 'u' || conversion == 'x' || conversion == 'p') {
    text = to_text(longs == 2 ? va_arg(*arguments, uint64_t) : va_arg(*arguments, uint32_t), conversion,
                   &room[sizeof room - 1]);
  }
  return put_padded(text, width, filler);
}

int printf(const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  int length = 0;
  for (; *format != 0; format += *format != 0 ? 1 : 0) {
    if (*format == '%') {
      ++format;
      length += put_conversion(&format, &arguments);
    } else {
      putchar(*format);
      ++length;
    }
  }
  va_end(arguments);
  return length;
}
