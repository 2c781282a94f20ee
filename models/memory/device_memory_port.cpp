#include "models/memory/device_memory_port.h"

namespace nicsim::memory {

DeviceMemoryPort::DeviceMemoryPort(const sc_core::sc_module_name& name, const sim::Scope& scope, const Config& config,
                                   const sim::Clock& clock, sim::AddressRange range)
    : sc_module(name),
      core("core", [this](sim::Time at, ports::HostRequest& request) { on_request(at, request); }),
      bus("bus", [this](sim::Time at, const ports::HostReply& reply) { core.reply(at, reply); }),
      memory("memory", scope.child("memory"), config, {0, range.size_B}),
      scope_(scope),
      clock_(clock),
      range_(range),
      to_memory_("to_memory", scope.calendar(),
                 [this](sim::Payload& payload, sim::Time at) { responses_.post(at, &payload); }) {
  to_memory_.bind(memory.socket);
}

void DeviceMemoryPort::on_request(sim::Time at, ports::HostRequest& request) {
  if (range_.contains(request.address.value)) {
    requests_.post(clock_.edge_after(at, {1}), {std::move(request)});
  } else {
    redirect(request);
    bus.send(at, std::move(request));
  }
}

void DeviceMemoryPort::run() {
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
                                                     own.address.value - range_.base, own.data);
    payload.deferral.owner = own.owner;
    payload.deferral.trace = own.trace;
    payload.context = std::move(request);
    to_memory_.send(payload, scope_.now());
  }
}

void DeviceMemoryPort::answer(sim::Payload& payload) {
  const Request& request = sim::PayloadPool<Request>::of(payload).context;
  const sim::Time at = clock_.edge_after(scope_.now(), {1});
  if (request.of_host != nullptr) {
    request.of_host->set_response_status(payload.get_response_status());
    request.host->respond(*request.of_host, at);
  } else {
    core.reply(at, ports::reply_to(request.of_core));
  }
  payload.release();
}

}  // namespace nicsim::memory
