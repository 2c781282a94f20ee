#include "systems/opencapi/hardware/link.h"

namespace nicsim::opencapi {

Link::Link(const sc_core::sc_module_name& name, const sim::Scope& node, const Config& config,
           const attach::Clocks& clocks)
    : HostLink(name, node),
      Clocked(node.child("opencapi"), clocks.host),
      device_(scope_, scope_.part("dma"), config, clocks),
      port_(scope_.part("host"), config, Port::End::host, process_),
      completer_(scope_, config, clock_, port_, process_) {
  port_.line.bind(device_.port.line);
  mmio_.out[0].bind(completer_.mmu.registers.socket);
  mmio_.out[1].bind(from_processor_);
}

void Link::run() {
  constexpr std::size_t kTags = 1U << 16U;
  completer_.run();
  while (port_.peek(proto::opencapi::Channel::responses) != nullptr) {
    Message response = port_.take(proto::opencapi::Channel::responses);
    sim::Payload& payload = *sent_[response.tag];
    sent_.give_back(response.tag);
    if (response.opcode == Opcode::mem_rd_response) {
      std::ranges::copy(response.bytes(), payload.get_data_ptr());
    }
    payload.set_response_status(response.code == Code::done ? tlm::TLM_OK_RESPONSE : tlm::TLM_ADDRESS_ERROR_RESPONSE);
    from_processor_.respond(payload, clock_.edge_after(scope_.now(), {1}));
  }
  while (sent_.in_use() < kTags && accesses_.ready()) {
    send_command(*accesses_.pop());
  }
}

void Link::send_command(sim::Payload& payload) {
  const std::uint64_t address = payload.get_address();
  const std::uint32_t length_B = payload.get_data_length();
  if (length_B == 0 || sim::length_to_boundary(address, length_B, proto::opencapi::kFlit_B) < length_B) {
    throw sim::RunError(scope_.path() + ": a load or store must have some bytes, and lie within a line of 64 B");
  }
  const Opcode read = proto::opencapi::is_partial(address, length_B) ? Opcode::pr_rd_mem : Opcode::rd_mem;
  Message command{
      {.opcode = payload.is_read() ? read : proto::opencapi::write_opcode(Opcode::write_mem, address, length_B),
       .tag = static_cast<std::uint16_t>(sent_.take()),
       .address = address,
       .length_B = static_cast<std::uint16_t>(length_B),
       .trace = sim::trace_of(payload)}};
  sent_[command.tag] = &payload;
  std::ranges::copy(sim::data_of(payload), command.data.begin());
  port_.send(command);
}

}  // namespace nicsim::opencapi
