#include "systems/strom/software/rpc_client.h"

#include "sim/fail_if.h"
#include "software/driver/kernel_driver.h"

namespace nicsim::strom {

RpcClient::RpcClient(software::Host& host, verbs::QueuePair& qp)
    : cpu_(host.cpu),
      qp_(qp),
      returns_(host.memory.allocate(kMostCalls * sizeof(Return))),
      region_(host.device.register_memory(returns_, verbs::Access::kAll, qp.init().domain)) {}

void RpcClient::post(const Call& call) {
  sim::fail_if(calls_open() == kMostCalls, "a client has at most {} RPCs open; wait for a return first", kMostCalls);
  const sim::VirtualAddress place = region_.address + ((posted_ % kMostCalls) * sizeof(Return));
  const proto::strom::Parameters parameters{call.arguments, software::KernelDriver::memory_of(call.output), place.value,
                                            number(region_.key), static_cast<std::uint16_t>(posted_ + 1)};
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
  qp_.post_send(std::span(requests).first(call.input ? 2 : 1), proto::bytes_of(parameters));
  ++posted_;
}

RpcClient::Return RpcClient::wait() {
  qp_.init().send_cq->wait_for_success();
  const sim::PhysicalAddress place = returns_.locate((returned_++ % kMostCalls) * sizeof(Return));
  const auto look = [&] { return software::read_value<Return>(*returns_.storage, place); };
  cpu_.poll_until(
      {place.value, sizeof(Return)}, [&] { return look().count == static_cast<std::uint16_t>(returned_); },
      "the return of an RPC");
  return look();
}

}  // namespace nicsim::strom
