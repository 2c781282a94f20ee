#pragma once

#include <vector>

#include "proto/device/translation_registers.h"
#include "software/driver/register_window.h"

namespace nicsim::software {

namespace translator_reg = proto::translation_registers;

/// Drives the IOMMU, a NIC's TLB or its ATS cache, which have the same registers.
class TranslatorDriver {
 public:
  using Fault = translator_reg::Fault;

  TranslatorDriver(Cpu& cpu, sim::BusAddress base) : registers(cpu, base) {}

  RegisterWindow registers;

  void enable(std::uint64_t root) const { command(translator_reg::kRoot, root); }
  /// When this returns, no DMA uses what the range was mapped to.
  void invalidate(sim::AddressRange range) const {
    command(translator_reg::kInvalidate, translator_reg::block_around(range));
  }

  [[nodiscard]] std::vector<Fault> faults() const {
    std::vector<Fault> records(registers.read(translator_reg::kFaultCount));
    for (std::size_t index = 0; index < records.size(); ++index) {
      registers.write(translator_reg::kFaultIndex, index);
      records[index] = Fault::decode(registers.read(translator_reg::kFaultRecord));
    }
    return records;
  }

 private:
  void command(const sim::RegisterSpec& spec, std::uint64_t value) const {
    registers.write(spec, value);
    while (registers.read(translator_reg::kBusy) != 0) {
    }
  }
};

}  // namespace nicsim::software
