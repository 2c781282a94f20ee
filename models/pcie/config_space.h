#pragma once

#include "models/pcie/tlp.h"

namespace nicsim::pcie {

/// The configuration registers of an endpoint or a bridge, and the routing that follows from them.
class ConfigSpace {
 public:
  static ConfigSpace bridge() { return {proto::config_space::Class::bridge, 0, 0}; }
  /// `bar_B` is a power of two.
  ConfigSpace(proto::config_space::Class kind, unsigned index, std::uint64_t bar_B)
      : class_(kind), index_(index), bar_B_(bar_B) {}

  /// Carries out an access of one double word. The address holds the bus, the device and the register, as in 7.2.2.
  void access(std::uint64_t address, bool is_write, std::uint8_t* data);
  void access(const TlpTrain& request) {
    access(request.address.value, request.kind == TlpKind::config_write, request.data);
  }

  /// A device learns its bus number from the configuration writes that reach it (2.2.6.2).
  [[nodiscard]] Bus own_bus() const { return own_bus_; }
  [[nodiscard]] Bus secondary_bus() const { return static_cast<Bus>(buses_ >> 8U); }
  [[nodiscard]] bool leads_to(Bus bus) const {
    return bus != Bus::root && bus >= secondary_bus() && bus <= static_cast<Bus>(buses_ >> 16U);
  }
  static bool enables_bus_master(const TlpTrain& train) {
    return train.kind == TlpKind::config_write &&
           train.address.value % sim::kPage_B == proto::config_space::kCommand.offset &&
           (*train.data & proto::config_space::kBusMaster) != 0;
  }
  /// The addresses of the BAR, or those that a bridge passes down. It is empty until Memory Space Enable (7.5.1.1.3).
  [[nodiscard]] sim::AddressRange range() const { return range_; }

  /// Whether this bridge passes a TLP downstream: completions and configuration requests by bus number (2.2.4.2), and
  /// memory requests by address (2.2.4.1).
  [[nodiscard]] bool claims(const TlpTrain& train) const {
    return train.kind == TlpKind::completion ? leads_to(train.requester)
           : train.is_config()               ? leads_to(proto::config_space::bus_of(train.address.value))
                               : range_.contains(train.address.value) && train.kind != TlpKind::translation;
  }

 private:
  [[nodiscard]] bool is_bridge() const { return class_ == proto::config_space::Class::bridge; }
  std::uint32_t* writable(std::uint32_t offset);
  [[nodiscard]] std::uint32_t constant(std::uint32_t offset) const;
  void decode();

  proto::config_space::Class class_;
  unsigned index_;
  std::uint64_t bar_B_;
  Bus own_bus_ = Bus::root;
  std::uint32_t command_ = 0;
  std::uint32_t buses_ = 0;
  std::uint32_t low_ = 0;  // the lower half of the BAR, or the lower bits of a bridge's base and limit
  std::uint32_t base_high_ = 0;
  std::uint32_t limit_high_ = 0;
  sim::AddressRange range_;
};

}  // namespace nicsim::pcie
