#include "sim/error.h"

#include <string>

namespace nicsim::sim {

void throw_broken_invariant(const char* what) { throw std::logic_error(std::string("a fault in the model: ") + what); }

}  // namespace nicsim::sim
