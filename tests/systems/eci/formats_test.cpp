#include <fmt/format.h>

#include <regex>
#include <set>

#include "sim/error.h"
#include "systems/eci/formats/search.h"
#include "systems/eci/formats/wire.h"
#include "systems/eci/protocol.h"
#include "tests/support/test.h"

namespace nicsim::proto::eci {
namespace {

/// The shipped table, with the one row that begins so replaced.
std::string with_row(const std::string& state_and_event, const std::string& rows) {
  const std::regex row("\n" + std::regex_replace(state_and_event, std::regex(" "), " +") + " [^\n]*");
  const std::string shipped(nicsim::eci::shipped_table());
  REQUIRE(std::regex_search(shipped, row));
  return std::regex_replace(shipped, row, "\n" + rows);
}

std::string refusal_of(const std::string& text) {
  try {
    search(Table(text, "t"));
  } catch (const sim::InputError& error) {
    return error.what();
  }
  return "";
}

TEST_CASE("ECI scrambles lines and sizes messages as ETH's RTL does") {
  // One bit of the index at a time, with the bits that it flips.
  for (const auto& [bit, flipped] : {std::pair{0U, 0U},
                                     {5, 0b1001},
                                     {7, 0b100},
                                     {13, 0x101},
                                     {16, 0x808},
                                     {17, 0x1010},
                                     {18, 0x20},
                                     {20, 0x80},
                                     {21, 0}}) {
    CHECK(scrambled(Line{1U << bit}) == (1U << bit ^ flipped));
  }
  // Any 1 MiB covers each of the 8192 sets once.
  std::set<std::uint64_t> sets;
  for (std::uint64_t line = 0; line < 8192; ++line) {
    sets.insert(scrambled(Line{(0x1234UL * 8192) + line}) % 8192);
  }
  CHECK(sets.size() == 8192);
  CHECK(number(channel_for(pair_of(Event::r12), Line{1})) == 6);
  CHECK(number(channel_for(pair_of(Event::v31d), Line{0})) == 5);
  CHECK(number(channel_for(pair_of(Event::f21), Line{1})) == 8);
  CHECK(number(channel_for(pair_of(Event::ra3), Line{0})) == 11);
  CHECK(words_of(Event::ra2d) == 17);
  CHECK(data_words(31, 2) == 9);
  CHECK(store_words(64, 64) == 9);
  CHECK(store_words(0, 2) == 6);
  CHECK(store_words(1, 127) == 19);
  CHECK(1e9 / static_cast<double>(block_rate(12, {10'312'500'000}).hz) == within(0.001, 4.34));
}

TEST_CASE("The search passes ECI's shipped table, and needs every row of it") {
  const std::string shipped(nicsim::eci::shipped_table());
  const Verdict verdict = search(Table(shipped, "t"));
  CHECK_FALSE(verdict.violation);
  CHECK(verdict.worlds > 1000);
  // A row that the search never takes would be a race that it never tries.
  const std::regex moving_row(R"(\n([A-Z_]+) +([A-Z][A-Za-z0-9/]*) +([A-Z_]+[^\n]*))");
  std::size_t rows = 0;
  for (std::sregex_iterator row(shipped.begin(), shipped.end(), moving_row); row != std::sregex_iterator(); ++row) {
    const std::vector<std::string> events = sim::split(row->str(2), '/');
    for (const std::string& left_out : events) {
      std::string text = shipped.substr(0, static_cast<std::size_t>(row->position()));
      for (const std::string& event : events) {
        text += event == left_out ? "" : fmt::format("\n{} {} {}", row->str(1), event, row->str(3));
      }
      INFO(row->str(1) << " " << left_out);
      CHECK(search(Table(text + row->suffix().str(), "t")).violation);
      ++rows;
    }
  }
  CHECK(rows == Table(shipped, "t").transitions());
}

TEST_CASE("The search finds planted faults of each kind, by the shortest way") {
  struct Planted {
    std::string row, replacement;
    Flaw flaw;
    /// Counted by hand. A miss takes five moves: the request, the directory, memory, the directory, the grant.
    std::size_t moves;
  };
  const std::vector<Planted> all = {
      {"E LCI/LL/LW", "E LCI/LL E_A F31 wait\nE LW I_LW write", Flaw::two_writers, 8},
      {"E LCI/LL/LW", "E LCI/LW E_A F31 wait\nE LL L ack", Flaw::two_writers, 7},
      {"E V31d", "E V31d I", Flaw::broken_promise, 9},
      {"E LC/LR", "E LC E_A F32 wait\nE LR E_R read\nE_R RDDA E ack\nE_R V31/V31d/V32/V32d/V21 E\nE_R other stall",
       Flaw::stale_read, 9},
      {"S LCI/LL/LW", "S LCI/LL S_A F21 wait\nS LW S_LW write\nS_LW WDDA S ack\nS_LW V21 I_LW\nS_LW other stall",
       Flaw::stale_read, 8},
      {"S LCI/LL/LW", "S LL/LW S_A F21 wait\nS LCI S ack", Flaw::broken_promise, 7},
      // Only a request that overtakes the victim before it gets here.
      {"S R12/R13", "S R13 stall", Flaw::missing_transition, 8},
      {"I R13/R23", "I R13/R23 E RA3", Flaw::missing_transition, 3},
      {"I_LW WDDA", "I_LW WDDA I", Flaw::deadlock, 4},
      {"S_V V21", "S_V V21 S_V", Flaw::deadlock, 10},
      {"L UL", "L UL I_W", Flaw::deadlock, 4},
      {"IS_R RDDA", "IS_R RDDA IS_R read", Flaw::deadlock, 1},
      {"IS_R RDDA", "IS_R RDDA IS_R read read", Flaw::endless_messages, 21},
  };
  for (const Planted& planted : all) {
    const Table table(with_row(planted.row, planted.replacement), "t");
    const Verdict verdict = search(table);
    INFO(planted.replacement << "\n" << verdict.report(table));
    CHECK((verdict.violation && verdict.violation->flaw == planted.flaw));
    CHECK(verdict.trace.size() == planted.moves);
  }
  // ETH's other variant grants the only copy to a reader. That is no fault.
  CHECK_FALSE(search(Table(with_row("I R12", "I R12 IE_R read"), "t")).violation);
}

TEST_CASE("A table that ECI's directory cannot run is refused with its line") {
  const std::vector<std::pair<std::string, std::string>> all = {
      {"", "t:1: the file is empty"},
      {"S V21 S", "t:1: no row is for the state I"},
      {"I R12", "t:1: a row is STATE EVENT NEXT"},
      {"I R14 I", "t:1: 'r14' is no event; choose from R12"},
      {"\nI R12 J", "t:2: no row is for the state 'J'"},
      {"I R12 I fetch", "t:1: 'fetch' is no action"},
      {"I R12 I\nI R13/R12 stall", "t:2: line 1 already says what R12 does in I"},
      {"I V21 stall", "t:1: V21 may not stall"},
      {"I R12 I RA2d", "t:1: RA2d cannot follow R12"},
      {"I V31 I write", "t:1: write cannot follow V31"},
      {"I R12 I wait", "t:1: wait cannot follow R12"},
      {"I other I", "t:1: the other requests can only stall"},
      {"I R12 I read read read read read", "t:1: a row may have 4 actions"},
      {"I V21 S\nS V21 I", "t:1: V21 cannot wait for a free way"},
      {"state event next\n", "t:1: no row follows the heading"},
  };
  for (const auto& [text, message] : all) {
    CHECK_CONTAINS(refusal_of(text), message);
  }
  std::string many;
  for (int state = 0; state < 300; ++state) {
    many += fmt::format("S{} other stall\n", state);
  }
  CHECK_CONTAINS(refusal_of(many), "t:250: a table may have 250 states");
  CHECK_THROWS_AS(search(Table(nicsim::eci::shipped_table(), "t"), 100), sim::InputError);
}

}  // namespace
}  // namespace nicsim::proto::eci
