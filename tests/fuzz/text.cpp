// What users type: quantities, faults and rows of ECI's table. Anything but an InputError is a bug.

#include "config/quantity.h"
#include "models/firmware/faults.h"
#include "models/link/fault.h"
#include "models/pcie/faults.h"
#include "sim/error.h"
#include "systems/eci/formats/search.h"
#include "systems/system.h"

namespace {

template <class Parse>
bool accepts(const Parse& parse) {
  try {
    parse();
    return true;
  } catch (const nicsim::sim::InputError&) {
    return false;
  }
}

}  // namespace

const nicsim::systems::System kFaults({}, nicsim::link::fault_kinds(), nicsim::pcie::kTlpErrors,
                                      nicsim::firmware::kLostInterrupt, nicsim::firmware::kEccError);

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t length) {
  using namespace nicsim::sim;  // NOLINT(google-build-using-namespace)
  using enum Dimension;
  const std::string text(data, data + length);
  for (const Dimension dimension : {count, size, time, frequency, rate}) {
    if (std::uint64_t value = 0; accepts([&] { value = parse_quantity(text, dimension); })) {
      ensure(parse_quantity(format_quantity(value, dimension), dimension) == value,
             "a value does not survive printing");
    }
  }
  accepts([&] { nicsim::sim::Fault(text, 2); });
  accepts([&] {
    constexpr std::size_t kFewWorlds = 500;
    const nicsim::proto::eci::Table table(text, "table");
    ensure(!search(table, kFewWorlds).report(table).empty(), "a search has no report");
  });
  return 0;
}
