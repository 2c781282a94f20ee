
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "analysis/limit_finder.h"
#include "proto/device/address_map.h"
#include "proto/device/udp_registers.h"
#include "sim/pattern.h"
#include "workloads/option_checks.h"
#include "workloads/udp_bench.h"

namespace nicsim::workloads {
namespace {

namespace udp = proto::udp_registers;

/// A detector's readout, as in NaNet. node0's generator sends on several UDP channels, and each ends in a ring on
/// node1. In the first round the NIC writes there. In the second it writes to a bounce buffer and interrupts, and
/// a thread copies. A sample runs from a datagram's arrival in the NIC until its last byte is in its ring.
class Nanet final : public Workload, sim::StorageObserver {
 public:
  explicit Nanet(Options options)
      : options_(std::move(options)),
        used_B_(options_.sizes_B.front() + std::uint32_t{sizeof(udp::SlotHeader)}),
        slot_B_(udp::slot_B(options_.sizes_B.front())) {}

  [[nodiscard]] std::size_t sizes() const override { return 2; }
  [[nodiscard]] bool uses_transport() const override { return false; }

  void set_up(software::Host& host) override {
    const software::RegisterWindow& engine = *(engines_.at(host.node) = &set_up_udp(host, options_));
    if (host.node == 0) {
      engine.write(udp::kCount, datagrams_per_channel());
      return;
    }
    verbs::Device& device = host.devices.at(options_.nics.front());
    const std::uint64_t size_B = offset_of(options_.qps, 0);
    rings_ = &host.memory.allocate(size_B, options_.memory, {options_.gpu});
    bounce_ = &host.memory.allocate(size_B);
    device.register_memory(*rings_, verbs::Access::kLocalWrite);
    device.register_memory(*bounce_, verbs::Access::kLocalWrite);
    for (std::uint64_t page_B = 0; page_B < size_B; page_B += sim::kPage_B) {
      rings_->storage->observe(rings_->locate(page_B), this, page_B);
    }
    status_ = device.driver().allocate_dma(sim::kPage_B);
    engine.write(udp::kSlots, options_.rx_depth);
    engine.write(udp::kStatus, status_.bus.value);
    engine.write(udp::kInterrupt, address_of(proto::address_map::Vector::datagrams, options_.nics.front()));
  }

  void begin(software::Host& host, const Round& round, Threads& threads) override {
    const software::RegisterWindow& engine = *engines_.at(host.node);
    if (host.node == 0) {
      engine.write(udp::kMode, static_cast<std::uint64_t>(udp::Mode::off));
      threads.emplace_back([this, &engine] { engine.write(udp::kStart, options_.qps); });
      return;
    }
    round_ = round;
    is_bouncing_ = round.index == 1;
    timed_ = {sim::kNever, {}};
    host.machine.host_memory.write(status_.location,
                                   std::array<std::uint8_t, sizeof(std::uint32_t) * udp::kChannels>{});
    for (unsigned channel = 0; channel < options_.qps; ++channel) {
      engine.write(udp::ring(channel), ((is_bouncing_ ? bounce_ : rings_)->address + offset_of(channel, 0)).value);
      engine.write(udp::consumed(channel), 0);
    }
    set_udp_mode(engine, udp::Mode::rings);
    threads.emplace_back([this, &host] { consume(host); });
  }

  void flush(software::Host& host) override {
    if (host.node == 1) {
      host.memory.flush(*rings_);
      rings_->storage->settle();
    }
  }

  void check(software::Host& host) override {
    if (host.node == 1 && (wrong_ > 0 || samples_.size() != options_.iterations * options_.qps)) {
      throw sim::RunError(fmt::format("wrong data: {} of {} datagrams landed, and {} slots held something else",
                                      samples_.size(), options_.iterations * options_.qps, wrong_));
    }
  }

  void report(software::Host& /*host*/, std::vector<report::Row>& rows) override {
    std::ranges::sort(samples_);
    report::Row& row = rows.emplace_back(report::Row{is_bouncing_ ? "bounce" : "direct",
                                                     options_.sizes_B.front(),
                                                     samples_.size(),
                                                     report::Rates{},
                                                     report::Times::of(samples_, 1),
                                                     {},
                                                     limit_.paced_result()});
    row.rates->add(row.iterations, row.iterations * row.size_B, timed_.end - timed_.begin);
    double squares = 0;
    for (const sim::Time sample : samples_) {
      squares += std::pow((sim::to_ns(sample) / 1000) - row.times->mean_us, 2);
    }
    samples_.clear();
    row.times->jitter_us = std::sqrt(squares / static_cast<double>(row.iterations));
  }

 private:
  /// The first lap of each ring fills the TLBs, and is not timed.
  [[nodiscard]] std::uint64_t datagrams_per_channel() const { return options_.iterations + options_.rx_depth; }

  [[nodiscard]] std::uint64_t offset_of(unsigned channel, std::uint32_t index) const {
    return ((std::uint64_t{channel} * options_.rx_depth) + (index % options_.rx_depth)) * slot_B_;
  }

  void consume(software::Host& host) {
    constexpr std::string_view kAwaited = "datagrams; if some were dropped, raise -r or lower --rate";
    const software::RegisterWindow& engine = *engines_[1];
    std::vector<std::uint32_t> filled(options_.qps);
    std::vector<std::uint32_t> consumed(options_.qps);
    const auto has_news = [&] {
      host.machine.host_memory.read(status_.location,
                                    {reinterpret_cast<std::uint8_t*>(filled.data()), std::span(filled).size_bytes()});
      return filled != consumed;
    };
    limit_.start(host.machine.scope);
    while (std::ranges::min(consumed) < datagrams_per_channel()) {
      if (!is_bouncing_) {
        host.cpu.poll_until({status_.location.value, std::span(filled).size_bytes()}, has_news, kAwaited);
      } else if (!has_news()) {
        engine.write(udp::kArm, std::reduce(consumed.begin(), consumed.end()));
        host.cpu.wait_for_interrupt(address_of(proto::address_map::Vector::datagrams, options_.nics.front()), kAwaited);
      }
      for (unsigned channel = 0; channel < options_.qps; ++channel) {
        if (consumed[channel] != filled[channel]) {
          if (is_bouncing_) {
            copy(host, offset_of(channel, consumed[channel]));
          }
          consumed[channel] = is_bouncing_ ? consumed[channel] + 1 : filled[channel];
          engine.write(udp::consumed(channel), consumed[channel]);
        }
      }
    }
    limit_.end(host.machine.scope, host.cpu.now());
  }

  void copy(software::Host& host, std::uint64_t offset_B) const {
    const sim::BufferRef slot = host.machine.scope.buffers().take(used_B_);
    bounce_->read(offset_B, slot->bytes());
    host.cpu.work(host.machine.costs.copy(used_B_), sim::Activity::completion);
    if (rings_->kind == software::MemoryKind::host) {
      rings_->deliver(offset_B, slot->bytes());
      return;
    }
    sim::for_each_piece(0, used_B_, sim::kCacheLine_B, [&](std::uint32_t done_B, std::uint32_t line_B) {
      host.cpu.write_combined({host.memory.bus_address(*rings_, 0) + offset_B + done_B},
                              slot->bytes().subspan(done_B, line_B));
    });
  }

  void after_write(std::uint64_t offset_B, proto::ConstBytes bytes, sim::Time at) override {
    // Writes that the NIC has joined may cover several slots.
    while (!bytes.empty()) {
      const std::uint64_t inside_B = offset_B % slot_B_;
      const proto::ConstBytes part = bytes.first(std::min(bytes.size(), slot_B_ - inside_B));
      auto& [slot, landed_B] = landing_[offset_B - inside_B];
      slot.resize(slot_B_);
      std::ranges::copy(part, std::span(slot).subspan(inside_B).begin());
      landed_B += part.size();
      if (landed_B >= used_B_) {
        on_landed(static_cast<unsigned>(offset_B / slot_B_ / options_.rx_depth), slot, at);
        landing_.erase(offset_B - inside_B);
      }
      offset_B += part.size();
      bytes = bytes.subspan(part.size());
    }
  }

  void before_read(std::uint64_t /*offset_B*/, proto::Bytes /*bytes*/, std::uint32_t /*label*/) override {}

  void on_landed(unsigned channel, proto::ConstBytes slot, sim::Time at) {
    const auto header = proto::load<udp::SlotHeader>(slot);
    std::vector<std::uint8_t> expected(options_.sizes_B.front());
    sim::fill_pattern(udp::salt_of(channel, header.index), 0, expected);
    wrong_ +=
        header.length_B == expected.size() && std::ranges::equal(slot.subspan(sizeof header, expected.size()), expected)
            ? 0U
            : 1U;
    if (header.index >= options_.rx_depth) {
      const sim::Time arrived(static_cast<std::int64_t>(header.arrived_fs));
      samples_.push_back(at - arrived);
      note_sample({arrived, at}, round_);
      timed_ = {std::min(timed_.begin, arrived), at};
    }
  }

  Options options_;
  std::uint32_t used_B_;
  std::uint32_t slot_B_;
  std::array<const software::RegisterWindow*, 2> engines_{};
  const software::Buffer* rings_ = nullptr;
  const software::Buffer* bounce_ = nullptr;
  software::DmaMemory status_;
  Round round_;
  bool is_bouncing_ = false;
  /// The slots that are landing, by offset: their bytes, and how many have come.
  std::map<std::uint64_t, std::pair<std::vector<std::uint8_t>, std::size_t>> landing_;
  std::vector<sim::Time> samples_;
  sim::Interval timed_;
  std::uint64_t wrong_ = 0;
  analysis::LimitFinder limit_{reach};
};

}  // namespace

std::unique_ptr<Workload> make_nanet(Order& order) {
  Options options = read_udp(order, {"nanet", Verb::send, true});
  const std::uint32_t size_B = options.sizes_B.front();
  if (order.duration) {
    // Each channel sends once in a period.
    const double period_ns = 8e9 * static_cast<double>(size_B * options.qps) / static_cast<double>(options.rate.bps);
    options.iterations = static_cast<std::uint64_t>(std::llround(sim::to_ns(*order.duration) / period_ns));
  }
  check_datagrams(options);
  refuse_if(options.memory == software::MemoryKind::card,
            "nanet writes to host or GPU memory; leave out --memory card");
  fit_to_nics(order, options);
  check_bar(options, std::uint64_t{options.qps} * options.rx_depth * udp::slot_B(size_B), order.facts,
            "lower -s, -r or --channels");
  if (!order.is_alone()) {
    order.warn("a scenario has one round, so nanet has no row for the bounce buffer; run it by itself for that");
  }
  return std::make_unique<Nanet>(std::move(options));
}

}  // namespace nicsim::workloads
