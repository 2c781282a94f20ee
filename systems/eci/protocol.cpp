#include "systems/eci/protocol.h"

#include <iostream>

#include "config/input_file.h"
#include "systems/eci/formats/search.h"

namespace nicsim::eci {

proto::eci::Table read_table(const std::string& path) {
  using proto::eci::Table;
  return path.empty() ? Table(shipped_table(), "the shipped table")
                      : Table(sim::read_input(path, "a protocol table", Table::kMostFile_MiB), path);
}

int protocol_command(const cli::Words& words) {
  cli::Arguments arguments(
      "usage: nicsim protocol [TABLE]\n\n"
      "Searches every state that one line can reach under a table of ECI's directory, with messages in every order.\n"
      "It prints the shortest way to two writers, a stale read, a broken promise, a missing transition or a deadlock.\n"
      "Without TABLE it takes the shipped one. A run takes a table with --set eci.protocol=TABLE.",
      {"[TABLE]"});
  bool prints = false;
  arguments.flag("print", prints, "Print the shipped table, to start one's own from");
  const cli::Words operands = arguments.parse(words);
  const std::string path = operands.empty() ? "" : operands.front();
  sim::refuse_if(prints && !path.empty(),
                 "--print takes no table; to save the shipped one, write: nicsim protocol --print > {}", path);
  if (prints) {
    std::cout << shipped_table();
    return cli::kSucceeded;
  }
  const proto::eci::Table table = read_table(path);
  const proto::eci::Verdict verdict = search(table);
  std::cout << verdict.report(table);
  return verdict.violation ? cli::kFailed : cli::kSucceeded;
}

}  // namespace nicsim::eci
