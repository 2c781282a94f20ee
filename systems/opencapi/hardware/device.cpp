#include "systems/opencapi/hardware/device.h"

#include "proto/device/address_map.h"

namespace nicsim::opencapi {

Device::Device(const sim::Scope& link, const sim::Scope& core, const Config& config, const attach::Clocks& clocks)
    : Clocked(link.part("device").at_station(0), clocks.nic),
      port(scope_, config, Port::End::device, process_),
      requester(scope_, core.at_station(0), config, clocks, port),
      memory(link.child("memory"), config.memory),
      memory_range_{proto::address_map::kDeviceMemoryBase, config.memory.size_B} {}

void Device::run() {
  using proto::opencapi::Channel;
  while (answers_.ready()) {
    port.send(answers_.pop());
  }
  while (port.peek(Channel::responses) != nullptr) {
    Message response = port.take(Channel::responses);
    requester.on_response(response);
  }
  // One command starts in a cycle.
  while (port.peek(Channel::commands) != nullptr &&
         process_.reached(clock_.edge_after(std::max(scope_.now(), next_command_at_)))) {
    next_command_at_ = clock_.edge_after(scope_.now(), {1});
    execute(port.take(Channel::commands));
  }
}

void Device::execute(Message command) {
  const bool is_write = command.data_flits() > 0;
  const sim::AddressRange registers = proto::address_map::kAttachedBar;
  if (memory_range_.contains(command.address, command.length_B)) {
    const sim::Time done = memory.access({command.address - memory_range_.base}, command.bytes(), is_write);
    answer(done, command, true);
  } else if (!registers.contains(command.address, command.length_B)) {
    answer(scope_.now(), command, false);
  } else {
    auto& access = accesses_.take(tlm::TLM_IGNORE_COMMAND, 0, {});
    access.context = command;
    access.deferral.trace = command.trace;
    sim::prepare(access, is_write ? tlm::TLM_WRITE_COMMAND : tlm::TLM_READ_COMMAND, command.address - registers.base,
                 access.context.bytes());
    bar.send(access, next_command_at_);
  }
}

void Device::answer(sim::Time at, Message command, bool is_ok) {
  command.opcode = command.data_flits() > 0 ? (is_ok ? Opcode::mem_wr_response : Opcode::mem_wr_fail)
                                            : (is_ok ? Opcode::mem_rd_response : Opcode::mem_rd_fail);
  command.code = is_ok ? Code::done : Code::failed;
  command.trace = {};
  answers_.post(clock_.edge_after(at, {1}), Answer{command});
}

}  // namespace nicsim::opencapi
