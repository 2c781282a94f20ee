#include "config/fault.h"

#include <fmt/format.h>

#include <charconv>

#include "config/catalogue.h"
#include "config/node_name.h"
#include "config/params.h"
#include "sim/error.h"

namespace nicsim::sim {

std::string fault_actions(std::string_view separator) {
  std::vector<std::string_view> actions;
  std::ranges::transform(Catalogue<FaultKind>::all(), std::back_inserter(actions), &FaultKind::action);
  return fmt::to_string(fmt::join(actions, separator));
}

Fault::Fault(std::string_view its_text, unsigned nodes) : text(its_text) {
  try {
    parse(nodes);
  } catch (const InputError& error) {
    refuse(error.what());
  }
}

void Fault::parse(unsigned nodes) {
  const std::size_t colon = text.find(':');
  kind = &Catalogue<FaultKind>::all()[parse_choice(text.substr(0, colon), fault_actions("|"))];
  if (colon == std::string::npos || colon + 1 == text.size()) {
    throw InputError("it needs a selector, as in drop:node=0,frame=3 or drop:rate=1e-3");
  }
  const std::vector<std::string> keys = split(kind->keys, ' ');
  for (const std::string& item : split(text.substr(colon + 1), ',')) {
    const std::size_t equals = item.find('=');
    const std::string key = normalised(item.substr(0, equals));
    if (equals == std::string::npos || std::ranges::count(keys, key) == 0) {
      throw InputError(fmt::format("'{}' is not KEY=VALUE with one of the keys {}{}", item, fmt::join(keys, ", "),
                                   equals == std::string::npos ? "" : suggestion(key, keys)));
    }
    if (!values_.emplace(key, normalised(item.substr(equals + 1))).second) {
      throw InputError(fmt::format("'{}' is given twice; use one --fault for each value", key));
    }
  }
  if (const std::optional name = word("node")) {
    node = parse_node(*name, nodes);
  }
  kind->check(*this);
}

std::optional<std::string> Fault::word(const std::string& key) const {
  const auto found = values_.find(key);
  return found != values_.end() ? std::optional(found->second) : std::nullopt;
}

std::optional<std::uint64_t> Fault::number(const std::string& key, std::string_view allowed) const {
  const std::optional given = word(key);
  return given ? std::optional(parse_number(*given, allowed)) : std::nullopt;
}

std::optional<Time> Fault::time(const std::string& key, std::string_view allowed) const {
  const std::optional given = word(key);
  return given ? std::optional(parse_time(*given, allowed)) : std::nullopt;
}

std::optional<std::size_t> Fault::choice(const std::string& key, std::string_view allowed) const {
  const std::optional given = word(key);
  return given ? std::optional(parse_choice(*given, allowed)) : std::nullopt;
}

std::optional<double> Fault::rate() const {
  const std::optional given = word("rate");
  if (!given) {
    return std::nullopt;
  }
  const bool is_percent = given->ends_with('%');
  const char* end = given->data() + given->size() - (is_percent ? 1 : 0);
  double value = 0;
  const bool is_number = std::from_chars(given->data(), end, value) == std::from_chars_result{end, std::errc()};
  value /= is_percent ? 100 : 1;
  if (!is_number || !(value >= 0 && value <= 1)) {
    throw InputError(fmt::format("'{}' is not a share from 0 to 1; write it as 0.001, 1e-3 or 0.1%", *given));
  }
  return value;
}

void Fault::require(bool is_complete, std::string_view remedy) const {
  if (!node || !is_complete) {
    throw InputError(std::string(remedy));
  }
}

void Fault::refuse(std::string_view problem) const { throw InputError(fmt::format("--fault {}: {}", text, problem)); }

std::uint64_t parse_number(const std::string& text, std::string_view allowed) {
  std::uint64_t value = 0;
  const char* end = text.data() + text.size();
  const bool is_hex = text.starts_with("0x") &&
                      std::from_chars(text.data() + 2, end, value, 16) == std::from_chars_result{end, std::errc()};
  return parse_quantity(is_hex ? std::to_string(value) : text, Dimension::count, allowed);
}

}  // namespace nicsim::sim
