#include "software/os/memory_manager.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "proto/device/address_map.h"
#include "proto/device/translation_registers.h"
#include "sim/random.h"

namespace nicsim::software {
namespace {

using proto::address_map::kGpuBar;
using proto::address_map::kHostMemory;

// The lower half of host memory holds rings and tables, and the upper half the programs' pages.
constexpr sim::AddressRange kScatteredMemory{kHostMemory.base + (kHostMemory.size_B / 2), kHostMemory.size_B / 2};
constexpr sim::VirtualAddress kFirstVirtual{0x7F00'0000'0000};
constexpr sim::BusAddress kFirstRingIova{0x100'0000'0000};
constexpr sim::BusAddress kFirstBufferIova{0x200'0000'0000};

}  // namespace

void set_translation_root(Cpu& cpu, sim::BusAddress base, std::uint64_t root) {
  namespace reg = proto::translation_registers;
  cpu.write_register(base + reg::kRoot.offset, root, reg::kRoot.size_B, false);
  while (cpu.read_register(base + reg::kBusy.offset, reg::kBusy.size_B) != 0) {
  }
}

MemoryManager::PageScatterer::PageScatterer(sim::AddressRange range, std::uint64_t page_B, std::uint64_t seed)
    : base_(range.base), page_B_(page_B), count_(range.size_B / page_B), key_(sim::scramble(seed + range.base)) {}

// Each step is one-to-one on numbers below `count_`, a power of two.
sim::PhysicalAddress MemoryManager::PageScatterer::take() {
  std::uint64_t index = ((taken_++ + key_) * 0x9E3779B97F4A7C15ULL) % count_;
  index ^= index >> (static_cast<unsigned>(std::countr_zero(count_)) / 2);
  return {base_ + (((index * 0xBF58476D1CE4E5B9ULL) % count_) * page_B_)};
}

MemoryManager::MemoryManager(const Machine& machine)
    : machine_(machine),
      host_pages_(kScatteredMemory, machine.host_page_B, machine.seed + machine.node),
      gpu_pages_(kGpuBar, machine.gpu_page_B, machine.seed + machine.node),
      next_contiguous_{kHostMemory.base},
      next_virtual_(kFirstVirtual),
      next_ring_iova_(kFirstRingIova),
      next_buffer_iova_(kFirstBufferIova) {
  if (machine.uses_iommu) {
    io_table_.emplace(machine.host_memory, [this] {
      const sim::PhysicalAddress table = allocate_contiguous(sim::kPage_B);
      return PageTable::Table{table, table.value};
    });
    set_translation_root(machine.cpu, {proto::address_map::kIommuRegisters.base}, io_table_->root());
  }
}

const Buffer& MemoryManager::allocate(std::uint64_t size_B, MemoryKind kind) {
  const bool is_host = kind == MemoryKind::host;
  if (!is_host && machine_.gpu_memory == nullptr) {
    throw sim::RunError("GPU memory was asked for, but the node has no GPU; set gpu.enabled=true");
  }
  const std::uint64_t page_B = is_host ? machine_.host_page_B : machine_.gpu_page_B;
  PageScatterer& pages = is_host ? host_pages_ : gpu_pages_;
  if (size_B > pages.left() * page_B || pages.left() == 0) {
    throw sim::RunError(fmt::format("{} bytes were asked for, but only {} are left", size_B, pages.left() * page_B));
  }
  Buffer buffer{{sim::round_up(next_virtual_.value, page_B)},
                size_B,
                kind,
                is_host ? &machine_.host_memory : machine_.gpu_memory,
                page_B};
  buffer.pages.resize(std::max<std::uint64_t>(1, sim::divide_up(size_B, page_B)));
  std::ranges::generate(buffer.pages, [&] { return pages.take(); });
  // An unmapped page lies between any two buffers.
  next_virtual_ = buffer.address + ((buffer.pages.size() + 1) * page_B);
  return buffers_.emplace(buffer.address, std::move(buffer)).first->second;
}

const Buffer* MemoryManager::find(sim::VirtualAddress address) const {
  const auto next = buffers_.upper_bound(address);
  const Buffer* buffer = next != buffers_.begin() ? &std::prev(next)->second : nullptr;
  return buffer != nullptr && address - buffer->address <= buffer->size_B ? buffer : nullptr;
}

sim::PhysicalAddress MemoryManager::allocate_contiguous(std::uint64_t size_B) {
  if (size_B > kScatteredMemory.base - next_contiguous_.value) {
    throw sim::RunError("host memory has no room for another ring; use fewer or shallower queues");
  }
  return std::exchange(next_contiguous_, next_contiguous_ + size_B);
}

DmaMemory MemoryManager::allocate_dma(std::uint64_t size_B) {
  size_B = sim::round_up<std::uint64_t>(size_B, sim::kPage_B);
  const sim::PhysicalAddress location = allocate_contiguous(size_B);
  if (!io_table_) {
    return {location, {location.value}};
  }
  const sim::BusAddress iova = std::exchange(next_ring_iova_, next_ring_iova_ + size_B);
  for (std::uint64_t offset_B = 0; offset_B < size_B; offset_B += sim::kPage_B) {
    io_table_->map(iova.value + offset_B, location.value + offset_B, sim::kPage_B);
  }
  return {location, iova};
}

std::vector<sim::BusAddress> MemoryManager::map_for_dma(const Buffer& buffer) {
  // The switch turns a request for the GPU's BAR round before it reaches the IOMMU.
  PageTable* table = buffer.kind == MemoryKind::host && io_table_ ? &*io_table_ : nullptr;
  next_buffer_iova_.value = sim::round_up(next_buffer_iova_.value, buffer.page_B);
  std::vector<sim::BusAddress> addresses;
  addresses.reserve(buffer.pages.size());
  for (const sim::PhysicalAddress page : buffer.pages) {
    if (table != nullptr) {
      table->map(next_buffer_iova_.value, page.value, buffer.page_B);
      addresses.push_back(std::exchange(next_buffer_iova_, next_buffer_iova_ + buffer.page_B));
    } else {
      addresses.push_back({page.value});
    }
  }
  return addresses;
}

}  // namespace nicsim::software
