#include "platforms/cli/firmware_options.h"

#include <fmt/format.h>

#include "config/input_file.h"
#include "config/node_name.h"
#include "platforms/builder/shipped.h"
#include "platforms/cli/results_folder.h"

namespace nicsim::cli {
namespace {

constexpr std::string_view kShipped = "shipped";

/// Splits `[NODE=]VALUE`. A path may hold a = too.
std::pair<std::optional<unsigned>, std::string> split_off_node(const std::string& text) {
  const std::size_t equals = text.find('=');
  const std::string head = sim::normalised(text.substr(0, equals));
  const std::size_t digits = head.starts_with("node") ? 4 : 0;
  if (equals == std::string::npos || head.size() == digits ||
      head.find_first_not_of("0123456789", digits) != std::string::npos) {
    return {std::nullopt, text};
  }
  return {sim::parse_node(head, network::kMostNodes), text.substr(equals + 1)};
}

std::string read_firmware(const std::string& path) { return sim::read_input(path, "a firmware file", 256); }

}  // namespace

void FirmwareArguments::declare(Arguments& arguments) {
  arguments.repeated("firmware", "[NODE=]FILE", firmware_,
                     "Run an ELF file, or shipped, on the processor of each NIC or of one node's");
  arguments.option(
      "gdb", "[NODE=]PORT",
      [this](const std::string& text) {
        const auto [node, port] = split_off_node(text);
        debugger_ = {node, static_cast<std::uint16_t>(sim::parse_quantity(port, sim::Dimension::count, "0..65535"))};
      },
      "Hold that processor until GDB connects on loopback; 0 for any free port");
  arguments.flag("profile", shows_profile_, "Also print its cycles by function");
  arguments.text("register-log", "FILE", log_path_,
                 "Write each register access of firmware, or of a driver of your own");
}

std::map<std::optional<unsigned>, std::string> FirmwareArguments::files() const {
  std::map<std::optional<unsigned>, std::string> given;
  for (const std::string& text : firmware_) {
    sim::refuse_if(!given.insert(split_off_node(text)).second,
                   "--firmware {}: a NIC runs one file; give each node's once, as in node0=a.elf", text);
  }
  return given;
}

void FirmwareArguments::apply_to(platforms::RunOptions& options) const {
  for (const auto& [node, path] : files()) {
    (node ? options.firmware[*node] : options.common_firmware) =
        sim::normalised(path) == kShipped ? platforms::shipped_firmware()
                                          : std::make_shared<const riscv::Image>(read_firmware(path), path);
  }
  options.debugger = debugger_;
  options.register_log_path = log_path_;
}

std::string FirmwareArguments::fingerprint() const {
  std::string text;
  for (const auto& [node, path] : files()) {
    text += fmt::format("\nfirmware {} {} {}", node.value_or(network::kMostNodes), path,
                        sim::normalised(path) == kShipped ? "" : digest(read_firmware(path)));
  }
  return text;
}

}  // namespace nicsim::cli
