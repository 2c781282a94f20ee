#include "models/firmware/local_memory.h"

#include <algorithm>

#include "config/input_file.h"
#include "config/quantity.h"

namespace nicsim::firmware {

bool LocalMemory::check_damaged(std::uint32_t address, std::uint32_t length_B) {
  bool is_readable = true;
  const auto is_met = [&](const Damage& damage) {
    return sim::AddressRange{damage.word, 4}.overlaps(address, length_B);
  };
  for (const Damage& damage : damaged_) {
    if (is_met(damage)) {
      is_readable = is_readable && damage.is_correctable;
      damage.firings.record();
      on_ecc_error(damage.word, damage.is_correctable);
    }
  }
  std::erase_if(damaged_, [&](const Damage& damage) { return damage.is_correctable && is_met(damage); });
  return is_readable;
}

void LocalMemory::write(std::uint32_t address, std::span<const std::uint8_t> from) {
  std::ranges::copy(from, bytes(address, from.size()).begin());
  std::erase_if(damaged_,
                [&](const Damage& damage) { return sim::AddressRange{address, from.size()}.contains(damage.word, 4); });
}

void LocalMemory::scramble(sim::Random& random) {
  std::ranges::generate(bytes_, [&] { return static_cast<std::uint8_t>(random.next()); });
  damaged_.clear();
}

void LocalMemory::load(const riscv::Image& image) {
  for (const riscv::Image::Segment& segment : image.segments) {
    sim::refuse_if(!range().contains(segment.range.base, segment.range.size_B),
                   "{}: it needs {:#x} to {:#x}, and local memory is {} at {:#x}; {}", image.label, segment.range.base,
                   segment.range.base + segment.range.size_B, sim::format_quantity(bytes_.size(), sim::Dimension::size),
                   range().base,
                   segment.range.base < range().base ? "link it with nicsim-cc, or with the kit's link.ld"
                                                     : "raise nic.firmware.memory");
    write(static_cast<std::uint32_t>(segment.range.base),
          {reinterpret_cast<const std::uint8_t*>(segment.bytes.data()), segment.bytes.size()});
  }
}

}  // namespace nicsim::firmware
