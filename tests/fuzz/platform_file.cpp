// Platform files. Anything but an InputError is a bug.

#include "platforms/builder/platform_file.h"

#include "models/link/config.h"
#include "sim/error.h"
#include "tests/support/process.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace nicsim;  // NOLINT(google-build-using-namespace)
  const std::string text(data, data + size);
  // With no slash, `extends` cannot name a file outside the scratch folder.
  if (text.find_first_of("/\\") != std::string::npos) {
    return -1;
  }
  try {
    sim::Settings settings;
    platforms::load_platform(test::write_file("a.toml", text), settings);
    const link::Config link{sim::Params(settings).child("link")};
    sim::ensure(link.priority < 8, "a value outside its range was taken");
    settings.refuse_unknown_keys();
  } catch (const sim::InputError& error) {
    // Only the link's keys are declared here, so those of roce100 count as unknown.
    const std::string_view message = error.what();
    sim::ensure(message.starts_with("roce100:") || message.find("a.toml") != std::string_view::npos,
                "a refusal names no file");
  }
  return 0;
}
