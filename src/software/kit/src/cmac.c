/* The bring-up sequence of AMD's PG203. */

#include "nicsim_firmware.h"

enum { POLL_US = 1, FIRST_PATIENCE_US = 1000, LAST_PATIENCE_US = 32000 };

/* The bits are latched, so each read also arms them for the next. */
static bool await_status(uint32_t mask, uint32_t wanted, uint32_t patience_us) {
  const uint64_t end = nic_time() + nic_cycles_of_us(patience_us);
  while ((nic_read(CMAC_STAT_RX_STATUS_REG) & mask) != wanted) {
    if (nic_time() > end) {
      return false;
    }
    nic_sleep_us(POLL_US);
  }
  return true;
}

static void set_up_fec(uint32_t straps) {
  nic_write(CMAC_RSFEC_CONFIG_ENABLE, CMAC_RSFEC_CONFIG_ENABLE_RX | CMAC_RSFEC_CONFIG_ENABLE_TX);
  nic_write(
      CMAC_RSFEC_CONFIG_INDICATION_CORRECTION,
      (straps & SYSTEM_STRAPS_FEC_CORRECTION ? CMAC_RSFEC_CONFIG_INDICATION_CORRECTION_CORRECTION : 0) |
          (straps & SYSTEM_STRAPS_FEC_INDICATION ? CMAC_RSFEC_CONFIG_INDICATION_CORRECTION_INDICATION |
                                                       CMAC_RSFEC_CONFIG_INDICATION_CORRECTION_IEEE_INDICATION_MODE
                                                 : 0));
  nic_write(CMAC_RESET_REG, CMAC_RESET_REG_RX | CMAC_RESET_REG_TX);
  nic_write(CMAC_RESET_REG, 0);
}

/* The longest pause, renewed halfway through. */
static void set_up_flow_control(uint32_t classes) {
  nic_write(CMAC_CONFIGURATION_RX_FLOW_CONTROL_CONTROL_REG1,
            CMAC_CONFIGURATION_RX_FLOW_CONTROL_CONTROL_REG1_GLOBAL_PAUSE |
                CMAC_CONFIGURATION_RX_FLOW_CONTROL_CONTROL_REG1_PRIORITY_PAUSE | classes);
  for (uint32_t word = 0; word < 5; ++word) {
    nic_write(CMAC_CONFIGURATION_TX_FLOW_CONTROL_QUANTA_REG(word), 0xFFFFFFFF);
    nic_write(CMAC_CONFIGURATION_TX_FLOW_CONTROL_REFRESH_REG(word), 0x80008000);
  }
  nic_write(CMAC_CONFIGURATION_TX_FLOW_CONTROL_CONTROL_REG1, classes);
}

uint32_t nic_bring_up_cmac(void) {
  const uint32_t straps = nic_read(SYSTEM_STRAPS);
  if (nic_read(CMAC_CORE_VERSION_REG) != CMAC_VERSION) {
    return CONTROL_FAILURE_IS_NO_CMAC;
  }
  if (straps & SYSTEM_STRAPS_FEC) {
    set_up_fec(straps);
  }
  nic_write(CMAC_CONFIGURATION_RX_REG1, CMAC_CONFIGURATION_RX_REG1_ENABLE);
  nic_write(CMAC_CONFIGURATION_TX_REG1, CMAC_CONFIGURATION_TX_REG1_SEND_REMOTE_FAULT);
  const uint32_t aligned = CMAC_STAT_RX_STATUS_REG_ALIGNED;
  for (uint32_t patience_us = FIRST_PATIENCE_US; !await_status(aligned, aligned, patience_us); patience_us *= 2) {
    if (patience_us == LAST_PATIENCE_US) {
      return CONTROL_FAILURE_IS_NO_ALIGNMENT;
    }
    printf("no alignment in %lu us; resetting the transceivers\n", patience_us);
    nic_write(CMAC_GT_RESET_REG, CMAC_GT_RESET_REG_RESET);
  }
  set_up_flow_control(NIC_FIELD(SYSTEM_STRAPS_PAUSE_CLASSES, straps));
  nic_write(CMAC_CONFIGURATION_TX_REG1, CMAC_CONFIGURATION_TX_REG1_ENABLE);
  /* The far end may need all of its attempts. */
  return await_status(~0u, aligned | CMAC_STAT_RX_STATUS_REG_STATUS, 2 * LAST_PATIENCE_US + FIRST_PATIENCE_US)
             ? 0
             : CONTROL_FAILURE_IS_REMOTE_FAULT;
}
