#include "config/input_file.h"

#include <algorithm>
#include <array>
#include <fstream>

#include "sim/units.h"

namespace nicsim::sim {

std::string read_bytes(const std::filesystem::path& path, std::string_view what, std::size_t most_MiB) {
  std::ifstream file(path, std::ios::binary);
  std::string text;
  std::array<char, 64 * kKiB> chunk{};
  while (file && text.size() <= most_MiB * kMiB) {
    file.read(chunk.data(), chunk.size());
    text.append(chunk.data(), static_cast<std::size_t>(file.gcount()));
  }
  refuse_if(text.size() > most_MiB * kMiB, "{}: {} may not be larger than {} MiB", path.string(), what, most_MiB);
  refuse_if(!file.eof(), "{}: the file cannot be read", path.string());
  return text;
}

std::string read_input(const std::filesystem::path& path, std::string_view what, std::size_t most_MiB) {
  std::string text = read_bytes(path, what, most_MiB);
  refuse_if(text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF"),
            "{}:1: the file is in UTF-16. Save the file as UTF-8", path.string());
  return text.erase(0, text.starts_with("\xEF\xBB\xBF") ? 3 : 0);
}

void for_each_line(std::string_view text, const std::string& label,
                   const std::function<void(const std::string&, std::size_t)>& read) {
  for (std::size_t number = 1; !text.empty(); ++number) {
    const std::string line(text.begin(), std::ranges::find_first_of(text, std::string_view("\r\n")));
    text.remove_prefix(line.size());
    text.remove_prefix(std::min<std::size_t>(text.size(), text.starts_with("\r\n") ? 2 : 1));
    try {
      read(line, number);
    } catch (const InputError& error) {
      throw InputError(fmt::format("{}:{}: {}", label, number, error.what()));
    }
  }
}

}  // namespace nicsim::sim
