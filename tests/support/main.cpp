#define CATCH_CONFIG_RUNNER
#include <systemc>

#include "tests/support/test.h"

int sc_main(int argc, char** argv) {
  // A warning from SystemC is a mistake in the model.
  sc_core::sc_report_handler::set_actions(sc_core::SC_WARNING, sc_core::SC_THROW);
  return Catch::Session().run(argc, argv);
}
