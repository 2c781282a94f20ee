#pragma once

#include <deque>
#include <string>
#include <vector>

#include "models/pcie/config.h"

namespace nicsim::pcie {

enum class DeviceKind : std::uint8_t { nic, gpu, pcie_switch };

/// A NIC, GPU or switch, and the link above it.
struct Device {
  DeviceKind kind{};
  unsigned index = 0;
  /// The name in its keys, such as `nic0`, `gpu3` or `switch1`.
  std::string name;
  /// The switch above it. With none, it is on a root port.
  const Device* parent = nullptr;
  std::uint8_t socket = 0;
  /// The link above it, whose MPS is the least of all links below the same root port.
  Config link;
  /// For a switch: ACS sends TLPs between its downstream ports to the root.
  bool redirects = false;
  /// For a NIC: the IOMMU leaves its addresses as they are.
  bool passes_through = false;

  [[nodiscard]] std::string parent_name() const;
};

/// A node's PCIe tree, from the keys `pcie.nicN.`, `pcie.gpuN.` and `pcie.switchN.`.
class Topology {
 public:
  /// Throws an InputError if the keys describe no tree.
  Topology(const Config& defaults, bool has_gpus);
  Topology(const Topology&) = delete;
  Topology& operator=(const Topology&) = delete;

  using Devices = std::vector<const Device*>;

  /// The devices of one kind, in order of index.
  [[nodiscard]] Devices all(DeviceKind kind) const { return having(&Device::kind, kind); }
  /// The devices directly below a switch, or for a null `parent` those on the root ports.
  [[nodiscard]] Devices below(const Device* parent) const { return having(&Device::parent, parent); }

  /// The switch at which TLPs between two devices turn round, or null if they go through the root.
  static const Device* turning_point(const Device& from, const Device& to, bool is_translated_by_device);

 private:
  template <class Value>
  [[nodiscard]] Devices having(Value Device::* member, Value value) const {
    Devices found = present_;
    std::erase_if(found, [&](const Device* device) { return device->*member != value; });
    return found;
  }
  void mark_idle_keys(const Config& defaults, bool has_gpus) const;

  std::deque<Device> declared_;
  /// All but the disabled GPUs, and the switches that lead to nothing.
  Devices present_;
};

}  // namespace nicsim::pcie
