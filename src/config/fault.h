#pragma once

#include <map>
#include <optional>
#include <string>

#include "sim/firings.h"
#include "sim/units.h"

namespace nicsim::sim {

class Fault;

/// A part of a system: an action of `--fault ACTION:KEY=VALUE,...`. A block that it can hit says so with
/// `Scope::fault_point`.
struct FaultKind {
  /// A fault that is not on the cables names its `node`. One on a NIC cannot hit a node that has none.
  enum class Site : std::uint8_t { cables, node, nic };

  std::string_view action;
  Site site = Site::nic;
  /// The keys that it takes, with blanks between. With `device`, it hits `nic0` unless that is given.
  std::string keys;
  /// Reads the values once before anything is built, and throws an InputError if they are wrong.
  void (*check)(const Fault&) = nullptr;
  /// Why a node may have no point for it, and the remedy.
  std::string_view if_absent{};
};

/// One `--fault`. Its readers give nothing for a key that is left out, and throw an InputError for a wrong value.
class Fault {
 public:
  /// Throws an InputError that says what is wrong.
  Fault(std::string_view its_text, unsigned nodes);

  std::string text;
  const FaultKind* kind = nullptr;
  std::optional<unsigned> node;
  Firings firings;

  [[nodiscard]] std::optional<std::string> word(const std::string& key) const;
  [[nodiscard]] std::optional<std::uint64_t> number(const std::string& key,
                                                    std::string_view allowed = "1..1000000000000") const;
  [[nodiscard]] std::optional<Time> time(const std::string& key, std::string_view allowed = "0..3600s") const;
  /// The place of its value in `allowed`, which is written `a|b|c`.
  [[nodiscard]] std::optional<std::size_t> choice(const std::string& key, std::string_view allowed) const;
  /// The value of `rate`, a share from 0 to 1.
  [[nodiscard]] std::optional<double> rate() const;

  /// For the `check` of a fault on a node: throws `remedy` unless the fault names its node and `is_complete`.
  void require(bool is_complete, std::string_view remedy) const;
  /// Throws an InputError that begins with the fault's text.
  [[noreturn]] void refuse(std::string_view problem) const;

 private:
  void parse(unsigned nodes);

  std::map<std::string, std::string> values_;
};

/// The actions of all kinds of fault, with `separator` between.
std::string fault_actions(std::string_view separator);

/// It takes hexadecimal too, which is how Wireshark shows QPs and opcodes.
std::uint64_t parse_number(const std::string& text, std::string_view allowed);

}  // namespace nicsim::sim
