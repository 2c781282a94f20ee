#include "systems/suet/workloads/stream.h"

#include <fmt/format.h>

#include <algorithm>

#include "sim/random.h"
#include "systems/suet/formats/commands.h"

namespace nicsim::suet {
namespace {

constexpr std::size_t kWindows = 65536;

}  // namespace

XpuContent::XpuContent(const XpuPlan& its_plan, workloads::Term& its_term)
    : plan(its_plan), term(its_term), noise_(kWindows + proto::suet::kLongestTransaction_B) {
  sim::Random random(plan.seed);
  std::ranges::generate(noise_, [&] { return static_cast<std::uint8_t>(random.next()); });
}

std::uint64_t XpuContent::hash_of(const XpuStream& stream, std::uint64_t key) const {
  return sim::scramble(sim::derive_seed(plan.seed, std::uint64_t{stream.pair.from} << 32U | stream.pair.to) + key);
}

std::span<std::uint8_t> XpuContent::bytes_of(const XpuStream& stream, std::uint64_t key, std::uint32_t offset_B,
                                             std::size_t length_B) {
  const std::uint32_t transaction_B = round.transaction_B();
  const std::size_t window = hash_of(stream, key << 20U | offset_B / transaction_B) % kWindows;
  return std::span(noise_).subspan(window + (offset_B % transaction_B), length_B);
}

XpuStream* XpuLandingCheck::stream_due_at(std::uint64_t offset_B) {
  const std::uint64_t index = (offset_B - content_.plan.offset_B) / content_.round.region_B();
  XpuStream& stream = *streams[std::min<std::uint64_t>(index, streams.size() - 1)];
  const std::uint64_t due_B = content_.address_of(stream, content_.slot_of(stream, stream.landed)) + stream.landed_B;
  if (stream.problem.empty() && (offset_B != due_B || stream.landed == stream.begun)) {
    stream.problem = fmt::format("a command landed at {:#x}, out of turn: message {} was due at {:#x}", offset_B,
                                 stream.landed, due_B);
  }
  return stream.problem.empty() ? &stream : nullptr;
}

void XpuLandingCheck::after_write(std::uint64_t offset_B, std::span<const std::uint8_t> bytes, sim::Time /*at*/) {
  XpuStream* stream = stream_due_at(offset_B);
  if (stream == nullptr) {
    return;
  }
  if (!std::ranges::equal(bytes, content_.bytes_of(*stream, stream->landed, stream->landed_B, bytes.size()))) {
    stream->problem = fmt::format("message {} landed with wrong data at {:#x}", stream->landed, offset_B);
    return;
  }
  stream->landed_B += static_cast<std::uint32_t>(bytes.size());
  if (stream->landed_B == content_.round.size_B) {
    stream->landed_B = 0;
    ++stream->landed;
  }
}

// The source of an atomic checks the value that the atomic found.
void XpuLandingCheck::after_atomic(std::uint64_t offset_B, std::span<const std::uint8_t> /*bytes*/) {
  if (XpuStream* stream = stream_due_at(offset_B)) {
    ++stream->landed;
  }
}

}  // namespace nicsim::suet
