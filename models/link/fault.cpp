#include "models/link/fault.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <map>

#include "config/params.h"
#include "proto/wire/opcode.h"
#include "sim/error.h"

namespace nicsim::link {
namespace {

using sim::Dimension;
using sim::InputError;
using enum Fault::Action;

constexpr std::string_view kActions =
    "drop|corrupt|duplicate|delay|reorder|link_down|fec|noise|unmap|link_error|pcie_error|pcie_lose|pcie_abort|"
    "no_align|lose_interrupt|ecc|reset";

/// Takes hexadecimal too, which is how Wireshark shows QPs and opcodes.
std::uint64_t parse_number(const std::string& text, std::string_view allowed) {
  std::uint64_t value = 0;
  const char* end = text.data() + text.size();
  const bool is_hex = text.starts_with("0x") &&
                      std::from_chars(text.data() + 2, end, value, 16) == std::from_chars_result{end, std::errc()};
  return sim::parse_quantity(is_hex ? std::to_string(value) : text, Dimension::count, allowed);
}

double parse_rate(const std::string& text) {
  const bool is_percent = text.ends_with('%');
  const char* end = text.data() + text.size() - (is_percent ? 1 : 0);
  double value = 0;
  const bool is_number = std::from_chars(text.data(), end, value) == std::from_chars_result{end, std::errc()};
  value /= is_percent ? 100 : 1;
  if (!is_number || !(value >= 0 && value <= 1)) {
    throw InputError(fmt::format("'{}' is not a share from 0 to 1; write it as 0.001, 1e-3 or 0.1%", text));
  }
  return value;
}

std::uint8_t parse_opcode(const std::string& text) {
  if (!text.empty() && std::isdigit(static_cast<unsigned char>(text.front())) != 0) {
    return static_cast<std::uint8_t>(parse_number(text, "0..255"));
  }
  std::vector<std::string> names;
  for (std::uint8_t opcode = 0; opcode < static_cast<std::uint8_t>(proto::Service::uc); ++opcode) {
    if (const std::string_view name = proto::kOpcodes.at(opcode).name; !name.empty()) {
      if (name == text) {
        return opcode;
      }
      names.emplace_back(name);
    }
  }
  throw InputError(fmt::format("'{}' is not an RC opcode; give a number or one of {}", text, fmt::join(names, ", ")));
}

std::vector<std::string> keys_of(Fault::Action action) {
  switch (action) {
    case noise:
      return {"rate", "time", "until"};
    case unmap:
      return {"node", "page"};
    case link_error:
      return {"node", "slot", "rate"};
    case pcie_error:
      return {"node", "device", "tlp", "rate"};
    case pcie_lose:
    case pcie_abort:
      return {"node", "device", "read"};
    case no_align:
      return {"node", "device", "count"};
    case lose_interrupt:
      return {"node", "device", "source", "interrupt"};
    case ecc:
      return {"node", "device", "time", "bits", "at"};
    case reset:
      return {"node", "device", "time", "kind"};
    default:
      break;
  }
  std::vector<std::string> keys = {"node", "frame", "qp", "psn", "opcode", "attempt", "time", "until", "rate", "count"};
  if (action == delay || action == link_down || action == corrupt) {
    keys.emplace_back(action == delay ? "by" : action == link_down ? "for" : "fcs");
  }
  return keys;
}

constexpr std::string_view kPositive = "1..1000000000000";

void apply_in_node(Fault& fault, const std::string& key, const std::string& value) {
  namespace system_reg = proto::system_registers;
  if (key == "device") {
    fault.device = value;
  } else if (key == "page") {
    fault.page = parse_number(value, "0..1000000000000");
  } else if (key == "source") {
    const std::size_t line = sim::parse_choice(value, fmt::to_string(fmt::join(system_reg::kInterruptNames, "|")));
    fault.source = static_cast<system_reg::Interrupt>(static_cast<std::size_t>(system_reg::Interrupt::mailbox) + line);
  } else if (key == "bits") {
    fault.bits = static_cast<unsigned>(parse_number(value, "1|2"));
  } else if (key == "at") {
    fault.place = value;
  } else if (key == "kind") {
    fault.reset_cause = static_cast<proto::control_registers::ResetCause>(
        sim::parse_choice(value, proto::control_registers::kResetCauses));
  } else {
    fault.number = parse_number(value, kPositive);
  }
}

void apply(Fault& fault, const std::string& key, const std::string& value, unsigned nodes) {
  constexpr std::string_view k24Bits = "0..16777215";
  if (key == "node") {
    fault.node = parse_number(value.starts_with("node") ? value.substr(4) : value, fmt::format("0..{}", nodes - 1));
  } else if (key == "frame") {
    fault.frame = parse_number(value, kPositive);
  } else if (key == "qp") {
    fault.qp = parse_number(value, k24Bits);
  } else if (key == "psn") {
    fault.is_psn_relative = value.starts_with('+');
    fault.psn = parse_number(value.substr(fault.is_psn_relative ? 1 : 0), k24Bits);
  } else if (key == "opcode") {
    fault.opcode = parse_opcode(value);
  } else if (key == "attempt") {
    fault.attempt = value == "all" ? std::nullopt : std::optional(parse_number(value, kPositive));
  } else if (key == "time" || key == "until") {
    (key == "time" ? fault.from : fault.until) = sim::parse_time(value, "0..3600s");
  } else if (key == "rate") {
    fault.rate = parse_rate(value);
  } else if (key == "count") {
    fault.count = parse_number(value, kPositive);
  } else if (key == "fcs") {
    fault.keeps_fcs = sim::parse_choice(value, "bad|good") == 1;
  } else if (key == "by" || key == "for") {
    fault.duration = sim::parse_time(value, "1ps..600s");
  } else {
    apply_in_node(fault, key, value);
  }
}

void check_in_node(Fault& fault, bool has_time) {
  if (fault.action == unmap && !fault.node) {
    throw InputError("say whose page, as in unmap:node=1,page=0");
  }
  if (fault.action == link_error && (!fault.node || (fault.number == 0 && !fault.rate))) {
    throw InputError("say where and which, as in link_error:node=0,rate=1e-3 or link_error:node=0,slot=500");
  }
  if (fault.action == link_error && fault.rate > 0.1) {
    throw InputError(
        "a link with more than a tenth of its slots bad would retrain, which is not modelled; lower the rate");
  }
  if (fault.action > unmap && fault.action < no_align && (!fault.node || (fault.number == 0 && !fault.rate))) {
    throw InputError("say where and which, as in pcie_error:node=0,rate=1e-3 or pcie_lose:node=0,read=20");
  }
  if (fault.action == pcie_error && fault.rate > 0.5) {
    throw InputError(
        "a link that loses more than half of its TLPs would retrain, which is not modelled; lower the rate");
  }
  if (!fault.node || (fault.action >= ecc && !has_time)) {
    throw InputError(fault.action >= ecc ? "say where and when, as in node=1,time=200us" : "say where, as in node=1");
  }
  fault.number = fault.action == lose_interrupt ? std::max<std::uint64_t>(fault.number, 1) : fault.number;
}

Fault parse(std::string_view text, unsigned nodes) {
  const std::size_t colon = text.find(':');
  Fault fault;
  fault.text = text;
  fault.action = static_cast<Fault::Action>(sim::parse_choice(text.substr(0, colon), kActions));
  if (colon == std::string_view::npos || colon + 1 == text.size()) {
    throw InputError("it needs a selector, as in drop:node=0,frame=3 or drop:rate=1e-3");
  }
  const std::vector<std::string> keys = keys_of(fault.action);
  std::map<std::string, std::string> given;
  for (const std::string& item : sim::split(text.substr(colon + 1), ',')) {
    const std::size_t equals = item.find('=');
    const std::string key = sim::normalised(item.substr(0, equals));
    if (equals == std::string::npos || std::ranges::find(keys, key) == keys.end()) {
      throw InputError(fmt::format("'{}' is not KEY=VALUE with one of the keys {}{}", item, fmt::join(keys, ", "),
                                   equals == std::string::npos ? "" : sim::suggestion(key, keys)));
    }
    if (!given.emplace(key, sim::normalised(item.substr(equals + 1))).second) {
      throw InputError(fmt::format("'{}' is given twice; use one --fault for each value", key));
    }
    apply(fault, key, given[key], nodes);
  }

  // A PSN or an instant names one frame, unless more is asked for.
  if (fault.psn && !given.contains("attempt") && !fault.rate && !fault.count) {
    fault.attempt = 1;
  }
  if (given.contains("time") && !given.contains("until") && !fault.rate && !fault.count) {
    fault.count = 1;
  }
  if (fault.action == noise && !fault.rate) {
    throw InputError("give the share of the bits that are wrong, as in noise:rate=1e-7");
  }
  if (fault.action == delay && fault.duration == sim::kNever) {
    throw InputError("say for how long, as in by=5us");
  }
  if (!fault.is_on_cable()) {
    check_in_node(fault, given.contains("time"));
  }
  if (fault.until <= fault.from) {
    throw InputError("'until' must be later than 'time'");
  }
  return fault;
}

}  // namespace

Fault parse_fault(std::string_view text, unsigned nodes) {
  try {
    return parse(text, nodes);
  } catch (const InputError& error) {
    throw InputError(fmt::format("--fault {}: {}", text, error.what()));
  }
}

}  // namespace nicsim::link
