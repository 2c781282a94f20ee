// `nicsim run`, with a block of one's own on the bus of each NIC's processor: a divider that interrupts when it is
// done.
//
//   own_registers roce100 boot --firmware divide.elf

#include "platforms/cli/job.h"

using namespace nicsim;  // NOLINT(google-build-using-namespace)

namespace {

constexpr sim::RegisterSpec kEnable{"ENABLE", 0x0, "[0] on"};
constexpr sim::RegisterSpec kDividend{"DIVIDEND", 0x4, "The number to divide"};
constexpr sim::RegisterSpec kDivisor = sim::enabled_by(kEnable, {"DIVISOR", 0x8, "[15:0] value: starts the division"});
constexpr sim::RegisterSpec kQuotient = sim::read_only({"QUOTIENT", 0xC, "The last result"});
constexpr sim::Cycles kDivisionCycles{500};

class Divider final : public sc_core::sc_module {
 public:
  Divider(const sc_core::sc_module_name& name, firmware::Subsystem& processor)
      : sc_module(name), processor_(processor) {
    registers_.add(kEnable);
    registers_.add(kDividend);
    registers_.add(kDivisor, [this](std::uint64_t divisor) { start(divisor); });
    registers_.add(kQuotient);
    processor.add_block("DIVIDER", proto::system_registers::kUserRange.base, 0x100, registers_);
  }

 private:
  void start(std::uint64_t divisor) {
    if (divisor == 0) {
      processor_.report("wrote 0 to DIVIDER_DIVISOR");
    } else {
      results_.post(processor_.clock.edge_after(process_.now(), kDivisionCycles), registers_[kDividend] / divisor);
    }
  }

  void finish() {
    while (results_.ready()) {
      registers_[kQuotient] = results_.pop();
      processor_.interrupt(0);
    }
  }

  firmware::Subsystem& processor_;
  sim::RegisterFile registers_{processor_.scope, processor_.clock, {1}};
  sim::Process process_{processor_.scope.calendar(), [this] { finish(); }};
  sim::Inbox<std::uint64_t> results_{process_};
};

}  // namespace

int sc_main(int argc, char** argv) {
  return cli::guarded([&] {
    return cli::run_command({argv + 1, argv + argc}, [](platforms::RunOptions& options) {
      options.make_firmware_blocks = [](firmware::Subsystem& processor) {
        return std::make_unique<Divider>("divider", processor);
      };
    });
  });
}
