// Each timed resource against a naive model that ticks every cycle, under seeded random traffic.

#include <deque>
#include <list>

#include "sim/arbiter.h"
#include "sim/bounded_queue.h"
#include "sim/cache.h"
#include "sim/credit_pool.h"
#include "sim/random.h"
#include "sim/serialiser.h"
#include "tests/support/test.h"

namespace nicsim::sim {
namespace {

constexpr std::uint64_t kCmacHz = 322'265'625;
constexpr int kItems = 2000;

/// By long division, which the clock avoids.
Time edge(std::int64_t cycle, std::uint64_t hz = kCmacHz) {
  __extension__ using Wide = __int128;
  return Time(static_cast<std::int64_t>(Wide{cycle} * 1'000'000'000'000'000 / hz));
}

struct Item {
  Time ready;
  std::uint32_t size;
};

/// Bursts and pauses, at instants on and between the edges.
std::vector<Item> traffic(Random& random, std::uint32_t largest) {
  std::vector<Item> items;
  std::int64_t cycle = 0;
  while (items.size() < kItems) {
    cycle += 1 + static_cast<std::int64_t>(random.below(random.chance(0.1) ? 60 : 4));
    items.push_back({edge(cycle) + Time(random.chance(0.5) ? 0 : random.below(3'000'000)),
                     1 + static_cast<std::uint32_t>(random.below(largest))});
  }
  return items;
}

TEST_CASE("A clock never drifts and finds the next edge exactly") {
  Random random(1);
  for (const std::uint64_t hz :
       {kCmacHz, std::uint64_t{500'000'000}, std::uint64_t{31'423'671'794}, std::uint64_t{10'000'019}}) {
    const Clock clock({hz});
    CHECK(clock.cycle_at({}).count == 0);
    for (int i = 0; i < kItems; ++i) {
      const auto cycle = 1 + static_cast<std::int64_t>(random.below(500'000'000));
      REQUIRE(clock.time_of({cycle}) == edge(cycle, hz));
      REQUIRE(clock.cycle_at(edge(cycle, hz) - kInstant).count == cycle);
      REQUIRE(clock.cycle_at(edge(cycle, hz)).count == cycle);
      REQUIRE(clock.cycle_at(edge(cycle, hz) + kInstant).count == cycle + 1);
    }
  }
  CHECK(Clock({kCmacHz}).time_of({std::int64_t{kCmacHz} * 3000}) == 3000s);
}

TEST_CASE("A serialiser matches a bus that moves one beat a tick") {
  Random random(2);
  const std::vector<Item> items = traffic(random, 500);
  Resource resource;
  Serialiser serialiser(resource, Clock({kCmacHz}), 64);
  std::int64_t cycle = 0;
  Time busy{};
  for (const Item& item : items) {
    for (; edge(cycle) < item.ready; ++cycle) {
    }
    const Time begin = edge(cycle);
    for (std::int64_t left_B = item.size; left_B > 0; left_B -= 64) {
      ++cycle;
    }
    busy += edge(cycle) - begin;
    const Interval slot = serialiser.send(item.ready, item.size);
    REQUIRE(slot.begin == begin);
    REQUIRE(slot.end == edge(cycle));
  }
  CHECK(resource.time == busy);
}

TEST_CASE("A serialiser times a train as it times its members one by one") {
  Random random(3);
  Resource single_load;
  Resource train_load;
  Serialiser single(single_load, Clock({kCmacHz}));
  Serialiser train(train_load, Clock({kCmacHz}));
  std::vector<Time> times;
  std::vector<Time> expected;
  for (const Item& item : traffic(random, 1)) {
    times.push_back(item.ready);
    expected.push_back(single.occupy(item.ready + 5ns, {3}).end);
  }
  train.occupy_each(times, 5ns, {3});
  CHECK(times == expected);
  CHECK(train_load.time == single_load.time);
}

TEST_CASE("A cut-through item ends one cycle after it has arrived, or at the pace of the bus") {
  Resource resource;
  Serialiser bus(resource, Clock({1'000'000'000}), 8);
  CHECK(bus.cut_through({10ns, 100ns}, 80).end == 101ns);
  CHECK(bus.cut_through({200ns, 205ns}, 800).end == 300ns);
}

TEST_CASE("A pipeline matches a shift register") {
  constexpr int kLatency = 7;
  constexpr int kInterval = 3;
  Random random(4);
  const std::vector<Item> items = traffic(random, 1);
  std::vector<Time> exits;
  std::deque<bool> stages(kLatency);
  std::size_t next = 0;
  for (std::int64_t cycle = 0, blocked = 0; exits.size() < items.size(); ++cycle, --blocked) {
    const bool enters = next < items.size() && blocked <= 0 && items[next].ready <= edge(cycle);
    next += enters ? 1 : 0;
    blocked = enters ? kInterval : blocked;
    stages.push_back(enters);
    if (stages.front()) {
      exits.push_back(edge(cycle));
    }
    stages.pop_front();
  }
  Resource resource;
  Pipeline pipeline(resource, Clock({kCmacHz}), {kLatency}, {kInterval});
  for (std::size_t i = 0; i < items.size(); ++i) {
    REQUIRE(pipeline.enter(items[i].ready) == exits[i]);
  }
}

TEST_CASE("A credit pool matches a counter that is looked at every tick") {
  Random random(5);
  Resource resource;
  CreditPool<> pool(resource, 20);
  std::int64_t free = 20;
  std::multimap<std::int64_t, std::int64_t> returns;
  std::int64_t cycle = 0;
  std::int64_t stalled = 0;
  for (int i = 0; i < kItems; ++i) {
    const auto amount = 1 + static_cast<std::int64_t>(random.below(12));
    const std::int64_t wanted = cycle += static_cast<std::int64_t>(random.below(6));
    for (;; ++cycle, ++stalled) {
      for (; !returns.empty() && returns.begin()->first <= cycle; returns.erase(returns.begin())) {
        free += returns.begin()->second;
      }
      if (free >= amount) {
        break;
      }
    }
    free -= amount;
    REQUIRE(pool.available_at(amount, wanted * 1ns) == cycle * 1ns);
    pool.take(amount, cycle * 1ns, wanted * 1ns);
    const std::int64_t back = cycle + 1 + static_cast<std::int64_t>(random.below(25));
    returns.emplace(back, amount);
    pool.give(amount, back * 1ns);
  }
  CHECK(stalled > 0);
  CHECK(resource.time == stalled * 1ns);
  CHECK(pool.available_at(21, {}) == kNever);
}

TEST_CASE("A bounded queue keeps order, tickets and its time spent full") {
  Random random(6);
  Resource resource;
  BoundedQueue<int> queue(resource, 5);
  std::deque<int> model;
  std::int64_t full_cycles = 0;
  for (int cycle = 0; cycle < kItems || !model.empty(); ++cycle) {
    if (!model.empty() && random.chance(0.45)) {
      REQUIRE(queue.pop(cycle * 1ns) == model.front());
      model.pop_front();
    }
    REQUIRE(queue.full() == (model.size() == 5));
    if (cycle < kItems && model.size() < 5 && random.chance(0.6)) {
      const auto ticket = queue.next_ticket();
      queue.push(cycle, cycle * 1ns);
      model.push_back(cycle);
      REQUIRE(queue.at(ticket) == cycle);
    }
    full_cycles += model.size() == 5 ? 1 : 0;
  }
  CHECK(full_cycles > 0);
  CHECK(resource.time == full_cycles * 1ns);
}

TEST_CASE("An arbiter grants the client that has waited longest, tick by tick") {
  Random random(7);
  Arbiter arbiter;
  std::array<int, 9> waiting_since{};  // 0 for idle
  for (int cycle = 1; cycle < kItems; ++cycle) {
    const auto client = static_cast<std::uint32_t>(random.below(waiting_since.size()));
    arbiter.request(client);
    waiting_since.at(client) = waiting_since.at(client) == 0 ? cycle : waiting_since.at(client);
    if (random.chance(0.6)) {
      auto* oldest = std::ranges::min_element(waiting_since, {}, [](int since) { return since == 0 ? kItems : since; });
      REQUIRE(arbiter.grant() == oldest - waiting_since.begin());
      *oldest = 0;
    }
    REQUIRE(arbiter.idle() == (std::ranges::max(waiting_since) == 0));
  }
}

TEST_CASE("A cache matches lists kept in order of use") {
  Random random(8);
  for (const auto& [entries, ways] : {std::pair{16U, 4U}, {12U, 4U}, {8U, 1U}, {5U, 8U}}) {
    Cache<std::uint64_t> cache(entries, ways);
    const std::size_t depth = std::min(entries, ways);
    std::vector<std::list<std::uint64_t>> sets(entries / depth);
    for (int i = 0; i < kItems; ++i) {
      const std::uint64_t key = random.below(2ULL * entries);
      std::list<std::uint64_t>& set = sets[key % sets.size()];
      const bool is_hit = set.remove(key) > 0;
      set.push_front(key);
      set.resize(std::min(set.size(), depth));
      REQUIRE(cache.contains(key) == is_hit);
      if (const std::uint64_t* value = cache.find(key)) {
        REQUIRE(*value == 3 * key);
      } else {
        REQUIRE(!is_hit);
        cache.insert(key, 3 * key);
      }
    }
  }
  Cache<int> none(0, 8);
  none.insert(1, 1);
  CHECK(none.find(1) == nullptr);
}

}  // namespace
}  // namespace nicsim::sim
