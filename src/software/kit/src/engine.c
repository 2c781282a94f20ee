/* What passes through firmware between the host and the engine: commands, events and packets. */

#include "nicsim_firmware.h"

static uint32_t pass_to_engine(uint32_t command, uint32_t words) {
  for (uint32_t word = 0; word < words && word < ENGINE_ARGUMENT_WORDS; ++word) {
    nic_write64(ENGINE_ARGUMENT(word), nic_read64(CONTROL_MAILBOX_ARGUMENT(word)));
  }
  nic_write(ENGINE_COMMAND, command);
  return nic_read(ENGINE_RESULT);
}

static uint32_t give_count(void) {
  const uint32_t which = nic_read(CONTROL_MAILBOX_ARGUMENT(0));
  return which < NIC_COUNTS ? nic_counts[which] : CONTROL_REFUSED;
}

void nic_run_command(void) {
  if (!nic_read(CONTROL_MAILBOX_BUSY)) {
    return;
  }
  const uint32_t request = nic_read(CONTROL_MAILBOX_COMMAND);
  const uint32_t command = NIC_FIELD(CONTROL_MAILBOX_COMMAND_COMMAND, request);
  nic_write(CONTROL_MAILBOX_RESULT, command < CONTROL_FIRST_FIRMWARE_COMMAND
                                        ? pass_to_engine(command, NIC_FIELD(CONTROL_MAILBOX_COMMAND_WORDS, request))
                                    : command == CONTROL_FIRST_FIRMWARE_COMMAND ? give_count()
                                                                                : nic_on_command(command));
  ++nic_counts[NIC_COMMANDS];
}

void nic_forward_event(void) {
  if (nic_read(ENGINE_EVENT) & ENGINE_EVENT_VALID) {
    nic_write(ENGINE_EVENT_VERDICT, ENGINE_EVENT_VERDICT_FORWARD);
    ++nic_counts[NIC_EVENTS];
  }
}

void nic_receive_packet(void) {
  const uint32_t summary = nic_read(ENGINE_PACKET);
  if (!(summary & ENGINE_PACKET_VALID)) {
    return;
  }
  struct nic_packet packet;
  packet.opcode = NIC_FIELD(ENGINE_PACKET_OPCODE, summary);
  packet.length = NIC_FIELD(ENGINE_PACKET_LENGTH, summary);
  packet.qp = nic_read(ENGINE_PACKET_QP);
  packet.psn = nic_read(ENGINE_PACKET_PSN);
  packet.key = nic_read(ENGINE_PACKET_KEY);
  packet.address = nic_read64(ENGINE_PACKET_ADDRESS);
  nic_write(ENGINE_PACKET_VERDICT, nic_on_packet(&packet) ? ENGINE_PACKET_VERDICT_ACCEPT : 0);
  ++nic_counts[NIC_PACKETS];
}
