/* The interface of a driver of your own. Build it as a shared library, and run it with `nicsim run PLATFORM driver
 * FILE`. Simulated time passes only in these calls. Offsets are into the NIC's BAR, as in nicsim_registers.h. */
#pragma once

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Zeroed host memory that is contiguous for you and for the NIC. It lasts until the run ends. */
struct nicsim_dma {
  void* bytes;
  uint64_t bus;
};

struct nicsim_nic {
  unsigned node;

  /* An access of 4 or 8 bytes. A write is posted, and a read that fails gives all ones. */
  uint64_t (*read)(struct nicsim_nic* nic, uint64_t offset, unsigned size);
  void (*write)(struct nicsim_nic* nic, uint64_t offset, unsigned size, uint64_t value);

  struct nicsim_dma (*allocate)(struct nicsim_nic* nic, uint64_t size);
  /* Polls an aligned word of that memory until it is other than `value`, and returns it. A loop of your own would
   * never end, because no time passes in it. */
  uint32_t (*wait_for_change)(struct nicsim_nic* nic, const volatile void* word, uint32_t value);

  /* The address to give the NIC for a vector from 0 to 15. */
  uint64_t (*interrupt_address)(struct nicsim_nic* nic, unsigned vector);
  /* Returns at once if a message has come since the last call. */
  void (*wait_for_interrupt)(struct nicsim_nic* nic, unsigned vector);

  /* Waits for the firmware's handshake or, without firmware, brings the CMAC up. */
  void (*bring_up_link)(struct nicsim_nic* nic);
  /* Waits for the driver on the other node, and 10 us more. */
  void (*synchronise)(struct nicsim_nic* nic);
  void (*sleep_ns)(struct nicsim_nic* nic, uint64_t duration);
  uint64_t (*now_ns)(struct nicsim_nic* nic);
  void (*print)(struct nicsim_nic* nic, const char* line);
};

/* You define this. It runs once on each node, and both share the library's variables. Anything but 0 fails the run. */
int nicsim_driver(struct nicsim_nic* nic);

static inline uint32_t nicsim_read32(struct nicsim_nic* nic, uint64_t offset) {
  return (uint32_t)nic->read(nic, offset, 4);
}
static inline void nicsim_write32(struct nicsim_nic* nic, uint64_t offset, uint32_t value) {
  nic->write(nic, offset, 4, value);
}

/* One line, which goes where firmware's console goes. */
__attribute__((format(printf, 2, 3))) static inline void nicsim_printf(struct nicsim_nic* nic, const char* format,
                                                                       ...) {
  char line[1024];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(line, sizeof line, format, arguments);
  va_end(arguments);
  nic->print(nic, line);
}

#ifdef __cplusplus
}
#endif
