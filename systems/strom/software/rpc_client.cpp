#include "systems/strom/software/rpc_client.h"

#include <fmt/format.h>

#include "software/driver/kernel_driver.h"

namespace nicsim::strom {

RpcClient::RpcClient(software::Host& host, verbs::QueuePair& qp)
    : cpu_(host.cpu),
      qp_(qp),
      returns_(host.memory.allocate(kMostCalls * sizeof(Return))),
      region_(host.device.register_memory(returns_, verbs::Access::kAll, qp.init().domain)) {}

void RpcClient::post(const Call& call) {
  if (calls_open() == kMostCalls) {
    throw sim::RunError(fmt::format("a client has at most {} RPCs open; wait for a return first", kMostCalls));
  }
  const sim::VirtualAddress place = region_.address + ((posted_ % kMostCalls) * sizeof(Return));
  std::array<std::uint8_t, sizeof(proto::strom::Parameters)> parameters{};
  proto::store(proto::strom::Parameters{call.arguments, software::KernelDriver::memory_of(call.output), place.value,
                                        number(region_.key), static_cast<std::uint16_t>(posted_ + 1)},
               parameters);
  const std::array<verbs::SendRequest, 2> requests = {{{.id = posted_,
                                                        .operation = verbs::Operation::rpc_parameters,
                                                        .segments = {proto::Segment{{}, sizeof parameters}},
                                                        .remote_address = {call.slot},
                                                        .signalled = !call.input,
                                                        .is_inline = true},
                                                       {.id = posted_,
                                                        .operation = verbs::Operation::rpc_write,
                                                        .segments = {call.input.value_or(proto::Segment{})},
                                                        .remote_address = {call.slot}}}};
  qp_.post_send(std::span(requests).first(call.input ? 2 : 1), parameters);
  ++posted_;
}

RpcClient::Return RpcClient::wait() {
  qp_.init().send_cq->wait_for_success();
  const std::uint64_t offset_B = (returned_++ % kMostCalls) * sizeof(Return);
  Return found;
  cpu_.poll_until(
      {returns_.locate(offset_B).value, sizeof found},
      [&] {
        std::array<std::uint8_t, sizeof found> bytes{};
        returns_.read(offset_B, bytes);
        found = proto::load<Return>(bytes);
        return found.count == static_cast<std::uint16_t>(returned_);
      },
      "the return of an RPC");
  return found;
}

}  // namespace nicsim::strom
