#include "models/dma/data_cache.h"

#include <algorithm>

namespace nicsim::dma {
namespace {

using ports::HostRequest;
using sim::kCacheLine_B;
using sim::Time;

/// Calls `visit(line, offset in the line, bytes, their valid bits)` for each line of a request.
template <class Visitor>
void for_each_line(const HostRequest& request, const Visitor& visit) {
  sim::for_each_piece(request.address.value, request.data.size(), kCacheLine_B,
                      [&](std::size_t done_B, std::size_t length_B) {
                        const std::uint64_t address = request.address.value + done_B;
                        const std::uint64_t offset_B = address % kCacheLine_B;
                        visit(address / kCacheLine_B, offset_B, request.data.subspan(done_B, length_B),
                              ~std::uint64_t{0} >> (kCacheLine_B - length_B) << offset_B);
                      });
}

}  // namespace

DataCache::DataCache(const sc_core::sc_module_name& name, const sim::Scope& scope, const DataCacheConfig& config,
                     const sim::Clock& clock, std::uint32_t width_B)
    : sc_module(name),
      core("core",
           [this](Time at, HostRequest& request) { requests_.post(clock_.edge_after(at, {1}), std::move(request)); }),
      bus("bus", [this](Time at, const ports::HostReply& reply) { replies_.post(at, reply); }),
      scope_(scope),
      clock_(clock),
      hit_cycles_(config.hit_cycles),
      lines_(config.lines(), config.ways),
      port_(scope.rate("port", sim::raise("nic.width", "nic.clock")), clock, width_B),
      // A line holds its bytes, a valid bit for each, and a tag.
      gauge_(scope.gauge("lines", "lines", config.lines(), (9 * kCacheLine_B) + 42)) {}

bool DataCache::read(const HostRequest& request) {
  bool has_all = true;
  for_each_line(request,
                [&](std::uint64_t key, std::uint64_t offset_B, std::span<std::uint8_t> into, std::uint64_t bits) {
                  const Line* line = lines_.find(key);
                  has_all = has_all && line != nullptr && (line->valid & bits) == bits;
                  if (has_all) {
                    std::ranges::copy(std::span(line->bytes).subspan(offset_B, into.size()), into.begin());
                  }
                });
  return has_all;
}

void DataCache::fill(const HostRequest& request) {
  for_each_line(request,
                [&](std::uint64_t key, std::uint64_t offset_B, std::span<std::uint8_t> from, std::uint64_t bits) {
                  const Line* found = lines_.find(key);
                  Line line = found != nullptr ? *found : Line{};
                  std::ranges::copy(from, std::span(line.bytes).subspan(offset_B).begin());
                  line.valid |= bits;
                  lines_.insert(key, line);
                });
}

void DataCache::run() {
  const Time now = scope_.now();
  while (replies_.ready()) {
    ports::HostReply reply = replies_.pop();
    if (const auto missed = missed_.extract(reply.tag)) {
      reply.tag = missed.mapped().tag;
      const bool is_constant = missed.mapped().is_cacheable || reply.is_cacheable;
      misses_ += is_constant ? 1 : 0;
      if (is_constant && reply.status == ports::HostStatus::ok) {
        fill(missed.mapped());
      }
    }
    core.reply(clock_.edge_after(now, {1}), reply);
  }
  gauge_.set(now, lines_.size());
  while (requests_.ready()) {
    HostRequest request = requests_.pop();
    if ((is_virtual ? request.is_payload : request.is_cacheable) && request.operation == ports::HostOperation::read) {
      if (read(request)) {
        ++hits_;
        core.reply(clock_.edge_after(port_.send(now, static_cast<std::uint32_t>(request.data.size())).end, hit_cycles_),
                   ports::reply_to(request));
        continue;
      }
      const std::uint64_t tag = ports::own_tag(ports::Interposer::data_cache, next_number_++);
      missed_[tag] = request;
      request.tag = tag;
    }
    bus.send(now, std::move(request));
  }
}

}  // namespace nicsim::dma
