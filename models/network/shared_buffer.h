#pragma once

#include <algorithm>
#include <cstdint>

#include "models/network/config.h"

namespace nicsim::network {

/// The cells that a switch's ports share, under dynamic thresholds (Choudhury and Hahne, 1998).
class SharedBuffer {
 public:
  /// What has come in by one port in one lossless class, and not yet left.
  struct Account {
    std::uint64_t shared_B = 0;
    std::uint64_t headroom_B = 0;
    bool is_pausing = false;
  };

  SharedBuffer(const SwitchConfig& config, std::uint64_t capacity_B)
      : capacity_B_(capacity_B), alpha_percent_(config.alpha_percent), xon_gap_B_(config.xon_gap_B) {}

  [[nodiscard]] std::uint64_t capacity_B() const { return capacity_B_; }

  /// Takes cells for a lossy queue that holds `held_B`, if the threshold allows it.
  bool take(std::uint64_t held_B, std::uint32_t size_B) {
    const bool fits = held_B + size_B <= threshold_B() && used_B_ + size_B <= capacity_B_;
    used_B_ += fits ? size_B : 0;
    return fits;
  }
  void give(std::uint64_t size_B) { used_B_ -= size_B; }

  /// With credits, an account has its room to itself and shares nothing.
  static bool take_own(Account& account, std::uint32_t size_B, std::uint64_t room_B) {
    const bool fits = account.headroom_B + size_B <= room_B;
    account.headroom_B += fits ? size_B : 0;
    return fits;
  }

  /// Past the threshold the account pauses, and fills its headroom.
  bool take(Account& account, std::uint32_t size_B, std::uint64_t headroom_B) {
    if (!account.is_pausing && take(account.shared_B, size_B)) {
      account.shared_B += size_B;
      return true;
    }
    const bool fits = take_own(account, size_B, headroom_B);
    account.is_pausing = account.shared_B + account.headroom_B > 0;
    return fits;
  }

  /// The headroom empties first, and a pause lasts until it has.
  void give(Account& account, std::uint32_t size_B) {
    const std::uint64_t of_headroom_B = std::min<std::uint64_t>(account.headroom_B, size_B);
    account.headroom_B -= of_headroom_B;
    account.shared_B -= size_B - of_headroom_B;
    give(size_B - of_headroom_B);
    if (account.headroom_B == 0 && (account.shared_B == 0 || account.shared_B + xon_gap_B_ <= threshold_B())) {
      account.is_pausing = false;
    }
  }

 private:
  [[nodiscard]] std::uint64_t threshold_B() const { return (capacity_B_ - used_B_) * alpha_percent_ / 100; }

  std::uint64_t capacity_B_;
  std::uint64_t alpha_percent_;
  std::uint64_t xon_gap_B_;
  std::uint64_t used_B_ = 0;
};

}  // namespace nicsim::network
