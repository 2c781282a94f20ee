#include "models/slot/workloads/plain_streams.h"

#include "models/slot/workloads/kernel_calls.h"
#include "workloads/option_checks.h"

namespace nicsim::platforms {
namespace {

struct PlainStreamState {
  workloads::StreamOutput call(const slot::Arguments& arguments, proto::ConstBytes input) {
    const auto size_B = static_cast<std::uint32_t>(input.size());
    const std::uint32_t room_B = workloads::stream_room_B(size_B);
    slot::PlainMemory memory{{}, {}, {input.begin(), input.end()}};
    memory.bytes.resize(std::size_t{size_B} + room_B);
    const slot::Job job{{{}, arguments}, slot::Transfer{{}, {0}, size_B}, slot::Transfer{{}, {size_B}, room_B}};
    const slot::Outcome outcome = slot::run_untimed(*kernel, job, memory, registers);
    if (outcome.status != slot::Status::ok) {
      throw sim::RunError(fmt::format("as a plain function, the kernel failed: {}", describe(outcome.status)));
    }
    const auto output = std::span(memory.bytes).subspan(size_B, outcome.output_B);
    return {{output.begin(), output.end()}, outcome.value};
  }

  std::unique_ptr<slot::Kernel> kernel;
  std::array<std::uint64_t, slot::kControlRegisters> registers{};
};

}  // namespace

workloads::PlainStreamMaker plain_stream_of(const NamedKernel& kernel) {
  if (!kernel.make()->traits().has_streams) {
    throw sim::InputError(
        fmt::format("this workload needs kernels with streams, such as transform, and {} has none", kernel.name));
  }
  return [make = kernel.make]() -> workloads::PlainStream {
    return std::bind_front(&PlainStreamState::call, std::make_shared<PlainStreamState>(PlainStreamState{make()}));
  };
}

workloads::StreamArguments stream_arguments_of(const OffloadOrder& order) {
  const std::vector given = read_kernel_arguments(order);
  if (given.empty()) {
    return {};
  }
  slot::Arguments arguments{};
  std::ranges::transform(given, arguments.begin(), [](const KernelArgument& argument) {
    workloads::refuse_if(argument.kind != KernelArgument::Kind::number,
                         "--arguments: this workload takes only numbers and text:BYTES, as in 7,0xFF");
    return argument.value;
  });
  return {arguments};
}

std::pair<std::uint64_t, sim::Time> stream_length_of(const OffloadOrder& order, std::uint64_t usual_iterations) {
  const workloads::Request& request = order.request;
  const std::uint64_t iterations = request.iterations_or(usual_iterations);
  if (request.duration) {
    return {1, *request.duration};
  }
  order.options["iters"] = std::to_string(iterations);
  return {iterations, {}};
}

}  // namespace nicsim::platforms
