#include <stdarg.h>

#include "nicsim_firmware.h"

int putchar(int character) {
  nic_write(SYSTEM_CONSOLE, (uint8_t)character);
  return character;
}

int puts(const char* line) { return printf("%s\n", line); }

enum { LONGEST_NUMBER = 22 };

/* A conversion as the format gives it. */
struct layout {
  bool is_left, has_zeros, has_prefix;
  char positive_sign;
  int width, precision, size;
};

static int length_of(const char* text, int most) {
  int length = 0;
  while (length != most && text[length] != 0) {
    ++length;
  }
  return length;
}

static void repeat(char character, int count) {
  for (; count > 0; --count) {
    putchar(character);
  }
}

static void put_text(const char* text, int length) {
  for (int i = 0; i < length; ++i) {
    putchar(text[i]);
  }
}

static int put_field(const struct layout* layout, const char* prefix, int zeros, const char* text, int length) {
  const int used = length_of(prefix, -1) + zeros + length;
  const int room = layout->width > used ? layout->width - used : 0;
  const bool fills_with_zeros = layout->has_zeros && !layout->is_left && layout->precision < 0;
  repeat(' ', layout->is_left || fills_with_zeros ? 0 : room);
  put_text(prefix, length_of(prefix, -1));
  repeat('0', zeros + (fills_with_zeros ? room : 0));
  put_text(text, length);
  repeat(' ', layout->is_left ? room : 0);
  return used + room;
}

static int put_number(const struct layout* layout, const char* prefix, uint64_t value, char conversion) {
  const char* digits = conversion == 'X' ? "0123456789ABCDEF" : "0123456789abcdef";
  const uint32_t base = conversion == 'o' ? 8 : conversion == 'u' ? 10 : 16;
  char room[LONGEST_NUMBER];
  int length = 0;
  while (value != 0 || (length == 0 && layout->precision != 0)) {
    const uint64_t rest = base == 16 ? value >> 4 : value >> 32 == 0 ? (uint32_t)value / base : value / base;
    room[LONGEST_NUMBER - ++length] = digits[value - rest * base];
    value = rest;
  }
  return put_field(layout, prefix, layout->precision > length ? layout->precision - length : 0,
                   &room[LONGEST_NUMBER - length], length);
}

static int read_count(const char** format, va_list* arguments) {
  if (**format == '*') {
    ++*format;
    return va_arg(*arguments, int);
  }
  int count = 0;
  for (; **format >= '0' && **format <= '9'; ++*format) {
    count = 10 * count + **format - '0';
  }
  return count;
}

/* `format` is just past the %, and is left at the conversion's letter. */
static struct layout read_layout(const char** format, va_list* arguments) {
  struct layout layout = {.precision = -1, .size = 4};
  for (char flag = **format; flag == '-' || flag == '0' || flag == '#' || flag == '+' || flag == ' ';
       flag = *++*format) {
    layout.is_left |= flag == '-';
    layout.has_zeros |= flag == '0';
    layout.has_prefix |= flag == '#';
    if (flag == '+' || flag == ' ') {
      layout.positive_sign = flag;
    }
  }
  layout.width = read_count(format, arguments);
  if (layout.width < 0) {
    layout.is_left = true;
    layout.width = -layout.width;
  }
  if (**format == '.') {
    ++*format;
    layout.precision = read_count(format, arguments);
  }
  for (char size = **format; size == 'h' || size == 'l' || size == 'j' || size == 'z' || size == 't';
       size = *++*format) {
    layout.size = size == 'h' ? layout.size / 2 : size == 'j' || (size == 'l' && (*format)[-1] == 'l') ? 8 : 4;
  }
  return layout;
}

static int put_integer(const struct layout* layout, char conversion, va_list* arguments) {
  const int unused_bits = 64 - 8 * layout->size;
  const uint64_t bits =
      (layout->size == 8 ? va_arg(*arguments, uint64_t) : va_arg(*arguments, uint32_t)) * (1ull << unused_bits);
  if (conversion == 'd' || conversion == 'i') {
    const int64_t value = (int64_t)bits >> unused_bits;
    const char sign[] = {layout->positive_sign, 0};
    return put_number(layout, value < 0 ? "-" : sign, value < 0 ? -(uint64_t)value : (uint64_t)value, 'u');
  }
  const bool has_prefix = conversion == 'p' || (layout->has_prefix && bits != 0 && conversion != 'u');
  return put_number(layout,
                    !has_prefix         ? ""
                    : conversion == 'o' ? "0"
                    : conversion == 'X' ? "0X"
                                        : "0x",
                    bits >> unused_bits, conversion);
}

static int put_conversion(const char** format, va_list* arguments) {
  const struct layout layout = read_layout(format, arguments);
  char character = **format;
  switch (character) {
    case 'd':
    case 'i':
    case 'u':
    case 'o':
    case 'x':
    case 'X':
    case 'p':
      return put_integer(&layout, character, arguments);
    case 's': {
      const char* text = va_arg(*arguments, const char*);
      return put_field(&layout, "", 0, text, length_of(text, layout.precision));
    }
    case 'c':
      character = (char)va_arg(*arguments, int);
      return put_field(&layout, "", 0, &character, 1);
    case '%':
    case 0:
      return put_field(&layout, "", 0, &character, character != 0);
    default:
      (void)va_arg(*arguments, double);
      return put_field(&layout, "", 0, "?", 1);
  }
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
