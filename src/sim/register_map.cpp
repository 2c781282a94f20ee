#include "sim/register_map.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

namespace nicsim::sim {

std::string RegisterMap::Place::name() const { return fmt::format("{}_{}", block->name, spec->name); }

RegisterMap::Place RegisterMap::locate(std::uint64_t offset, std::uint32_t size_B) const {
  const auto block = std::ranges::find_if(blocks_, [&](const Block& other) { return other.range.contains(offset); });
  if (block == blocks_.end()) {
    return {};
  }
  const std::uint64_t inside_B = offset - block->range.base;
  const RegisterSpec* spec = block->file != nullptr ? block->file->spec_at(inside_B, size_B) : nullptr;
  return {&*block, spec, spec != nullptr ? 8 * static_cast<unsigned>(inside_B - spec->offset) : 0};
}

std::string RegisterMap::describe(const Access& access) const {
  const Place place = locate(access.offset, access.size_B);
  const char* verb = access.is_write ? "write" : "read";
  if (place.spec == nullptr) {
    return fmt::format("{} {:#x} {} {:#x}", verb, access.offset, place.block != nullptr ? place.block->name : "nothing",
                       access.value);
  }
  std::vector<std::string> shown;
  for (const RegisterField& field : place.spec->fields()) {
    if (const std::uint64_t value = (access.value << place.low_bit & field.mask) >> field.low_bit; value != 0) {
      shown.push_back(std::has_single_bit(field.mask) ? std::string(field.name)
                                                      : fmt::format("{} {:#x}", field.name, value));
    }
  }
  return fmt::format("{} {:#x} {}{} {:#x}{}", verb, access.offset, place.name(),
                     access.size_B == place.spec->size_B ? ""
                     : place.low_bit == 0                ? ".low"
                                                         : ".high",
                     access.value, shown.empty() ? "" : fmt::format(" ({})", fmt::join(shown, ", ")));
}

std::optional<std::string> RegisterMap::find_mistake(const Access& access) const {
  const Place place = locate(access.offset, access.size_B);
  const char* verb = access.is_write ? "wrote to" : "read";
  if (place.block == nullptr) {
    return fmt::format("{} offset {:#x}, which is unmapped", verb, access.offset);
  }
  if (place.block->file == nullptr ||
      (access.is_write && place.block->file->is_window(access.offset - place.block->range.base))) {
    return std::nullopt;
  }
  if (place.spec == nullptr) {
    const Place around = locate(access.offset / 4 * 4, 4);
    return around.spec != nullptr
               ? fmt::format("{} {} with an access of {} B; it takes whole words", verb, around.name(), access.size_B)
               : fmt::format("{} offset {:#x}, an unmapped register of {}", verb, access.offset, place.block->name);
  }
  if (access.is_write && place.spec->is_read_only) {
    return fmt::format("wrote to {}, which is read-only", place.name());
  }
  if (const std::uint64_t reserved = access.value << place.low_bit & place.spec->reserved_bits();
      access.is_write && reserved != 0) {
    return fmt::format("set the reserved bits {:#x} of {}", reserved, place.name());
  }
  return std::nullopt;
}

std::optional<std::string> RegisterMap::find_early_use(const Access& access) const {
  const Place place = locate(access.offset, access.size_B);
  const RegisterSpec* enable = place.spec != nullptr && access.is_write ? place.spec->enabled_by : nullptr;
  if (enable == nullptr || (place.block->file->peek(*enable) & 1U) != 0) {
    return std::nullopt;
  }
  return fmt::format("wrote to {} before its block was enabled; set {} first", place.name(),
                     Place{place.block, enable}.name());
}

}  // namespace nicsim::sim
