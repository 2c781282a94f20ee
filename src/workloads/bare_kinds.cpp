#include "software/driver/cmac_driver.h"
#include "software/driver/own_driver.h"
#include "workloads/common_options.h"
#include "workloads/kinds.h"
#include "workloads/standalone.h"

namespace nicsim::workloads {
namespace {

/// The hosts' part of `boot`: a NIC without firmware gets its CMAC turned on, to be a partner for the link.
class Boot final : public Standalone {
  void run_bare(software::BareHost& host) override {
    for (unsigned nic = 0; nic < host.machine.nics.size(); ++nic) {
      if (!host.machine.nics[nic].has_firmware) {
        const sim::BusAddress bar{host.pci.find(proto::config_space::Class::network, nic).bar.base};
        software::switch_cmac_on({host.machine.cpu, bar + proto::nic_registers::kCmacRange.base}, host.machine.port);
      }
    }
  }
};

class UsersDriver final : public Standalone {
 public:
  explicit UsersDriver(Order& order) {
    const unsigned nic = read_nic(order);
    order.read_file("a driver", 1024);
    // The platform uses memory that the driver lends it, so the driver must outlive the platform.
    driver_ = order.shared<decltype(driver_)>() = std::make_shared<software::OwnDriver>(*order.line.operand, nic);
  }

  void run_bare(software::BareHost& host) override { driver_->run(host); }

 private:
  std::shared_ptr<software::OwnDriver> driver_;
};

}  // namespace

std::vector<Kind> bare_kinds() {
  return {{.name = "boot",
           .description = "Firmware alone; its exit status decides the run's",
           .make = [](Order& /*order*/) { return std::make_unique<Boot>(); },
           .operand = {.remedy = "give firmware with --firmware"},
           .software = Kind::Software::firmware,
           .shows_console = true},
          {.name = "driver",
           .description = "driver FILE: a driver of your own, as a shared library",
           .options = {option::kNic},
           .make = construct<UsersDriver>,
           .operand = {"FILE", "write driver mine.so"},
           .software = Kind::Software::own_driver,
           .shows_console = true}};
}

}  // namespace nicsim::workloads
