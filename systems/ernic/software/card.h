#pragma once

#include <map>
#include <set>

#include "software/verbs/provider.h"
#include "systems/ernic/formats/registers.h"
#include "systems/ernic/hardware/config.h"

namespace nicsim::ernic {

namespace reg = proto::ernic;

/// An ERNIC as its driver holds it: the global registers, the table of regions, and the memory that it reports to.
class Card {
 public:
  Card(software::Driver& its_driver, const Config& its_config);

  software::Driver& driver;
  const Config& config;
  const software::RegisterWindow registers;
  std::vector<proto::Route> paths;

  void write_address(const reg::AddressRegisters& address, unsigned qp, sim::BusAddress value) const;
  /// Numbers the domains from 0, since the core's own have only 24 bits.
  std::uint32_t number_of(proto::ProtectionDomain domain) {
    return domains_.try_emplace(domain, domains_.size()).first->second;
  }

  proto::Key add_region(const software::Buffer& buffer, const proto::Region& region);
  void remove_region(proto::Key key);
  void unmap(const software::Buffer& buffer);

  struct Place {
    const software::Buffer& buffer;
    std::uint64_t offset_B;
    sim::BusAddress bus;
  };
  /// The core checks no local access, so the driver must. It throws for one that the key does not allow.
  [[nodiscard]] Place locate(const proto::Segment& segment, proto::ProtectionDomain domain, unsigned access) const;

  /// The doorbell words and the fatal ring, which are all that a poll looks at.
  [[nodiscard]] sim::AddressRange reports() const;
  [[nodiscard]] software::DmaMemory word(unsigned qp, bool is_of_receives) const;
  [[nodiscard]] std::uint32_t read_word(unsigned qp, bool is_of_receives) const;
  void clear_word(unsigned qp, bool is_of_receives) const;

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
