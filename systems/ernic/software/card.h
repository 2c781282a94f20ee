#pragma once

#include <map>
#include <set>

#include "software/verbs/provider.h"
#include "systems/ernic/formats/registers.h"
#include "systems/ernic/hardware/config.h"

namespace nicsim::ernic {

namespace reg = proto::ernic;

/// An ERNIC as its driver holds it: the global registers, the table of regions, and the memory that it reports to.
/// A derived class adds the queues.
class Card : public verbs::Provider {
 public:
  Card(software::Driver& its_driver, const Config& its_config);

  software::Driver& driver;
  const Config& config;
  const software::RegisterWindow registers;
  std::vector<proto::Route> paths;

  void write_address(const reg::AddressRegisters& address, unsigned qp, sim::BusAddress value) const {
    registers.write(reg::of_qp(address.low, qp), value.value & 0xFFFF'FFFFU);
    registers.write(reg::of_qp(address.high, qp), value.value >> 32U);
  }
  /// Numbers the domains from 0, since the core's own have only 24 bits.
  std::uint32_t number_of(proto::ProtectionDomain domain) {
    return domains_.try_emplace(domain, domains_.size()).first->second;
  }

  proto::AddressHandle add_path(const proto::Route& route) override {
    paths.push_back(route);
    return static_cast<proto::AddressHandle>(paths.size() - 1);
  }
  proto::Key add_region(const software::Buffer& buffer, const proto::Region& region) override;
  void remove_region(proto::Key key) override;
  void unmap(const software::Buffer& buffer, unsigned /*access*/) override {
    if (--mapped_.at(&buffer) == 0 && driver.dma.translates(buffer, driver.nic)) {
      driver.dma.revoke(buffer, driver.nic);
    }
  }

  struct Place {
    const software::Buffer& buffer;
    std::uint64_t offset_B;
    sim::BusAddress bus;
  };
  /// The core checks no local access, so the driver must. It throws for one that the key does not allow.
  [[nodiscard]] Place locate(const proto::Segment& segment, proto::ProtectionDomain domain, unsigned access) const;

  /// The doorbell words and the fatal ring, which are all that a poll looks at.
  [[nodiscard]] sim::AddressRange reports() const;
  [[nodiscard]] software::DmaMemory word(unsigned qp, bool is_of_receives) const {
    const std::uint64_t offset_B = std::uint64_t{(2 * qp) + (is_of_receives ? 1 : 0)} * sim::kCacheLine_B;
    return {reports_.location + offset_B, reports_.bus + offset_B};
  }
  [[nodiscard]] std::uint32_t read_word(unsigned qp, bool is_of_receives) const {
    return software::read_value<std::uint32_t>(driver.machine.host_memory, word(qp, is_of_receives).location);
  }
  void clear_word(unsigned qp, bool is_of_receives) const {
    driver.machine.host_memory.write(word(qp, is_of_receives).location, proto::bytes_of(std::uint32_t{0}));
  }

  /// Takes the new entries of the fatal ring into `fatal` and `events`.
  void read_fatal_ring();
  std::map<unsigned, proto::Status> fatal;
  std::deque<proto::Event> events;

 private:
  struct Registered {
    const software::Buffer* buffer;
    proto::Region region;
    sim::BusAddress first_byte;
  };

  void write_entry(proto::Key key, const Registered& added);

  software::DmaMemory reports_;
  std::uint32_t fatal_index_ = 0;
  std::map<proto::ProtectionDomain, std::uint32_t> domains_;
  std::map<proto::Key, Registered> regions_;
  std::set<std::uint32_t> used_entries_;
  std::uint32_t keys_made_ = 0;
  std::map<const software::Buffer*, unsigned> mapped_;
};

/// Brings an ERNIC up, and gives the verbs library its queues.
std::unique_ptr<verbs::Provider> make_provider(software::Driver& driver, const Config& config);

}  // namespace nicsim::ernic
