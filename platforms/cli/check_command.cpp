
#include <iostream>

#include "config/input_file.h"
#include "platforms/cli/commands.h"
#include "report/capture/capture_check.h"

namespace nicsim::cli {

int check_command(const Words& words) {
  Arguments arguments(
      "usage: nicsim check CAPTURE\n\n"
      "Checks the ICRCs, lengths and opcode sequences of the RoCEv2 frames in a pcap or pcapng file, and sums\n"
      "up each QP. Loss, resends and partial captures are reported, and are not errors.",
      {"CAPTURE"});
  const std::string path = arguments.parse(words).front();
  capture::PcapReader reader(path);
  capture::CaptureCheck check;
  while (const std::optional frame = reader.next()) {
    check.add(*frame);
  }
  const std::optional cause = check.why_unusable();
  sim::refuse_if(cause.has_value(), "{}: {}", path, cause.value_or(""));
  std::cout << check.summary();
  return check.errors() == 0 ? kSucceeded : kFailed;
}

}  // namespace nicsim::cli
