#include "sim/alarms.h"

#include <vector>

#include "sim/tickets.h"
#include "tests/support/test.h"

namespace nicsim::test {
namespace {

TEST_CASE("Alarms ring in order of time and then of owner, once each, and can only be brought forward") {
  sim::Alarms alarms;
  CHECK(alarms.set(3, sim::Time(50)));
  CHECK(alarms.set(1, sim::Time(90)));
  CHECK(alarms.set(1, sim::Time(50)));
  CHECK_FALSE(alarms.set(3, sim::Time(70)));
  CHECK(alarms.set(2, sim::Time(10)));
  CHECK(alarms.set(0, sim::Time(20)));
  alarms.cancel(0);
  CHECK(alarms.next() == sim::Time(10));
  CHECK_FALSE(alarms.take_due(sim::Time(9)));
  std::vector<std::uint32_t> rung;
  while (const std::optional owner = alarms.take_due(sim::Time(100))) {
    rung.push_back(*owner);
  }
  CHECK(rung == std::vector<std::uint32_t>{2, 1, 3});
  CHECK(alarms.next() == sim::kNever);
}

TEST_CASE("A table of tickets hands out the last that came back, and grows only when none has") {
  sim::TicketTable<int> table;
  for (std::uint32_t ticket = 0; ticket < 3; ++ticket) {
    CHECK(table.take() == ticket);
  }
  table.give_back(0);
  table.give_back(1);
  CHECK(table.in_use() == 1);
  for (const std::uint32_t ticket : {1U, 0U, 3U}) {
    CHECK(table.take() == ticket);
  }
}

TEST_CASE("A queue of tickets finds its entries, and none from before it was cleared") {
  sim::TicketQueue<int> queue;
  queue.push(10);
  queue.push(11);
  CHECK(queue.pop() == 10);
  CHECK_FALSE(queue.holds(0));
  CHECK(queue.at(1) == 11);
  queue.clear();
  queue.push(12);
  CHECK_FALSE(queue.holds(1));
  CHECK(queue.at(2) == 12);
}

}  // namespace
}  // namespace nicsim::test
