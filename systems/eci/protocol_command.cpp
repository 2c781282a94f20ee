#include "systems/eci/protocol_command.h"

#include <iostream>

#include "platforms/builder/shipped.h"
#include "systems/eci/formats/search.h"
#include "systems/eci/setup.h"

namespace nicsim::cli {

int protocol_command(const Words& words) {
  Arguments arguments(
      "usage: nicsim protocol [TABLE]\n\n"
      "Searches every state that one line can reach under a table of ECI's directory, with messages in every order.\n"
      "It prints the shortest way to two writers, a stale read, a broken promise, a missing transition or a deadlock.\n"
      "Without TABLE it takes the shipped one. A run takes a table with --set eci.protocol=TABLE.",
      {"[TABLE]"});
  bool prints = false;
  arguments.flag("print", prints, "Print the shipped table, to start one's own from");
  const std::optional operands = arguments.parse(words);
  if (!operands) {
    return kSucceeded;
  }
  const std::string path = operands->empty() ? "" : operands->front();
  if (prints && !path.empty()) {
    throw sim::InputError("--print takes no table; to save the shipped one, write: nicsim protocol --print > " + path);
  }
  if (prints) {
    std::cout << platforms::shipped_eci_protocol();
    return kSucceeded;
  }
  const proto::eci::Table table = platforms::read_eci_table(path);
  const proto::eci::Verdict verdict = search(table);
  std::cout << verdict.report(table);
  return verdict.violation ? kFailed : kSucceeded;
}

}  // namespace nicsim::cli
