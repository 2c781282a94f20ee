#include <fmt/format.h>

#include <sstream>

#include "models/firmware/gdb_link.h"
#include "tests/support/process.h"
#include "tests/support/test.h"

namespace nicsim::test {
namespace {

struct Example {
  std::string command;
  std::string output;
};

/// In a `console` block, each `$ ` line is a command and what follows is all that it prints.
/// A `toml` block whose first line is `# NAME`, or a `c` block with `// NAME`, is written to that file.
std::vector<Example> examples_in(const std::filesystem::path& page) {
  std::vector<Example> examples;
  std::istringstream lines(read_file(page));
  std::string language;
  std::string body;
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with("```")) {
      if (language == "toml" || language == "c" || language == "cpp") {
        const std::size_t name = body.find(' ') + 1;
        write_file(body.substr(name, body.find('\n') - name), body);
      }
      language = line.substr(3);
      body.clear();
    } else if (language == "console" && line.starts_with("$ ")) {
      examples.push_back({line.substr(2), ""});
    } else {
      (language == "console" ? examples.back().output : body) += line + '\n';
    }
  }
  return examples;
}

/// The docs' port for GDB may be somebody else's here.
std::string with_free_port(std::string command) {
  static const std::string port = std::to_string(firmware::GdbLink(0).port());
  const std::size_t place = command.find("3333");
  return place == std::string::npos || command.find("gdb") == std::string::npos ? command
                                                                                : command.replace(place, 4, port);
}

TEST_CASE("The commands in the docs print what the docs show", "[slow]") {
  const std::filesystem::path source = NICSIM_SOURCE_DIR;
  for (const char* folder : {"examples", "traces"}) {
    std::filesystem::create_directory_symlink(source / folder, scratch() / folder);
  }
  std::vector<std::filesystem::path> pages = {source / "README.md"};
  std::ranges::copy(std::filesystem::directory_iterator(source / "docs"), std::back_inserter(pages));
  std::size_t commands = 0;
  for (const std::filesystem::path& page : pages) {
    for (const Example& example : examples_in(page)) {
      INFO(page << ": " << example.command);
      CHECK(shell(fmt::format("({}) 2>&1", with_free_port(example.command))).out == example.output);
      ++commands;
    }
  }
  CHECK(commands >= 10);
  CHECK((read_file(scratch() / "tlb_gain.svg") == read_file(source / "docs/apenet/tlb_gain.svg")));
}

}  // namespace
}  // namespace nicsim::test
