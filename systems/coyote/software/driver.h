#pragma once

#include <systemc>

#include "software/driver/driver.h"
#include "systems/coyote/formats/registers.h"

namespace nicsim::software {

/// Coyote's kernel driver. It alone knows whose pages are whose, and where they are. Its thread serves the faults of
/// all vFPGAs in turn, so it must live until the run ends.
class CoyoteDriver {
 public:
  using Location = proto::coyote_registers::Location;
  enum class Process : std::uint16_t {};

  explicit CoyoteDriver(Driver& driver);

  Driver& nic;

  [[nodiscard]] RegisterWindow registers_of(unsigned vfpga) const;

  /// Adds a tenant to that vFPGA.
  Process add_process(unsigned vfpga);
  /// Makes the process's vFPGA use the process's addresses, and keep the rings that it has.
  void schedule(Process process);
  /// Pins a buffer in host memory, and enters its pages into the TLB as far as that holds them.
  const Buffer& allocate(Process process, std::uint64_t size_B);
  /// Coyote's offload and sync. It returns when all of the buffer is at `to`.
  void migrate(const Buffer& buffer, Location to);

  /// Puts the bitstream of a kernel of `nic.coyote.kernels` into memory.
  sim::BusAddress make_bitstream(std::uint32_t kernel, std::uint32_t size_B);
  /// Returns when the vFPGA has the kernel. The calls that were open are gone, and it needs a new KernelDriver.
  void reconfigure(unsigned vfpga, sim::BusAddress bitstream, std::uint32_t size_B);

 private:
  using PageTag = proto::coyote_registers::PageTag;

  struct Page {
    sim::BusAddress on_host;
    Location location = Location::host;
  };

  struct Mapping {
    Process process;
    sim::VirtualAddress address;
    std::uint64_t page_B = 0;
    std::uint64_t on_card = 0;
    std::vector<Page> pages{};
  };

  class Mutex {
   public:
    void hold(Cpu& cpu, const std::function<void()>& work);

   private:
    std::uint64_t next_ticket_ = 0, served_ = 0;
    sc_core::sc_event released_;
  };

  [[nodiscard]] unsigned vfpga_of(Process process) const { return vfpgas_.at(static_cast<std::size_t>(process) - 1); }
  Mapping* find(sim::VirtualAddress address);
  RegisterWindow select(const Mapping& mapping, std::size_t page, Location location);
  void fill(const Mapping& mapping, std::size_t page);
  void move(Mapping& mapping, std::size_t first, std::size_t count, Location to);
  void serve_fault(unsigned vfpga);
  void serve_faults();

  Cpu& cpu_;
  RegisterWindow shell_, migration_, reconfiguration_;
  std::vector<unsigned> vfpgas_;  // by process, which counts from 1
  std::map<sim::VirtualAddress, Mapping> mappings_;
  std::uint64_t card_used_B_ = 0;
  Mutex pages_mutex_, port_mutex_;
};

}  // namespace nicsim::software
