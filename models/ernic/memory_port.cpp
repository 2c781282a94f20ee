#include "models/ernic/memory_port.h"

#include "proto/device/ernic_registers.h"

namespace nicsim::ernic {

namespace reg = proto::ernic;

MemoryPort::MemoryPort(const sc_core::sc_module_name& name, const sim::Scope& scope, const Config& config,
                       const sim::Clock& clock)
    : sc_module(name),
      core("core", [this](sim::Time at, ports::HostRequest& request) { on_request(at, request); }),
      bus("bus", [this](sim::Time at, const ports::HostReply& reply) { core.reply(at, reply); }),
      windows(scope, clock, {1}),
      from_host(
          "from_host", scope.calendar(),
          [this](sim::Payload& payload, sim::Time at) { requests_.post(clock_.edge_after(at, {1}), {{}, &payload}); },
          [this](sim::Payload& payload) { return to_memory_.debug(payload); }),
      memory("memory", scope.child("memory"), config.memory, {0, reg::kCardMemory.size_B}),
      scope_(scope),
      clock_(clock),
      to_memory_("to_memory", scope.calendar(),
                 [this](sim::Payload& payload, sim::Time at) { responses_.post(at, &payload); }) {
  to_memory_.bind(memory.socket);
  for (unsigned window = 0; window < reg::kWindows; ++window) {
    for (const sim::RegisterSpec& spec : reg::kWindowRegisters) {
      windows.add(spec.moved(window * reg::kWindowStride_B));
    }
  }
}

void MemoryPort::on_request(sim::Time at, ports::HostRequest& request) {
  std::uint64_t& address = request.address.value;
  if (reg::kCardMemory.contains(address)) {
    requests_.post(clock_.edge_after(at, {1}), {std::move(request)});
    return;
  }
  const auto window = static_cast<std::uint32_t>(address >> reg::kWindowBits) % reg::kWindows * reg::kWindowStride_B;
  if (request.operation != ports::HostOperation::interrupt && windows[reg::kWindowControl.moved(window)] != 0) {
    address = (windows[reg::kWindowAddress.moved(window)] / sim::kPage_B * sim::kPage_B) +
              (address % (std::uint64_t{1} << reg::kWindowBits));
  }
  bus.send(at, std::move(request));
}

void MemoryPort::run() {
  while (responses_.ready()) {
    answer(*responses_.pop());
  }
  while (requests_.ready()) {
    Request request = requests_.pop();
    const ports::HostRequest& own = request.of_core;
    const sim::Payload* host = request.of_host;
    if (host == nullptr && is_in_reset) {
      core.reply(clock_.edge_after(scope_.now(), {1}), ports::reply_to(own, ports::HostStatus::aborted));
      continue;
    }
    auto& payload = host != nullptr ? payloads_.take(host->get_command(), host->get_address(), sim::data_of(*host))
                                    : payloads_.take(ports::is_posted(own.operation) ? tlm::TLM_WRITE_COMMAND
                                                                                     : tlm::TLM_READ_COMMAND,
                                                     own.address.value - reg::kCardMemory.base, own.data);
    payload.deferral.owner = own.owner;
    payload.deferral.trace = own.trace;
    payload.context = std::move(request);
    to_memory_.send(payload, scope_.now());
  }
}

void MemoryPort::answer(sim::Payload& payload) {
  const Request& request = sim::PayloadPool<Request>::of(payload).context;
  const sim::Time at = clock_.edge_after(scope_.now(), {1});
  if (request.of_host != nullptr) {
    request.of_host->set_response_status(payload.get_response_status());
    from_host.respond(*request.of_host, at);
  } else {
    core.reply(at, ports::reply_to(request.of_core));
  }
  payload.release();
}

}  // namespace nicsim::ernic
