// Traces, perftest logs and scenario files. Anything but an InputError that names the file is a bug.

#include "platforms/cli/scenario_file.h"
#include "report/calibration/perftest_log.h"
#include "sim/error.h"
#include "workloads/trace_file.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace nicsim;  // NOLINT(google-build-using-namespace)
  const std::string text(data, data + size);
  const auto attempt = [](const auto& read) {
    try {
      read();
    } catch (const sim::InputError& error) {
      sim::ensure(std::string_view(error.what()).starts_with("input"), "a refusal names no file");
    }
  };
  attempt([&] { workloads::parse_trace("time,qp,operation,region,offset,size\n" + text, "input"); });
  attempt([&] { calibration::parse_log("ib_write_bw\n#bytes #iterations MsgRate\n" + text.substr(0, 100), "input"); });
  attempt(
      [&] { calibration::parse_log(text.substr(0, 200) + "\n[0] #bytes #iterations MsgRate\n[0] 8 5 1.5", "input"); });
  attempt([&] { return platforms::ScenarioFile(text, "input"); });
  return 0;
}
