/* The TLB's miss handler. The page table is in host memory, so each entry costs a DMA. */

#include "nicsim_firmware.h"

enum { TOP_LEVEL = TLB_TABLE_LEVELS - 1, ATTEMPTS = 3 };

/* The last table that was met at each level, and the pages that it covers. */
static struct {
  uint64_t address;
  uint64_t first_page;
  uint64_t pages;
} tables[TLB_TABLE_LEVELS];

static uint32_t bits_below(uint32_t level) { return TLB_PAGE_BITS + level * TLB_TABLE_INDEX_BITS; }

static bool points_to_table(uint32_t entry, uint32_t level) {
  return level > 0 && (entry & (TLB_ENTRY_PRESENT | TLB_ENTRY_LARGE_PAGE)) == TLB_ENTRY_PRESENT;
}

static void remember(uint32_t level, uint64_t address, uint64_t page) {
  tables[level].address = address;
  tables[level].pages = 1ull << (level + 1) * TLB_TABLE_INDEX_BITS;
  tables[level].first_page = page & -tables[level].pages;
}

static uint64_t read_entry(uint32_t level, uint64_t page) {
  const uint32_t index = (uint32_t)(page >> level * TLB_TABLE_INDEX_BITS) % (1u << TLB_TABLE_INDEX_BITS);
  uint64_t entry = 0;
  const uint32_t offset = index * sizeof entry;
  for (int attempt = 0; attempt < ATTEMPTS; ++attempt) {
    if (nic_dma(tables[level].address + offset, &entry, sizeof entry, 0)) {
      return entry;
    }
  }
  return TLB_ENTRY_UNREADABLE;
}

/* Returns what TLB_FILL takes. */
static uint64_t walk(uint64_t page) {
  uint32_t level = 0;
  while (page - tables[level].first_page >= tables[level].pages) {
    if (level++ == TOP_LEVEL) {
      return 0;
    }
  }
  uint64_t entry = read_entry(level, page);
  while (points_to_table((uint32_t)entry, level)) {
    remember(--level, entry & TLB_ENTRY_ADDRESS, page);
    entry = read_entry(level, page);
  }
  return entry | (uint64_t)(entry & TLB_ENTRY_CONTIGUOUS ? TLB_CONTIGUOUS_PAGE_BITS : bits_below(level))
                     << TLB_FILL_SIZE_SHIFT;
}

void nic_translate(void) {
  const uint64_t miss = nic_read64(TLB_MISS);
  if (!(miss & TLB_MISS_VALID)) {
    return;
  }
  if (miss & TLB_MISS_STALE) {
    for (uint32_t level = 0; level < TOP_LEVEL; ++level) {
      tables[level].pages = 0;
    }
    remember(TOP_LEVEL, nic_read64(TLB_ROOT), 0);
  }
  nic_write64(TLB_FILL, walk(miss >> TLB_MISS_PAGE_SHIFT));
  ++nic_counts[NIC_MISSES];
}

void nic_translate_on_asip(void) {
  uint32_t level = NIC_WALK_BEGIN();
  if (level == NIC_NO_MISS) {
    return;
  }
  while (points_to_table(NIC_WALK_LOAD(level), level)) {
    --level;
  }
  NIC_WALK_FILL(level);
  ++nic_counts[NIC_MISSES];
}
