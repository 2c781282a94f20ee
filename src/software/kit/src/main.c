#include "nicsim_firmware.h"

int main(void) { return nic_serve(); }
