#include "software/exec/command.h"

#include <elf.h>
#include <fmt/format.h>
#include <unistd.h>
#include <wordexp.h>

#include <fstream>

#include "config/quantity.h"
#include "sim/error.h"
#include "software/guest/calls.h"

namespace nicsim::exec {
namespace {

namespace fs = std::filesystem;
using sim::InputError;

std::vector<std::string> split_words(const std::string& text) {
  wordexp_t expanded{};
  if (wordexp(text.c_str(), &expanded, WRDE_NOCMD) != 0) {  // NOLINT(concurrency-mt-unsafe)
    throw InputError("close its quotes; for pipes, redirections and the like, write sh -c \"COMMAND\"");
  }
  std::vector<std::string> words(expanded.we_wordv, expanded.we_wordv + expanded.we_wordc);
  wordfree(&expanded);
  return words;
}

fs::path find_program(const std::string& name) {
  const char* path = std::getenv("PATH");  // NOLINT(concurrency-mt-unsafe)
  const bool is_path = name.find('/') != std::string::npos;
  for (const std::string& folder : sim::split(is_path ? "." : path != nullptr ? path : "/usr/bin:/bin", ':')) {
    std::error_code error;
    if (fs::path file = fs::path(folder) / name; access(file.c_str(), X_OK) == 0 && fs::is_regular_file(file, error)) {
      return file;
    }
  }
  throw InputError(fmt::format("'{}' is not a program{}", name,
                               is_path ? " that you may run" : " on the PATH; install it, or give its path"));
}

template <class Layout>
bool read_at(std::ifstream& file, std::uint64_t offset_B, Layout& into) {
  return file.seekg(static_cast<std::streamoff>(offset_B)).read(reinterpret_cast<char*>(&into), sizeof into).good();
}

void require_preloadable(const fs::path& path) {
  std::ifstream file(path, std::ios::binary);
  Elf64_Ehdr header{};
  if (!read_at(file, 0, header) || !std::equal(header.e_ident, header.e_ident + SELFMAG, ELFMAG)) {
    return;  // a script
  }
  if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != EM_X86_64) {
    throw InputError("it is for an unsupported processor; build it for x86-64");
  }
  bool has_loader = false;
  Elf64_Phdr part{};
  for (std::uint64_t i = 0; i < header.e_phnum && read_at(file, header.e_phoff + (i * header.e_phentsize), part); ++i) {
    has_loader = has_loader || part.p_type == PT_INTERP;
  }
  if (!has_loader) {
    throw InputError("it is a static binary, into which no library can be preloaded; link it dynamically");
  }
  if ((fs::status(path).permissions() & (fs::perms::set_uid | fs::perms::set_gid)) != fs::perms::none) {
    throw InputError("it is set-user-ID or set-group-ID, so no library can be preloaded; run a plain copy");
  }
}

}  // namespace

Command parse_command(unsigned node, const std::string& text) {
  try {
    Command command{node, text};
    for (std::string& word : split_words(text)) {
      const std::size_t equals = word.find('=');
      const bool is_setting = command.words.empty() && equals != std::string::npos && equals < word.find('/');
      (is_setting ? command.environment : command.words).push_back(std::move(word));
    }
    if (command.words.empty()) {
      throw InputError("it names no program");
    }
    command.file = find_program(command.words.front());
    require_preloadable(command.file);
    return command;
  } catch (const InputError& error) {
    throw InputError(fmt::format("--on node{} '{}': {}", node, text, error.what()));
  }
}

fs::path guest_library_folder() {
#ifndef __x86_64__
  throw InputError("this machine has an unsupported processor: exec runs programs on x86-64 only");
#endif
  fs::path folder = fs::read_symlink("/proc/self/exe").parent_path().parent_path() / "lib" / "nicsim";
  if (!fs::exists(folder / guest::kLibrary)) {
    throw InputError(fmt::format("{} is missing; build or install nicsim again", (folder / guest::kLibrary).string()));
  }
  return folder;
}

}  // namespace nicsim::exec
