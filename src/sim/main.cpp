#include <cstdlib>
#include <systemc>

// Starts the program's sc_main without SystemC's banner.
int main(int argc, char** argv) {
  setenv("SYSTEMC_DISABLE_COPYRIGHT_MESSAGE", "1", 1);  // NOLINT(concurrency-mt-unsafe)
  return sc_core::sc_elab_and_sim(argc, argv);
}
