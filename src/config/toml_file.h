#pragma once

#include <toml++/toml.h>

#include <string>

namespace nicsim::platforms {

/// Throws an InputError with `label` and the line.
toml::table parse_toml(const std::string& text, const std::string& label);

/// A value as a user would write it after `--set KEY=`. `where` and `key` are for an InputError.
std::string text_of(const toml::node& node, const std::string& key, const std::string& where);

}  // namespace nicsim::platforms
