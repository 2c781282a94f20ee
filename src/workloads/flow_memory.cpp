#include "workloads/flow_memory.h"

#include <fmt/format.h>

#include "sim/pattern.h"

namespace nicsim::workloads {
namespace {

constexpr std::uint64_t kFlowSalt = 0xF10'0000'0000;

}  // namespace

FlowMemory::~FlowMemory() {
  for (const auto& [page_B, extent_B] : awaited_B_) {
    destination.storage->observe(destination.locate(page_B), nullptr, page_B);
  }
}

void FlowMemory::announce(FlowMemory& receiver, std::uint64_t offset_B, std::uint32_t size_B) {
  receiver.sent_B_ += size_B;
  sim::for_each_piece(offset_B, size_B, sim::kPage_B, [&](std::uint32_t done_B, std::uint32_t /*piece_B*/) {
    const std::uint64_t page_B = offset_B + done_B;
    if (std::exchange(filled_B_[page_B], sim::kPage_B) == 0) {
      source.write_pattern(page_B, sim::kPage_B, kFlowSalt);
    }
    if (receiver.awaited_B_.emplace(page_B, 0).second) {
      receiver.destination.storage->observe(receiver.destination.locate(page_B), &receiver, page_B);
    }
  });
}

void FlowMemory::expect(std::uint64_t offset_B, std::uint32_t size_B) {
  expected_B_ += size_B;
  sim::for_each_piece(offset_B, size_B, sim::kPage_B, [&](std::uint32_t done_B, std::uint32_t piece_B) {
    std::uint32_t& extent_B = awaited_B_.at(offset_B + done_B);
    extent_B = std::max(extent_B, piece_B);
  });
}

void FlowMemory::compare(std::uint64_t offset_B, proto::ConstBytes bytes) {
  std::array<std::uint8_t, sim::kPage_B> pattern;  // NOLINT(*-member-init): filled as far as it is used
  sim::fill_pattern(kFlowSalt, offset_B, std::span(pattern).first(bytes.size()));
  if (problem_.empty() && !std::ranges::equal(bytes, std::span(pattern).first(bytes.size()))) {
    problem_ = fmt::format("wrong data at offset {}", offset_B);
  }
}

void FlowMemory::after_write(std::uint64_t offset_B, proto::ConstBytes bytes, sim::Time /*at*/) {
  landed_B_ += bytes.size();
  if (verifies_) {
    compare(offset_B, bytes);
  }
}

void FlowMemory::check() {
  std::array<std::uint8_t, sim::kPage_B> found{};
  for (const auto& [page_B, extent_B] : awaited_B_) {
    destination.read(page_B, std::span(found).first(extent_B));
    compare(page_B, std::span(found).first(extent_B));
  }
  if (!problem_.empty() || landed_B_ < expected_B_ || landed_B_ > sent_B_) {
    throw sim::RunError(problem_.empty() ? fmt::format("data is missing: {} bytes landed of {}", landed_B_, expected_B_)
                                         : problem_);
  }
}

}  // namespace nicsim::workloads
