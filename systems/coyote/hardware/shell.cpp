#include "systems/coyote/hardware/shell.h"

#include "proto/device/descriptors.h"
#include "sim/fail_if.h"

namespace nicsim::coyote {

namespace reg = proto::coyote_registers;

namespace {

class GatedKernel final : public slot::Kernel {
 public:
  GatedKernel(std::unique_ptr<slot::Kernel> kernel, const std::uint64_t& stops)
      : kernel_(std::move(kernel)), stops_(stops) {}

  [[nodiscard]] slot::Traits traits() const override { return kernel_->traits(); }
  bool step(slot::Ports& ports) override { return (stops_ & 1U) == 0 && kernel_->step(ports); }

 private:
  std::unique_ptr<slot::Kernel> kernel_;
  const std::uint64_t& stops_;
};

}  // namespace

Vfpga::Vfpga(const sc_core::sc_module_name& name, const sim::Scope& scope, const Config& config, ports::DmaPort& host,
             Crossbar& crossbar, sim::RegisterFile& registers, std::uint32_t base)
    : sc_module(name),
      port(scope),
      mmu(scope.child("mmu"), config, crossbar, registers, base),
      slot(scope, config.slot, port, Mmu::guard),
      calls(scope, config.slot, slot, host) {
  port.socket.bind(mmu.core);
  // The rings have bus addresses, and their registers share a page with the doorbell. So a tenant must not move them.
  namespace slot_reg = proto::slot_registers;
  calls.registers.add_window({0, slot_reg::kDoorbell.offset}, [this](std::uint64_t offset_B, proto::ConstBytes bytes) {
    for (const sim::RegisterSpec& ring : {slot_reg::kCallRing, slot_reg::kReturnRing}) {
      if (!mmu.has_process() && offset_B == ring.offset && bytes.size() == ring.size_B) {
        calls.registers[ring] = proto::load<std::uint64_t>(bytes);
      }
    }
  });
  // A write to a control register wakes the kernel.
  registers.add(reg::kStopClock.moved(base), [this](std::uint64_t) { slot.write_register(0, slot.read_register(0)); });
  stops_clock_ = &registers[reg::kStopClock.moved(base)];
  registers.add_read_only(reg::kStuck.moved(base), [this] { return !slot.is_idle() && slot.is_at_rest() ? 1U : 0U; });
}

void Vfpga::load(const slot::KernelMaker& make) {
  calls.reset();
  mmu.drop_process();
  if (make) {
    slot.load([this, make] { return std::make_unique<GatedKernel>(make(), *stops_clock_); });
  } else {
    slot.load({});
  }
}

Shell::Shell(const Config& config, nic::Parts& parts, const sc_core::sc_module_name& name)
    : sc_module(name),
      scope_(parts.scope.child("coyote")),
      registers_(scope_, sim::Clock(config.slot.clock), {2}),
      kernels_(config.kernels),
      host_(scope_, parts.engine.add_dma()),
      crossbar_(scope_, config, host_),
      migration_(scope_.child("migration"), config, crossbar_, registers_, reg::kMigration),
      reconfiguration_(scope_.child("reconfiguration"), config, crossbar_, registers_, reg::kReconfiguration,
                       make_port(config)) {
  parts.add_to_bar("COYOTE", reg::kShellRange, registers_);
  registers_.add(reg::kFaultInterrupt);
  registers_.add_read_only(reg::kFaults, [this] {
    std::uint64_t bits = 0;
    for (std::size_t index = 0; index < vfpgas_.size(); ++index) {
      bits |= vfpgas_[index].mmu.has_fault() ? std::uint64_t{1} << index : 0;
    }
    return bits;
  });
  for (unsigned index = 0; index < config.vfpgas; ++index) {
    const std::string own = fmt::format("vfpga{}", index);
    Vfpga& vfpga = vfpgas_.emplace_back(own.c_str(), scope_.child(own).of_tenant(index), config, host_, crossbar_,
                                        registers_, reg::base_of(index));
    vfpga.load(kernels_[index % kernels_.size()].make);
    parts.add_to_bar("VFPGA", proto::slot_registers::range_of(reg::kFirstSlot + index), vfpga.calls.registers);
  }
}

Mover::Port Shell::make_port(const Config& config) {
  const auto begin = [this](std::uint64_t vfpga) {
    sim::fail_if(vfpga >= vfpgas_.size(), "{}: there is no vFPGA {} to reconfigure", scope_.path(), vfpga);
    vfpgas_[vfpga].load({});
  };
  const auto end = [this](std::uint64_t vfpga, reg::BitstreamHeader header) {
    sim::fail_if(header.sync != reg::BitstreamHeader::kSync || header.kernel >= kernels_.size(),
                 "{}: what vFPGA {} was given is no kernel's bitstream", scope_.path(), vfpga);
    vfpgas_[vfpga].load(kernels_[header.kernel].make);
  };
  sim::Resource& resource =
      scope_.child("reconfiguration").rate("port", config.params.raise("port_clock", "port_width"));
  return {{resource, sim::Clock(config.port_clock), config.port_bits / 8}, begin, end};
}

void Shell::reset() {
  registers_.reset();
  migration_.reset();
  reconfiguration_.reset();
  for (Vfpga& vfpga : vfpgas_) {
    vfpga.calls.reset();
    vfpga.slot.reset();
    vfpga.mmu.reset();
  }
}

}  // namespace nicsim::coyote
