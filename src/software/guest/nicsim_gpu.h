/* GPU memory for programs under `nicsim exec`. Link with nothing: elsewhere, these functions are null. */
#pragma once

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Zeroed memory that ibv_reg_mr places in that GPU, or null. The program's own loads and stores take no time. */
__attribute__((weak)) void* nicsim_gpu_alloc(size_t size, unsigned gpu);
__attribute__((weak)) void nicsim_gpu_free(void* memory, size_t size);
/* Waits for the writes that are on their way to the program's GPU memory. A completion can come before them. */
__attribute__((weak)) void nicsim_gpu_flush(void);

#ifdef __cplusplus
}
#endif
