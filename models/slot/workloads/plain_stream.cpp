#include "models/slot/workloads/plain_stream.h"

#include "models/slot/workloads/kernel_calls.h"
#include "sim/fail_if.h"

namespace nicsim::slot {

StreamOutput PlainStream::call(const Arguments& arguments, proto::ConstBytes input) {
  const auto size_B = static_cast<std::uint32_t>(input.size());
  const std::uint32_t room_B = stream_room_B(size_B);
  PlainMemory memory{{}, {}, {input.begin(), input.end()}};
  memory.bytes.resize(std::size_t{size_B} + room_B);
  const Job job{{{}, arguments}, Transfer{{}, {0}, size_B}, Transfer{{}, {size_B}, room_B}};
  const Outcome outcome = run_untimed(*kernel_, job, memory, registers_);
  sim::fail_if(outcome.status != Status::ok, "as a plain function, the kernel failed: {}", describe(outcome.status));
  const auto output = std::span(memory.bytes).subspan(size_B, outcome.output_B);
  return {{output.begin(), output.end()}, outcome.value};
}

void require_streams(const NamedKernel& kernel) {
  sim::refuse_if(!kernel.make()->traits().has_streams,
                 "this workload needs kernels with streams, such as transform, and {} has none", kernel.name);
}

StreamArguments read_stream_arguments(workloads::Order& order) {
  const std::vector given = read_kernel_arguments(order);
  if (given.empty()) {
    return {};
  }
  Arguments arguments{};
  std::ranges::transform(given, arguments.begin(), [](const KernelArgument& argument) {
    workloads::refuse_if(argument.kind != KernelArgument::Kind::number,
                         "--arguments: this workload takes only numbers and text:BYTES, as in 7,0xFF");
    return argument.value;
  });
  return {arguments};
}

}  // namespace nicsim::slot
