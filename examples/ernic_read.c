/* A driver for an ERNIC: node0 READs a line of text from node1. The values and their order are those that the READ
 * example of AMD's RecoNIC library writes, with the addresses filled in.
 *
 *   cc -shared -fPIC -I "$(nicsim-cc --kit)" ernic_read.c -o ernic_read.so
 *   nicsim run ernic driver ernic_read.so
 */

#include <nicsim_driver.h>
#include <nicsim_registers.h>
#include <stddef.h>

enum { QP = 2, DEPTH = 64, KEY = 8, LENGTH = 128, READ = 4, MOST_POLLS = 1000 };

/* What node1's program calls its buffer. */
static const uint64_t kRemoteAddress = 0x7F0000001000;

struct wqe {
  uint32_t id, local_low, local_high, length, opcode, remote_low, remote_high, key, rest[8];
};

struct memory {
  struct wqe send_queue[DEPTH];
  uint32_t completions[DEPTH];
  char receive_buffers[DEPTH][512];
  char buffer[LENGTH];
  uint64_t completion_word, receive_word;
};

static void write_halves(struct nicsim_nic* nic, uint32_t low, uint32_t high, uint64_t value) {
  nicsim_write32(nic, low, (uint32_t)value);
  nicsim_write32(nic, high, (uint32_t)(value >> 32));
}

static uint64_t mac_of(unsigned node) { return 0x020000000001 + node; }
static uint32_t ip_of(unsigned node) { return 0xC0000201 + node; }

static void open_device(struct nicsim_nic* nic) {
  write_halves(nic, ERNIC_DATBUFBA, ERNIC_DATBUFBAMSB, nic->allocate(nic, 0x1000000).bus);
  nicsim_write32(nic, ERNIC_DATBUFSZ, 0x10001000);
  write_halves(nic, ERNIC_IPKTERRQBA, ERNIC_IPKTERRQBAMSB, nic->allocate(nic, 0x10000).bus);
  nicsim_write32(nic, ERNIC_IPKTERRQSZ, 0x2000);
  write_halves(nic, ERNIC_ERRBUFBA, ERNIC_ERRBUFBAMSB, nic->allocate(nic, 0x10000).bus);
  nicsim_write32(nic, ERNIC_ERRBUFSZ, 0x01000100);
  write_halves(nic, ERNIC_RESPERRPKTBA, ERNIC_RESPERRPKTBAMSB, nic->allocate(nic, 0x10000).bus);
  write_halves(nic, ERNIC_RESPERRSZ, ERNIC_RESPERRSZMSB, 0x10000);
  nicsim_write32(nic, ERNIC_INTEN, 0xFF);
  write_halves(nic, ERNIC_MACXADDLSB, ERNIC_MACXADDMSB, mac_of(nic->node));
  nicsim_write32(nic, ERNIC_IPV4XADD, ip_of(nic->node));
  nicsim_write32(nic, ERNIC_XRNICCONF, 0x56CE0821);
  nicsim_write32(nic, ERNIC_XRNICADCONF, 0x000A0004);
}

static void create_qp(struct nicsim_nic* nic, uint64_t bus) {
  nicsim_write32(nic, ERNIC_PDPDNUM(0), 0);
  nicsim_write32(nic, ERNIC_IPDESADDR1(QP), ip_of(1 - nic->node));
  write_halves(nic, ERNIC_MACDESADDLSB(QP), ERNIC_MACDESADDMSB(QP), mac_of(1 - nic->node));
  write_halves(nic, ERNIC_SQBA(QP), ERNIC_SQBAMSB(QP), bus + offsetof(struct memory, send_queue));
  write_halves(nic, ERNIC_CQBA(QP), ERNIC_CQBAMSB(QP), bus + offsetof(struct memory, completions));
  write_halves(nic, ERNIC_RQBA(QP), ERNIC_RQBAMSB(QP), bus + offsetof(struct memory, receive_buffers));
  write_halves(nic, ERNIC_CQDBADD(QP), ERNIC_CQDBADDMSB(QP), bus + offsetof(struct memory, completion_word));
  write_halves(nic, ERNIC_RQWPTRDBADD(QP), ERNIC_RQWPTRDBADDMSB(QP), bus + offsetof(struct memory, receive_word));
  nicsim_write32(nic, ERNIC_DESTQPCONF(QP), QP);
  nicsim_write32(nic, ERNIC_QDEPTH(QP), 0x00400040);
  nicsim_write32(nic, ERNIC_QPCONF(QP), 0x0200043D);
  nicsim_write32(nic, ERNIC_QPADVCONF(QP), 0x12344000);
  nicsim_write32(nic, ERNIC_PD(QP), 0);
  nicsim_write32(nic, ERNIC_LSTRQREQ(QP), 0x0A000ABC);
  nicsim_write32(nic, ERNIC_SQPSN(QP), 0xABD);
}

static void register_buffer(struct nicsim_nic* nic, uint64_t bus) {
  write_halves(nic, ERNIC_VIRTADDRLSB(0), ERNIC_VIRTADDRMSB(0), kRemoteAddress);
  write_halves(nic, ERNIC_BUFBASEADDRLSB(0), ERNIC_BUFBASEADDRMSB(0), bus);
  nicsim_write32(nic, ERNIC_BUFRKEY(0), KEY);
  nicsim_write32(nic, ERNIC_WRRDBUFLEN(0), LENGTH);
  nicsim_write32(nic, ERNIC_ACCESSDESC(0), 2);
}

static int read_text(struct nicsim_nic* nic, struct memory* memory, uint64_t buffer) {
  memory->send_queue[0] = (struct wqe){7,    (uint32_t)buffer,         (uint32_t)(buffer >> 32),         LENGTH,
                                       READ, (uint32_t)kRemoteAddress, (uint32_t)(kRemoteAddress >> 32), KEY,
                                       {0}};
  nicsim_write32(nic, ERNIC_SQPI(QP), 1);
  int polls = 1;
  while (nicsim_read32(nic, ERNIC_CQHEAD(QP)) != 1 && polls < MOST_POLLS) {
    ++polls;
  }
  nicsim_printf(nic, "'%s' after %d polls", memory->buffer, polls);
  nicsim_printf(nic, "CQE 0x%x, OUTIOPKTCNT 0x%x, SQPSN 0x%x", memory->completions[0],
                nicsim_read32(nic, ERNIC_OUTIOPKTCNT), nicsim_read32(nic, ERNIC_SQPSN(QP)));
  return memory->completions[0] == (READ << 16 | 7) ? 0 : 1;
}

static void close_device(struct nicsim_nic* nic) {
  const uint32_t zeroed[] = {ERNIC_RQWPTRDBADD(QP), ERNIC_SQPI(QP),       ERNIC_CQHEAD(QP),
                             ERNIC_RQCI(QP),        ERNIC_STATRQPIDB(QP), ERNIC_STATCURSQPTR(QP),
                             ERNIC_SQPSN(QP),       ERNIC_LSTRQREQ(QP),   ERNIC_STATMSN(QP)};
  nicsim_write32(nic, ERNIC_XRNICADCONF, 0x000A0005);
  nicsim_write32(nic, ERNIC_QPCONF(QP), 0x0200043C);
  for (size_t i = 0; i < sizeof zeroed / sizeof *zeroed; ++i) {
    nicsim_write32(nic, zeroed[i], 0);
  }
  nicsim_write32(nic, ERNIC_QPCONF(QP), 0x0200047C);
  nicsim_write32(nic, ERNIC_XRNICADCONF, 0x000A0004);
  nicsim_write32(nic, ERNIC_XRNICCONF, 0);
}

int nicsim_driver(struct nicsim_nic* nic) {
  const struct nicsim_dma dma = nic->allocate(nic, sizeof(struct memory));
  struct memory* memory = dma.bytes;
  const uint64_t buffer = dma.bus + offsetof(struct memory, buffer);
  nic->bring_up_link(nic);
  open_device(nic);
  create_qp(nic, dma.bus);
  if (nic->node == 1) {
    snprintf(memory->buffer, LENGTH, "from node1");
    register_buffer(nic, buffer);
  }
  nic->synchronise(nic);
  const int status = nic->node == 0 ? read_text(nic, memory, buffer) : 0;
  nic->synchronise(nic);
  close_device(nic);
  return status;
}
