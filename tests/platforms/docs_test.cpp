#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <set>
#include <sstream>
#include <string>
#include <vector>

#include "models/firmware/gdb_link.h"
#include "tests/support/process.h"
#include "tests/support/test.h"

namespace nicsim::test {
namespace {

/// Pages are named by their path from here.
std::filesystem::path manual_root() { return NICSIM_SOURCE_DIR; }

std::vector<std::filesystem::path> manual_pages() {
  std::vector<std::filesystem::path> pages = {"README.md", "CHANGELOG.md"};
  for (const auto& entry : std::filesystem::recursive_directory_iterator(manual_root() / "docs")) {
    if (entry.path().extension() == ".md") {
      pages.push_back(entry.path().lexically_relative(manual_root()));
    }
  }
  return pages;
}

struct ManualPage {
  struct Block {
    std::string language;
    std::string text;
  };

  /// The lines outside the fenced blocks.
  std::vector<std::string> prose;
  std::vector<Block> blocks;
};

ManualPage read_manual_page(const std::filesystem::path& path) {
  ManualPage page;
  std::istringstream lines(read_file(manual_root() / path));
  bool is_in_block = false;
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with("```")) {
      is_in_block = !is_in_block;
      if (is_in_block) {
        page.blocks.push_back({.language = line.substr(3), .text = ""});
      }
    } else if (is_in_block) {
      page.blocks.back().text += line + '\n';
    } else {
      page.prose.push_back(line);
    }
  }
  return page;
}

struct Example {
  std::string command;
  std::string output;
};

/// In a `console` block, each `$ ` line is a command, and the lines after it are all that it prints.
std::vector<Example> examples_in(const std::string& console) {
  REQUIRE(console.starts_with("$ "));
  std::vector<Example> examples;
  std::istringstream lines(console);
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with("$ ")) {
      examples.push_back({.command = line.substr(2), .output = ""});
    } else {
      examples.back().output += line + '\n';
    }
  }
  return examples;
}

/// A `toml` block that begins with `# NAME`, or a `c` or `cpp` block that begins with `// NAME`, is that file. Other
/// blocks have an empty name.
std::string file_name_of(const ManualPage::Block& block) {
  const bool is_source = block.language == "toml" || block.language == "c" || block.language == "cpp";
  const std::string comment = block.language == "toml" ? "# " : "// ";
  return is_source && block.text.starts_with(comment)
             ? block.text.substr(comment.size(), block.text.find('\n') - comment.size())
             : "";
}

/// The docs' port for GDB may be somebody else's here.
std::string with_free_port(std::string command) {
  static const std::string port = std::to_string(firmware::GdbLink(0).port());
  const std::size_t place = command.find("3333");
  return place == std::string::npos || command.find("gdb") == std::string::npos ? command
                                                                                : command.replace(place, 4, port);
}

/// Runs a page in a new folder, at the page's own path under the scratch folder, so that no page can lean on the files
/// of another. Returns the number of its commands.
std::size_t run_manual_page(const std::filesystem::path& page) {
  std::filesystem::create_directories(scratch() / page);
  for (const char* folder : {"examples", "traces"}) {
    std::filesystem::create_directory_symlink(manual_root() / folder, scratch() / page / folder);
  }
  std::size_t commands = 0;
  for (const ManualPage::Block& block : read_manual_page(page).blocks) {
    if (const std::string name = file_name_of(block); !name.empty()) {
      write_file((page / name).string(), block.text);
    } else if (block.language == "console") {
      for (const Example& example : examples_in(block.text)) {
        INFO(page << ": " << example.command);
        CHECK(shell(fmt::format("cd {} && ({}) 2>&1", page.string(), with_free_port(example.command))).out ==
              example.output);
        ++commands;
      }
    }
  }
  return commands;
}

/// The folders with the most commands have a case each, so that CTest can run them side by side. The pages of all other
/// folders form one more group, whose name is empty.
std::size_t run_manual_group(const std::string& group) {
  const std::set<std::string> folders_with_a_case = {"guides", "reference", "systems"};
  std::size_t commands = 0;
  for (const std::filesystem::path& page : manual_pages()) {
    const std::string folder = page.parent_path().filename().string();
    if (group == (folders_with_a_case.contains(folder) ? folder : "")) {
      commands += run_manual_page(page);
    }
  }
  return commands;
}

TEST_CASE("The commands in the manual's guides print what it shows", "[slow]") {
  CHECK(run_manual_group("guides") >= 10);
}

TEST_CASE("The commands in the manual's reference print what it shows", "[slow]") {
  CHECK(run_manual_group("reference") >= 10);
}

TEST_CASE("The commands on the pages of the systems print what they show", "[slow]") {
  CHECK(run_manual_group("systems") >= 10);
  CHECK((read_file(scratch() / "docs/systems/apenet.md/tlb_gain.svg") ==
         read_file(manual_root() / "docs/images/tlb_gain.svg")));
}

TEST_CASE("The commands in the README and the rest of the manual print what they show", "[slow]") {
  CHECK(run_manual_group("") >= 10);
}

/// The anchors that GitHub gives to a page's headings: lower case, with hyphens for blanks and no other punctuation.
std::set<std::string> anchors_of(const std::filesystem::path& page) {
  std::set<std::string> anchors;
  for (const std::string& line : read_manual_page(page).prose) {
    if (!line.starts_with('#')) {
      continue;
    }
    std::string anchor;
    for (const char letter : line.substr(line.find(' ') + 1)) {
      const auto code = static_cast<unsigned char>(letter);
      if (letter == ' ' || letter == '-') {
        anchor += '-';
      } else if (std::isalnum(code) != 0 || letter == '_') {
        anchor += static_cast<char>(std::tolower(code));
      }
    }
    anchors.insert(anchor);
  }
  return anchors;
}

/// The targets of a page's links and images, except those on the web.
std::vector<std::string> relative_links_in(const std::filesystem::path& page) {
  std::vector<std::string> links;
  for (const std::string& line : read_manual_page(page).prose) {
    for (std::size_t at = line.find("]("); at != std::string::npos; at = line.find("](", at + 1)) {
      const std::string link = line.substr(at + 2, line.find(')', at) - at - 2);
      if (link.find("://") == std::string::npos) {
        links.push_back(link);
      }
    }
  }
  return links;
}

/// Whether cmake/package.cmake installs this file or folder beside the manual.
bool is_installed_with_manual(const std::filesystem::path& path) {
  const std::filesystem::path top = *path.begin();
  return top == "README.md" || top == "CHANGELOG.md" || top == "docs" || top == "examples" ||
         (path.parent_path() == "platforms" && path.extension() == ".toml");
}

/// What is wrong with a link on a page, or nothing.
std::string fault_of_link(const std::filesystem::path& page, const std::string& link) {
  const std::size_t hash = link.find('#');
  const std::filesystem::path target =
      hash == 0 ? page : (page.parent_path() / link.substr(0, hash)).lexically_normal();
  if (!std::filesystem::exists(manual_root() / target)) {
    return "no such file";
  }
  if (!is_installed_with_manual(target)) {
    return "not installed";
  }
  return hash == std::string::npos || anchors_of(target).contains(link.substr(hash + 1)) ? "" : "no such heading";
}

TEST_CASE("Every link in the manual leads to a file and a heading that are installed with it") {
  std::size_t links = 0;
  for (const std::filesystem::path& page : manual_pages()) {
    for (const std::string& link : relative_links_in(page)) {
      INFO(page << ": " << link);
      CHECK(fault_of_link(page, link) == "");
      ++links;
    }
  }
  CHECK(links >= 100);
  CHECK(fault_of_link("docs/README.md", "absent.md") == "no such file");
  CHECK(fault_of_link("docs/README.md", "../traces/README.md") == "not installed");
  CHECK(fault_of_link("docs/README.md", "../README.md#absent") == "no such heading");
}

TEST_CASE("The manual's contents name every page") {
  const std::vector<std::string> links = relative_links_in("docs/README.md");
  for (const std::filesystem::path& page : manual_pages()) {
    if (page.parent_path().parent_path() == "docs") {
      INFO(page);
      CHECK(std::ranges::count(links, page.lexically_relative("docs").string()) > 0);
    }
  }
}

}  // namespace
}  // namespace nicsim::test
