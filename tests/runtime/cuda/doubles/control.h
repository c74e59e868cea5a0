// How tests watch and steer the doubles of NVIDIA's driver and libraries.
//
// The doubles compute real results on the CPU. What the documentation forbids or leaves undefined is a breach: they
// print "CUDA double: CALL: WHAT" and abort. A failure that a correct program can meet returns its status.
//
// - Work on a stream runs only when something waits for it, and then no other work runs.
// - An upload from pageable memory takes its bytes during the call. All other copies touch the host's memory when they
//   run, and so does every copy in a graph.
// - The host cannot touch device memory. New memory, __shared__ memory and workspaces hold NaNs.
// - Freeing memory or unloading a module does not wait, so queued work that uses it is a breach.
// - Not modelled: captures that span streams, races that the order of running hides, __shared__ limits and registers.
//
// These variables are read whenever they matter, so a test may change them while no other thread makes calls:
//
//   CUDA_DOUBLE_DEVICES         The number of devices, 1 by default and 8 at most. With 0, cuInit fails.
//   CUDA_DOUBLE_MEMORY          The bytes of memory on each, 8 GiB by default.
//   CUDA_DOUBLE_CAPABILITY      Their compute capability, 80 by default.
//   CUDA_DOUBLE_DRIVER_VERSION  13000 by default.
//   CUDA_DOUBLE_WRONG_RESULTS   With 1, kernels and libraries store wrong floats.
//
// The double of libcuda.so.1 exports the functions below, for dlsym and ctypes.
#pragma once

#include <cstdint>

extern "C" {

// One of these counts, or 0 for a name that nothing has counted yet:
//
//   Since the start  kernel_launches and products (as called, so a graph's count once, at capture), graph_launches,
//                    captures, instantiations, compilations, and any entry point's name for the calls of it
//   Bytes            bytes_uploaded, bytes_downloaded and bytes_copied (on the device), as the copies run
//   Alive now        allocations, allocated_bytes, pinned_blocks, streams, events, graphs, executable_graphs, modules,
//                    programs, and cublas_objects (handles and descriptors)
int64_t cuda_double_count(const char* name);

// Makes the next call of an entry point of any double, such as "cuMemAlloc" with or without its "_v2", return `status`
// and do nothing. A wait still waits, and cuStreamEndCapture still ends the capture. Status 0 withdraws the failure.
void cuda_double_fail(const char* call, int status);

// The same, after letting some calls of it succeed.
void cuda_double_fail_after(const char* call, int status, int successes);
}
