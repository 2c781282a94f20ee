#include "config/fault.h"

#include <fmt/format.h>

#include <algorithm>

#include "config/catalogue.h"
#include "config/input_file.h"
#include "config/node_name.h"
#include "config/numerals.h"
#include "config/params.h"

namespace nicsim::sim {

std::string fault_actions(std::string_view separator) {
  std::vector<std::string_view> actions;
  std::ranges::transform(Catalogue<FaultKind>::all(), std::back_inserter(actions), &FaultKind::action);
  return fmt::to_string(fmt::join(actions, separator));
}

Fault::Fault(std::string_view its_text, unsigned nodes) : text(its_text) {
  at_place("--fault " + text, [&] { parse(nodes); });
}

void Fault::parse(unsigned nodes) {
  const std::size_t colon = text.find(':');
  kind = &Catalogue<FaultKind>::all()[parse_choice(text.substr(0, colon), fault_actions("|"))];
  refuse_if(colon == std::string::npos || colon + 1 == text.size(),
            "it needs a selector, as in drop:node=0,frame=3 or drop:rate=1e-3");
  const std::vector<std::string> keys = split(kind->keys, ' ');
  for (const std::string& item : split(text.substr(colon + 1), ',')) {
    const std::size_t equals = item.find('=');
    const std::string key = normalised(item.substr(0, equals));
    refuse_if(equals == std::string::npos || std::ranges::count(keys, key) == 0,
              "'{}' is not KEY=VALUE with one of the keys {}{}", item, fmt::join(keys, ", "),
              equals == std::string::npos ? "" : suggestion(key, keys));
    refuse_if(!values_.emplace(key, normalised(item.substr(equals + 1))).second,
              "'{}' is given twice; use one --fault for each value", key);
  }
  if (const std::optional name = word("node")) {
    const std::optional number = node_number(*name);
    node = parse_number(number ? std::to_string(*number) : *name, fmt::format("0..{}", nodes - 1));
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
  const double value = exact_number<double>(given->substr(0, given->size() - (is_percent ? 1 : 0))).value_or(-1) /
                       (is_percent ? 100 : 1);
  refuse_if(!(value >= 0 && value <= 1), "'{}' is not a share from 0 to 1; write it as 0.001, 1e-3 or 0.1%", *given);
  return value;
}

void Fault::require(bool is_complete, std::string_view remedy) const { refuse_if(!node || !is_complete, "{}", remedy); }

void Fault::refuse(std::string_view problem) const { throw InputError(fmt::format("--fault {}: {}", text, problem)); }

std::uint64_t parse_number(const std::string& text, std::string_view allowed) {
  const std::optional hex = text.starts_with("0x") ? exact_number<std::uint64_t>(text.substr(2), 16) : std::nullopt;
  return parse_quantity(hex ? std::to_string(*hex) : text, Dimension::count, allowed);
}

}  // namespace nicsim::sim
