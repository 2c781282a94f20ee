#pragma once

#include <functional>
#include <span>
#include <vector>

#include "proto/device/system_registers.h"
#include "proto/riscv/image.h"
#include "sim/firings.h"
#include "sim/random.h"

namespace nicsim::firmware {

/// A fault: one or two bits of a word flip. It fires when that word is read.
struct BitFlip {
  unsigned bits = 1;
  sim::Firings firings;
};

/// The processor's memory. Its ECC corrects one wrong bit in a word, and detects two.
class LocalMemory {
 public:
  explicit LocalMemory(std::uint32_t size_B) : bytes_(size_B) {}

  /// Called when a damaged word is read, with its address and whether the error was corrected.
  std::function<void(std::uint32_t, bool)> on_ecc_error;

  [[nodiscard]] sim::AddressRange range() const { return {proto::system_registers::kMemoryBase, bytes_.size()}; }
  /// The bytes themselves, with no ECC check. The range must lie within the memory.
  std::span<std::uint8_t> bytes(std::uint32_t address, std::size_t length_B) {
    return std::span(bytes_).subspan(address - range().base, length_B);
  }

  /// False if a word of the range is uncorrectable. A word that is corrected is written back.
  bool check(std::uint32_t address, std::uint32_t length_B) {
    return damaged_.empty() || check_damaged(address, length_B);
  }
  /// A whole word that is written gets a new ECC.
  void write(std::uint32_t address, std::span<const std::uint8_t> from);

  /// Fills the memory with random bytes, as at power-on.
  void scramble(sim::Random& random);
  /// Throws an InputError if the image does not fit.
  void load(const riscv::Image& image);

  void damage(std::uint32_t address, const BitFlip& flip) {
    damaged_.push_back({address / 4 * 4, flip.bits == 1, flip.firings});
  }

 private:
  struct Damage {
    std::uint32_t word = 0;
    bool is_correctable = false;
    sim::Firings firings;
  };

  bool check_damaged(std::uint32_t address, std::uint32_t length_B);

  std::vector<std::uint8_t> bytes_;
  std::vector<Damage> damaged_;
};

}  // namespace nicsim::firmware
