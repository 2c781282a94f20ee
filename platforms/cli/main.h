#pragma once

namespace nicsim::cli {

/// The whole of the `nicsim` command but `exec`, with every system that the program defines. Call it from `sc_main`,
/// and return what it returns.
int main(int argc, char** argv);

}  // namespace nicsim::cli
