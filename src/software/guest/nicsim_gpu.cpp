#include "software/guest/nicsim_gpu.h"

#include <sys/mman.h>

#include "software/guest/link.h"

using namespace nicsim::guest;

void* nicsim_gpu_alloc(size_t size, unsigned gpu) {
  if (gpu >= welcome.gpus) {
    return fail_with(ENODEV);
  }
  void* memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) {
    return nullptr;
  }
  call(PlaceInGpu{{}, reinterpret_cast<std::uint64_t>(memory), size, static_cast<int>(gpu)});
  return memory;
}

void nicsim_gpu_free(void* memory, size_t size) {
  call(PlaceInGpu{{}, reinterpret_cast<std::uint64_t>(memory), size});
  munmap(memory, size);
}

void nicsim_gpu_flush() { call(FlushGpu{}); }
