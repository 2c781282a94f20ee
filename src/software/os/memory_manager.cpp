#include "software/os/memory_manager.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "proto/device/address_map.h"
#include "sim/random.h"

namespace nicsim::software {
namespace {

using proto::address_map::host_memory;
using proto::config_space::Class;

// The lower half of a socket's memory is handed out in order, and the upper half as scattered pages.
constexpr std::uint64_t kHalf_B = proto::address_map::kSocketMemory_B / 2;

std::uint64_t scattered_base(const Machine& machine) { return host_memory(machine.buffer_socket).base + kHalf_B; }

}  // namespace

MemoryManager::MemoryManager(const Machine& machine, const PciDevices& devices)
    : machine_(machine),
      devices_(devices),
      scatter_key_(sim::derive_seed(sim::derive_seed(machine.seed, machine.node), scattered_base(machine))) {}

// Each step is one-to-one on numbers below `count`, a power of two.
sim::PhysicalAddress MemoryManager::take_scattered() {
  const std::uint64_t count = kHalf_B / machine_.host_page_B;
  std::uint64_t index = ((scattered_pages_++ + scatter_key_) * 0x9E3779B97F4A7C15ULL) % count;
  index ^= index >> (static_cast<unsigned>(std::countr_zero(count)) / 2);
  return {scattered_base(machine_) + (((index * 0xBF58476D1CE4E5B9ULL) % count) * machine_.host_page_B)};
}

sim::PhysicalAddress MemoryManager::take_contiguous(unsigned socket, std::uint64_t size_B, std::uint64_t alignment_B) {
  const std::uint64_t offset_B = sim::round_up(contiguous_used_B_.at(socket), alignment_B);
  if (size_B > kHalf_B - offset_B) {
    throw sim::RunError("host memory has no room for another ring; use fewer or shallower queues");
  }
  contiguous_used_B_.at(socket) = offset_B + size_B;
  return {host_memory(socket).base + offset_B};
}

sim::PhysicalAddress MemoryManager::take_from_gpu(unsigned gpu, std::uint64_t size_B) {
  const std::uint64_t left_B = devices_.find(Class::gpu, gpu).bar.size_B - gpu_used_B_[gpu];
  if (size_B > left_B) {
    throw sim::RunError(fmt::format(
        "{} bytes were asked for, but only {} are left in the BAR of gpu{}; raise gpu.bar_size", size_B, left_B, gpu));
  }
  return {std::exchange(gpu_used_B_[gpu], gpu_used_B_[gpu] + size_B)};
}

sim::PhysicalAddress MemoryManager::allocate_on_card(std::uint64_t size_B, unsigned nic) {
  if (nic >= machine_.nics.size() || machine_.nics[nic].card_memory.storage == nullptr) {
    throw sim::RunError(fmt::format(
        "card memory of nic{} was asked for, but it has none; choose a nic.model or an offload that has some", nic));
  }
  const CardMemory& card = machine_.nics[nic].card_memory;
  // Where programs name the memory by the NIC's own addresses, the offsets on a node's NICs must differ.
  std::uint64_t& used_B = card_used_B_[card.bypasses_tlb ? 0 : nic];
  if (const std::uint64_t left_B = card.range.size_B - used_B; size_B > left_B) {
    throw sim::RunError(
        fmt::format("{} bytes were asked for, but only {} are left of the card's memory", size_B, left_B));
  }
  return {std::exchange(used_B, used_B + sim::round_up<std::uint64_t>(size_B, sim::kPage_B))};
}

const Buffer& MemoryManager::allocate(std::uint64_t size_B, MemoryKind kind, Placement placement) {
  const bool is_host = kind == MemoryKind::host;
  const bool is_gpu = kind == MemoryKind::gpu;
  if (is_gpu && placement.gpu >= machine_.gpus.size()) {
    throw sim::RunError(fmt::format(
        "memory of gpu{} was asked for, but the node has no such GPU; see gpu.enabled and pcie.gpuN", placement.gpu));
  }
  const std::uint64_t page_B = is_host  ? machine_.host_page_B
                               : is_gpu ? machine_.gpus[placement.gpu].page_B
                                        : sim::kPage_B;
  const std::uint64_t left_B = is_host ? kHalf_B - (scattered_pages_ * page_B) : proto::address_map::kBarSpace.size_B;
  if (size_B > left_B || left_B == 0) {
    throw sim::RunError(fmt::format("{} bytes were asked for, but only {} are left", size_B, left_B));
  }
  const std::uint64_t pages = std::max<std::uint64_t>(1, sim::divide_up(size_B, page_B));
  // A NIC without a page table needs each region to be contiguous on the bus.
  const bool is_scattered =
      is_host && !placement.is_contiguous && std::ranges::none_of(machine_.nics, [](const NicInfo& nic) {
        return !nic.limits.has_page_table && !nic.is_translated;
      });
  const sim::PhysicalAddress first = is_scattered ? sim::PhysicalAddress{}
                                     : is_host    ? take_contiguous(machine_.buffer_socket, pages * page_B, page_B)
                                     : is_gpu     ? take_from_gpu(placement.gpu, pages * page_B)
                                                  : allocate_on_card(pages * page_B, placement.nic);
  Buffer buffer{{sim::round_up(next_virtual_.value, page_B)},
                size_B,
                kind,
                is_host  ? &machine_.host_memory
                : is_gpu ? machine_.gpus[placement.gpu].memory
                         : machine_.nics[placement.nic].card_memory.storage,
                page_B,
                placement.gpu,
                {},
                placement.nic};
  for (std::uint64_t page = 0; page < pages; ++page) {
    buffer.pages.push_back(is_scattered ? take_scattered() : first + (page * page_B));
  }
  if (kind == MemoryKind::card && machine_.nics[placement.nic].card_memory.bypasses_tlb) {
    buffer.address = {bus_address(buffer, 0)};
  } else {
    // An unmapped page lies between any two buffers.
    next_virtual_ = buffer.address + ((pages + 1) * page_B);
  }
  return buffers_.emplace(buffer.address, std::move(buffer)).first->second;
}

const Buffer* MemoryManager::find(sim::VirtualAddress address) const {
  const auto next = buffers_.upper_bound(address);
  const Buffer* buffer = next != buffers_.begin() ? &std::prev(next)->second : nullptr;
  return buffer != nullptr && address - buffer->address <= buffer->size_B ? buffer : nullptr;
}

void MemoryManager::warm(const Buffer& buffer) const {
  // What came before twice the cache's size would have been pushed out again.
  const std::uint64_t length_B = buffer.kind == MemoryKind::host ? std::min(buffer.size_B, 2 * machine_.cache_B) : 0;
  const std::uint64_t first_B = buffer.size_B - length_B;
  sim::for_each_piece(first_B, length_B, buffer.page_B, [&](std::uint64_t done_B, std::uint64_t piece_B) {
    machine_.touch({buffer.locate(first_B + done_B).value, piece_B});
  });
}

void MemoryManager::flush(const Buffer& buffer) const {
  if (buffer.kind == MemoryKind::gpu) {
    machine_.cpu.read_register({bus_address(buffer, 0)}, sizeof(std::uint32_t));
  }
}

std::uint64_t MemoryManager::bus_address(const Buffer& buffer, std::size_t page) const {
  return buffer.pages[page].value + (buffer.kind == MemoryKind::gpu ? devices_.find(Class::gpu, buffer.gpu).bar.base
                                     : buffer.kind == MemoryKind::card
                                         ? machine_.nics[buffer.nic].card_memory.range.base
                                         : 0);
}

}  // namespace nicsim::software
