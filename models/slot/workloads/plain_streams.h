#pragma once

#include "models/slot/kernel_list.h"
#include "models/slot/workloads/plain_stream.h"
#include "platforms/cli/offload_workloads.h"

namespace nicsim::platforms {

/// Throws an InputError if the kernel has no streams.
workloads::PlainStreamMaker plain_stream_of(const NamedKernel& kernel);

/// Those of --arguments. Throws an InputError.
workloads::StreamArguments stream_arguments_of(const OffloadOrder& order);

/// The iterations of -n, or one iteration and the time of --duration. Throws an InputError if both are given.
std::pair<std::uint64_t, sim::Time> stream_length_of(const OffloadOrder& order, std::uint64_t usual_iterations);

}  // namespace nicsim::platforms
