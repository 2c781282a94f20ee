#include "systems/ernic/software/card.h"

#include "sim/fail_if.h"

namespace nicsim::ernic {
namespace {

// The values of the RecoNIC library.
constexpr std::uint32_t kSourcePort = 22222;
constexpr std::uint32_t kErrorEntries = 256, kErrorEntry_B = 256;

constexpr std::uint32_t kFatalEntries = 512;
constexpr std::uint64_t kWords_B = std::uint64_t{2} * (reg::kMostQps + 1) * sim::kCacheLine_B;
constexpr std::uint64_t kReports_B = kWords_B + (kFatalEntries * sizeof(reg::FatalEntry));

}  // namespace

Card::Card(software::Driver& its_driver, const Config& its_config)
    : driver(its_driver),
      config(its_config),
      registers(driver.machine.cpu, driver.bar + reg::kCoreRange.base),
      reports_(driver.allocate_dma(kReports_B)) {
  const software::PortAddress own = driver.address();
  write_address({reg::kMacLow, reg::kMacHigh}, 0, {proto::number_of(own.mac)});
  for (unsigned index = 0; index < (own.ip.is_v6 ? 4 : 1); ++index) {
    registers.write(own.ip.is_v6 ? reg::kIpv6.moved(4 * index) : reg::kIpv4, word_of(own.ip, index));
  }
  write_address(reg::kFatalRing, 0, reports_.bus + kWords_B);
  registers.write(reg::kFatalRing.size, kFatalEntries);
  write_address(reg::kErrorBuffer, 0, driver.allocate_dma(std::uint64_t{kErrorEntries} * kErrorEntry_B).bus);
  registers.write(reg::kErrorBuffer.size, kErrorEntry_B << 16U | kErrorEntries);
  registers.write(reg::kInterruptEnable, bit_of(reg::Interrupt::fatal));
  // The override lets the driver start a receive ring afresh.
  registers.write(reg::kAdvanced, 1);
  registers.write(reg::kConfig, kSourcePort << 16U | config.qps << 8U | reg::kEnable);
}

proto::Key Card::add_region(const software::Buffer& buffer, const proto::Region& region) {
  using proto::Access;
  sim::fail_if((region.access & Access::kOnDemand) != 0, "an ERNIC has no paging on demand");
  // A region that only its own node uses takes no entry.
  const bool is_remote = (region.access & (Access::kRemoteRead | Access::kRemoteWrite)) != 0;
  std::uint32_t index = is_remote ? 0 : reg::kRegions + keys_made_;
  while (used_entries_.contains(index)) {
    ++index;
  }
  sim::fail_if(is_remote && index >= reg::kRegions, "an ERNIC has {} regions with remote access, and all are in use",
               reg::kRegions);
  used_entries_.insert(index);
  for (std::size_t page = mapped_[&buffer]++ == 0 ? 0 : buffer.pages.size(); page < buffer.pages.size(); ++page) {
    driver.dma.map(buffer, page, driver.nic, software::PageTable::kReadWrite);
  }
  const proto::Key key{index << 8U | static_cast<std::uint8_t>(0x5AU + keys_made_++ + (0x10 * driver.epoch()))};
  const sim::BusAddress base = driver.dma.map(buffer, 0, driver.nic, software::PageTable::kReadWrite);
  const Registered& added =
      regions_[key] = {&buffer, region, base + (region.range.base + region.displacement_B - buffer.address.value)};
  if (is_remote) {
    write_entry(key, added);
  }
  return key;
}

void Card::write_entry(proto::Key key, const Registered& added) {
  const unsigned index = number(key) >> 8U;
  const proto::Region& region = added.region;
  const auto write = [&](const sim::RegisterSpec& spec, std::uint64_t value) {
    registers.write(spec.moved(index * reg::kEntryStride_B), value);
  };
  const bool may_read = (region.access & proto::Access::kRemoteRead) != 0;
  const bool may_write = (region.access & proto::Access::kRemoteWrite) != 0;
  write(reg::kRegionDomain, number_of(region.domain));
  write_address({reg::kRegionStartLow, reg::kRegionStartHigh}, index, {region.range.base});
  write_address({reg::kRegionBaseLow, reg::kRegionBaseHigh}, index, added.first_byte);
  write(reg::kRegionKey, number(key) & 0xFFU);
  write(reg::kRegionAccess, region.range.size_B >> 32U << 16U | (!may_write ? 0U : may_read ? 2U : 1U));
  write(reg::kRegionLength, region.range.size_B & 0xFFFF'FFFFU);
}

void Card::remove_region(proto::Key key) {
  const unsigned index = number(key) >> 8U;
  regions_.erase(key);
  used_entries_.erase(index);
  if (index < reg::kRegions) {
    const sim::RegisterSpec length = reg::kRegionLength.moved(index * reg::kEntryStride_B);
    registers.write(reg::kRegionAccess.moved(index * reg::kEntryStride_B), 0);
    registers.write(length, 0);
    static_cast<void>(registers.read(length));  // until the writes have taken effect
  }
}

Card::Place Card::locate(const proto::Segment& segment, proto::ProtectionDomain domain, unsigned access) const {
  const auto found = regions_.find(segment.key);
  sim::fail_if(found == regions_.end() || found->second.region.domain != domain ||
                   (found->second.region.access & access) != access ||
                   !found->second.region.range.contains(segment.address.value, segment.length_B),
               "key {:#x} does not allow this access of {} B; an ERNIC would not notice, so its driver refuses it",
               number(segment.key), segment.length_B);
  const auto& [buffer, region, first_byte] = found->second;
  return {*buffer, segment.address + region.displacement_B - buffer->address,
          first_byte + (segment.address.value - region.range.base)};
}

sim::AddressRange Card::reports() const { return {reports_.location.value, kReports_B}; }

void Card::read_fatal_ring() {
  for (;; fatal_index_ = (fatal_index_ + 1) % kFatalEntries) {
    const sim::PhysicalAddress place = reports_.location + (kWords_B + (fatal_index_ * sizeof(reg::FatalEntry)));
    const auto entry = software::read_value<reg::FatalEntry>(driver.machine.host_memory, place);
    if (entry.qp == 0) {
      return;
    }
    driver.machine.host_memory.write(place, proto::bytes_of(reg::FatalEntry{}));
    fatal[entry.qp] = static_cast<proto::Status>(entry.code);
    if (fatal[entry.qp] != proto::Status::flushed) {
      events.push_back({proto::EventKind::qp_fatal, entry.qp});
    }
  }
}

}  // namespace nicsim::ernic
