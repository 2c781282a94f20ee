#include "platforms/builder/platform_file.h"

#include <fmt/format.h>
#include <toml++/toml.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "config/input_file.h"
#include "config/quantity.h"
#include "config/toml_file.h"
#include "platforms/builder/shipped.h"

namespace nicsim::platforms {
namespace {

namespace fs = std::filesystem;
using sim::InputError;

constexpr std::size_t kLongestChain = 32;

struct Source {
  std::string label;
  /// The same for two names of one file.
  std::string identity;
  fs::path folder;
  std::string text;
  sim::Settings::Giver giver = sim::Settings::Giver::user;
};

struct Value {
  std::string text;
  std::string where;
  std::optional<sim::Origin> origin;
};

/// A shipped name comes first. A path is taken from the folder of the file that names it.
Source locate(const std::string& name, const fs::path& folder, const std::string& where) {
  std::vector<std::string> names;
  for (const ShippedFile& shipped : shipped_platforms()) {
    if (shipped.name == sim::normalised(name)) {
      return {std::string(shipped.name),
              std::string(shipped.name),
              {},
              std::string(shipped.toml),
              sim::Settings::Giver::shipped_platform};
    }
    names.emplace_back(shipped.name);
  }
  const fs::path path = folder / name;
  std::error_code error;
  sim::refuse_if(!fs::exists(path, error) || fs::is_directory(path, error),
                 "{}'{}' is neither a shipped platform nor a file{}", where, path.string(),
                 sim::suggestion(name, names, "; 'nicsim list' names the shipped ones"));
  return {path.string(), fs::weakly_canonical(path, error).string(), path.parent_path(),
          sim::read_input(path, "a platform file", 1)};
}

// NOLINTNEXTLINE(misc-no-recursion)
void flatten(const toml::table& table, const std::string& prefix, const Source& source,
             std::map<std::string, Value>& into) {
  for (const auto& [name, node] : table) {
    // `key.fitted = value` gives the key a value, and says where it comes from.
    const std::string word = sim::normalised(name.str());
    const auto* label = std::ranges::find(sim::kOriginNames, word);
    const bool is_label = label != sim::kOriginNames.end() && !prefix.empty() && !node.is_table();
    const std::optional origin =
        is_label ? std::optional(static_cast<sim::Origin>(label - sim::kOriginNames.begin())) : std::nullopt;
    const std::string key = is_label ? prefix.substr(0, prefix.size() - 1) : prefix + word;
    const std::string where = fmt::format("{}:{}", source.label, node.source().begin.line);
    if (node.is_table()) {
      flatten(*node.as_table(), key + '.', source, into);
    } else {
      const auto [other, is_new] = into.emplace(key, Value{text_of(node, key, where), where, origin});
      sim::refuse_if(!is_new, "{}: {} is also set at {}; remove one", where, key, other->second.where);
    }
  }
}

// NOLINTNEXTLINE(misc-no-recursion)
std::string load(const Source& source, std::vector<Source> chain, sim::Settings& settings) {
  std::map<std::string, Value> values;
  flatten(parse_toml(source.text, source.label), "", source, values);
  sim::refuse_if(values.empty(), "{}: the file sets nothing; for the reference design, name roce100", source.label);
  if (const auto format = values.extract("format"); format && format.mapped().text != std::to_string(kPlatformFormat)) {
    throw InputError(fmt::format("{}: the file has format {}, and this nicsim reads format {}; use a newer nicsim",
                                 format.mapped().where, format.mapped().text, kPlatformFormat));
  }
  if (const auto base = values.extract("extends")) {
    const std::string where = base.mapped().where + ": extends: ";
    const Source parent = locate(base.mapped().text, source.folder, where);
    chain.push_back(source);
    if (std::ranges::count(chain, parent.identity, &Source::identity) > 0 || chain.size() > kLongestChain) {
      std::string path;
      for (const Source& link : chain) {
        path += link.label + " -> ";
      }
      throw InputError(fmt::format(
          "{}{}: {}{}; extend another platform, such as \"roce100\"", where,
          chain.size() > kLongestChain ? "more than 32 files extend one another" : "the file extends itself", path,
          parent.label));
    }
    load(parent, std::move(chain), settings);
  }
  const auto description = values.extract("description");
  settings.start_layer(source.giver);
  for (auto& [key, value] : values) {
    settings.set(key, std::move(value.text), std::move(value.where), value.origin);
  }
  return description ? description.mapped().text : std::string();
}

}  // namespace

std::string load_platform(const std::string& name_or_path, sim::Settings& settings) {
  return load(locate(name_or_path, {}, ""), {}, settings);
}

}  // namespace nicsim::platforms
