#include <fmt/format.h>

#include <map>

#include "systems/card/hardware/memory.h"
#include "tests/support/bench.h"
#include "tests/support/test.h"

namespace nicsim::memory {
namespace {

/// Keeps every command that it has given the DRAM, and tries each cycle in turn against all of them.
class NaiveChannel {
 public:
  explicit NaiveChannel(const DramConfig& config) : config_(config), refresh_due_(config.refresh_interval.count) {}

  std::int64_t issue(const Channel::Command& command) {
    for (unsigned column = 0; column < command.column_count; ++column) {
      const Given access{command.is_write ? Op::write : Op::read, command.columns.at(column), column == 0};
      const NaiveChannel before = *this;
      give_with_rows(access, command.seen.count);
      if (const std::int64_t at = log_.back().at; at >= refresh_due_) {
        *this = before;
        refresh(at / config_.refresh_interval.count * config_.refresh_interval.count);
        give_with_rows(access, command.seen.count);
      }
    }
    std::erase_if(log_, [last = log_.back().at](const Given& old) { return old.at < last - 150; });
    return log_.back().at;
  }

 private:
  enum class Op : std::uint8_t { open, close, read, write, close_all };

  struct Given {
    Op op{};
    Place place{};
    bool begins_command = false;
    std::int64_t at = 0;
  };

  /// The least distance from `a` to a later `b`, if a rule joins them.
  [[nodiscard]] std::optional<std::int64_t> distance(const Given& a, const Given& b) const {
    const DramConfig& c = config_;
    const auto is_column = [](const Given& given) { return given.op == Op::read || given.op == Op::write; };
    const bool same_bank = a.place.bank == b.place.bank;
    const bool same_group = a.place.group == b.place.group;
    const bool closes = b.op == Op::close_all || (b.op == Op::close && same_bank);
    const bool opens = a.op == Op::open && b.op == Op::open;
    const bool columns = is_column(a) && is_column(b);
    const auto rules = std::to_array<std::pair<bool, sim::Cycles>>({
        {a.op == Op::open && is_column(b) && same_bank, c.t_rcd},
        {a.op == Op::close && b.op == Op::open && same_bank, c.t_rp},
        {a.op == Op::close_all && b.op == Op::open, c.t_rp + c.refresh_time},
        {a.op == Op::open && closes, c.t_ras},
        {a.op == Op::read && closes, c.t_rtp},
        {a.op == Op::write && closes, c.write_to_precharge},
        {opens, c.t_rrd_s},
        {opens && same_group, c.t_rrd_l},
        {columns || opens, {1}},
        {columns && same_group, c.t_ccd_l},
        {a.op == Op::write && b.op == Op::read, c.write_to_read},
        {a.op == Op::read && b.op == Op::write, c.read_to_write},
        {a.begins_command && b.begins_command, c.command_cycles},
    });
    std::optional<std::int64_t> least;
    for (const auto& [applies, cycles] : rules) {
      least = applies ? std::max(least.value_or(0), cycles.count) : least;
    }
    return least;
  }

  void give(Given next, std::int64_t from) {
    const auto is_too_soon = [&](const Given& old) {
      const std::optional least = distance(old, next);
      return least && next.at < old.at + *least;
    };
    const auto is_in_window = [&](const Given& old) {
      return next.op == Op::open && old.op == Op::open && next.at < old.at + config_.t_faw.count;
    };
    next.at = from;
    while (std::any_of(log_.rbegin(), log_.rend(), is_too_soon) || std::ranges::count_if(log_, is_in_window) >= 4) {
      ++next.at;
    }
    log_.push_back(next);
  }

  void give_with_rows(const Given& access, std::int64_t seen) {
    const auto open = open_rows_.find(access.place.bank);
    if (open == open_rows_.end() || open->second != access.place.row) {
      if (open != open_rows_.end()) {
        give({Op::close, access.place}, seen);
      }
      give({Op::open, access.place}, seen);
      open_rows_[access.place.bank] = access.place.row;
    }
    give(access, seen);
  }

  void refresh(std::int64_t due) {
    give({Op::close_all}, due);
    open_rows_.clear();
    refresh_due_ = due + config_.refresh_interval.count;
  }

  DramConfig config_;
  std::int64_t refresh_due_;
  std::vector<Given> log_;
  std::map<unsigned, std::uint64_t> open_rows_;
};

TEST_CASE("A DRAM channel gives each command the first cycle that its rules allow") {
  test::Bench bench;
  for (unsigned seed = 0; seed < 12; ++seed) {
    sim::Random random(seed);
    const std::string name = fmt::format("dram{}", seed);
    const auto set = [&](const char* key, std::string value) {
      bench.settings.set(name + '.' + key, std::move(value), "test");
    };
    for (const char* key : {"t_rcd", "t_rp", "t_ras", "t_rtp", "t_rrd_s", "t_rrd_l", "t_faw", "write_to_precharge",
                            "write_to_read", "read_to_write"}) {
      if (seed >= 2 && random.chance(0.5)) {
        set(key, pick(random, "0|3ns|9ns|25ns|60ns"));
      }
    }
    set("ccd_l_cycles", pick(random, "1|2|5"));
    set("command_cycles", pick(random, "1|2|3"));
    set("mapping", pick(random, "rbc|rcb|brc"));
    set("refresh_interval", "700ns");
    set("refresh_time", "50ns");
    const DramConfig config(bench.params.child(name), seed % 2 == 0 ? Standard::hbm2 : Standard::ddr4);
    RowCounters rows(bench.scope.child(name));
    Channel channel(bench.scope.child(name), 0, config, rows);
    NaiveChannel naive(config);
    std::int64_t last = 0;
    std::int64_t seen = 0;
    std::uint64_t address = 0;
    for (unsigned i = 0; i < 250; ++i) {
      seen = std::max(seen, last - 30) + static_cast<std::int64_t>(random.below(random.chance(0.02) ? 900 : 3));
      address ^= random.chance(0.7) ? (config.channel_B() >> (1 + random.below(22))) : 0;
      const Channel::Command command =
          channel.decode({address}, random.chance(0.5) ? 32 : 64, random.chance(0.2), {seen});
      last = naive.issue(command);
      INFO("seed " << seed << ", command " << i);
      REQUIRE(channel.issue(command).count == last);
    }
  }
}

TEST_CASE("Each address mapping has its fields where Shuhai's table puts them") {
  struct Layout {
    Standard standard;
    const char* name;
    /// A letter for each bit above those of a column's bytes, lowest first.
    std::string_view bits;
  };
  test::Bench bench;
  for (const Layout& layout : {Layout{Standard::hbm2, "RBC", "CCCCCBBGGRRRRRRRRRRRRRR"},
                               {Standard::hbm2, "RCB", "BBGGCCCCCRRRRRRRRRRRRRR"},
                               {Standard::hbm2, "BRC", "CCCCCRRRRRRRRRRRRRRBBGG"},
                               {Standard::hbm2, "RGBCG", "GCCCCCBBGRRRRRRRRRRRRRR"},
                               {Standard::hbm2, "BRGCG", "GCCCCCGRRRRRRRRRRRRRRBB"},
                               {Standard::ddr4, "RBC", "CCCCCCCBBGGRRRRRRRRRRRRRRRRR"},
                               {Standard::ddr4, "RCB", "GGBBCCCCCCCRRRRRRRRRRRRRRRRR"},
                               {Standard::ddr4, "BRC", "CCCCCCCRRRRRRRRRRRRRRRRRBBGG"},
                               {Standard::ddr4, "RCBI", "GGCBBCCCCCCRRRRRRRRRRRRRRRRR"}}) {
    const std::string section = sim::normalised(fmt::format("{}{}", layout.name, layout.bits.size()));
    bench.settings.set(section + ".mapping", layout.name, "test");
    const DramConfig config(bench.params.child(section), layout.standard);
    const AddressMapping mapping(config);
    std::string found;
    for (std::uint64_t address = config.column_B(); address < config.channel_B(); address *= 2) {
      const Place place = mapping.place_of({address});
      found += place.row != 0 ? 'R' : place.group != 0 ? 'G' : place.bank != 0 ? 'B' : 'C';
    }
    CHECK(found == layout.bits);
    CHECK(mapping.place_of({config.channel_B()}).row > mapping.place_of({config.channel_B() - 1}).row);
  }
}

/// Masters on some ports of an HBM with its switch.
struct HbmMasters {
  struct Access {
    std::vector<std::uint8_t> data;
    std::function<void(sim::Payload&, sim::Time)> on_response;
  };

  HbmMasters(test::Bench& its_bench, const std::vector<unsigned>& ports)
      : bench(its_bench), hbm("hbm", bench.scope, card::Config{{bench.params, Standard::hbm2}}, ports) {
    for (const unsigned port : ports) {
      sockets
          .try_emplace(port, fmt::format("master{}", port).c_str(), bench.simulation.calendar,
                       [this](sim::Payload& payload, sim::Time at) { responses.post(at, &payload); })
          .first->second.bind(hbm.port(port));
    }
  }

  void send(unsigned port, tlm::tlm_command command, std::uint64_t address, Access access) {
    auto& payload = pool.take(command, address, {});
    payload.context = std::move(access);
    sim::prepare(payload, command, address, payload.context.data);
    sockets.at(port).send(payload, bench.scope.now());
  }

  void take_responses() {
    while (responses.ready()) {
      sim::Payload& payload = *responses.pop();
      sim::PayloadPool<Access>::of(payload).context.on_response(payload, bench.scope.now());
      payload.release();
    }
  }

  test::Bench& bench;
  card::Memory hbm;
  std::map<unsigned, sim::MemoryInitiator> sockets;
  sim::PayloadPool<Access> pool;
  sim::Process process{bench.simulation.calendar, [this] { take_responses(); }};
  sim::Inbox<sim::Payload*> responses{process};
};

TEST_CASE("Random traffic through the HBM's switch agrees with a plain memory") {
  test::Bench bench(test::Bench::Values{{"switch.enabled", "true"}, {"switch.link_bursts", "1"}});
  const std::vector<unsigned> ports = {0, 1, 2, 7, 17, 30};
  test::Module<HbmMasters> masters("masters", bench, ports);
  sim::Random random(7);
  constexpr std::size_t kRegion_B = 6000;
  constexpr unsigned kRounds = 8;
  constexpr unsigned kWrites = 20;
  unsigned reads = 0;
  // Each port sends writes that overlap, and once the last is answered another port reads them all.
  for (unsigned round = 0; round < kRounds * ports.size(); ++round) {
    bench.at(round * 150ns, [&, round] {
      // Some regions lie across the border of two channels.
      const std::uint64_t base = (256 * sim::kMiB * (1 + (round % 31))) - 3001 + (round / 31 * sim::kMiB);
      std::vector<std::uint8_t> expected(kRegion_B);
      const auto read_back = [&](std::uint64_t address, const std::vector<std::uint8_t>& bytes) {
        return [&masters, &reads, address, bytes, port = ports[random.below(ports.size())]](sim::Payload&, sim::Time) {
          masters.send(port, tlm::TLM_READ_COMMAND, address,
                       {std::vector<std::uint8_t>(bytes.size(), 0xEE), [&reads, bytes](sim::Payload& read, sim::Time) {
                          CHECK(std::ranges::equal(sim::data_of(read), bytes));
                          ++reads;
                        }});
        };
      };
      for (unsigned write = 0; write < kWrites; ++write) {
        HbmMasters::Access access{std::vector<std::uint8_t>(1 + random.below(900)),
                                  [](sim::Payload& payload, sim::Time) { CHECK(payload.is_response_ok()); }};
        std::ranges::generate(access.data, [&] { return static_cast<std::uint8_t>(random.next()); });
        const std::uint64_t offset_B = random.below(kRegion_B - access.data.size());
        std::ranges::copy(access.data, &expected[offset_B]);
        if (write + 1 == kWrites) {
          access.on_response = read_back(base, expected);
        }
        masters.send(ports[round % ports.size()], tlm::TLM_WRITE_COMMAND, base + offset_B, std::move(access));
      }
    });
  }
  bench.simulation.run();
  CHECK(reads == kRounds * ports.size());
  CHECK(masters.pool.in_use() == 0);
  CHECK(bench.simulation.buffers.in_use() == 0);
}

TEST_CASE("Without the switch, an HBM port refuses the addresses of other channels") {
  test::Bench bench;
  test::Module<HbmMasters> masters("masters", bench, std::vector{1U});
  std::map<std::uint64_t, tlm::tlm_response_status> statuses;
  const auto note = [&](sim::Payload& payload, sim::Time) {
    statuses[payload.get_address()] = payload.get_response_status();
  };
  constexpr std::uint64_t kChannel_B = 256 * sim::kMiB;
  bench.at(1ns, [&] {
    for (const std::uint64_t address : {kChannel_B - 1, kChannel_B, (2 * kChannel_B) - 32, (2 * kChannel_B) - 31}) {
      masters.send(1, tlm::TLM_WRITE_COMMAND, address, {std::vector<std::uint8_t>(32, 1), note});
    }
  });
  bench.simulation.run();
  CHECK(statuses == decltype(statuses){{kChannel_B - 1, tlm::TLM_ADDRESS_ERROR_RESPONSE},
                                       {kChannel_B, tlm::TLM_OK_RESPONSE},
                                       {(2 * kChannel_B) - 32, tlm::TLM_OK_RESPONSE},
                                       {(2 * kChannel_B) - 31, tlm::TLM_ADDRESS_ERROR_RESPONSE}});
  CHECK(bench.counter("dut.written_bytes") == 64);
}

}  // namespace
}  // namespace nicsim::memory
