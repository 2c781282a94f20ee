// Prints nicsim_registers.h. The build needs it for the firmware, which nicsim itself contains.

#include <iostream>

#include "proto/device/register_list.h"

int main() { return std::cout << nicsim::proto::registers_as_c() << std::flush ? 0 : 1; }
