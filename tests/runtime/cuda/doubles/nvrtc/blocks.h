// Runs a kernel's blocks on the host. It is compiled into every module, where no sanitizer has to know of its fibers.
//
// A fiber runs one thread after another until one waits at a barrier, so a kernel without barriers takes one fiber.
#pragma once

#include "../kernel.h"

#ifndef __x86_64__
#include <ucontext.h>
#endif

// The linker's bounds of the variables that have no value at first, which are the __shared__ ones alone.
extern "C" __attribute__((visibility("hidden"))) char __bss_start[], _end[];

namespace cuda_double {

#ifdef __x86_64__
// Unlike swapcontext, this makes no system call.
using Context = void*;
extern "C" __attribute__((visibility("hidden"))) void cuda_double_switch(Context* from, Context* to);
asm(R"(
  .pushsection .text
cuda_double_switch:
  push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
  mov %rsp, (%rdi)
  mov (%rsi), %rsp
  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
  ret
  .popsection
)");

inline void prepare(Context& context, char* stack, void (*start)()) {
  void** top = reinterpret_cast<void**>(stack + kStackBytes);
  top[-2] = reinterpret_cast<void*>(start);
  context = top - 8;
}
#else
using Context = ucontext_t;
inline void cuda_double_switch(Context* from, Context* to) { swapcontext(from, to); }

inline void prepare(Context& context, char* stack, void (*start)()) {
  getcontext(&context);
  context.uc_stack = {.ss_sp = stack, .ss_size = kStackBytes};
  makecontext(&context, start, 0);
}
#endif

struct Fiber {
  Context context;
  Extent thread;
  int barrier;  // The line at which it waits, or 0 once it has ended.
};

struct Block {
  Launch launch;
  void (*kernel)(const char* parameters);
  Extent index, thread;
  unsigned threads, started;
  bool backwards;
  Context scheduler;
  Fiber* fiber;
};

static Block block = {.threads = 1};

inline Extent coordinates(unsigned long long index, Extent extent) {
  if (extent.y == 1 && extent.z == 1) return {unsigned(index), 0, 0};
  return {unsigned(index % extent.x), unsigned(index / extent.x % extent.y), unsigned(index / extent.x / extent.y)};
}

__attribute__((noinline)) static void wait_at(int barrier) {
  Fiber& fiber = *block.fiber;
  fiber.barrier = barrier;
  fiber.thread = block.thread;
  cuda_double_switch(&fiber.context, &block.scheduler);
  block.thread = fiber.thread;
}

static void run_threads() {
  while (block.started < block.threads) {
    const unsigned index = block.started++;
    block.thread = coordinates(block.backwards ? block.threads - 1 - index : index, block.launch.block);
    block.kernel(block.launch.parameters);
  }
  wait_at(0);
}

inline void resume(Fiber& fiber) {
  block.fiber = &fiber;
  cuda_double_switch(&block.scheduler, &fiber.context);
}

// Returns whether all threads met at the same barriers.
static bool run_block(Fiber* fibers) {
  unsigned count = 0;
  for (block.started = 0; block.started < block.threads; ++count) {
    prepare(fibers[count].context, block.launch.stacks + count * kStackBytes, run_threads);
    resume(fibers[count]);
  }
  while (true) {
    for (unsigned i = 0; i < count; ++i) {
      if (fibers[i].barrier != fibers[0].barrier) return false;
    }
    if (fibers[0].barrier == 0) return true;
    if (count < block.threads) return false;
    for (unsigned i = 0; i < count; ++i) resume(fibers[i]);
  }
}

// Blocks run from the last to the first, and the threads of every other block backwards, so that no order is relied on.
static const char* run_grid(const Launch& launch, void (*kernel)(const char*)) {
  Fiber fibers[kMostThreads];
  __builtin_memset(__bss_start, 0xff, _end - __bss_start);
  block.launch = launch;
  block.kernel = kernel;
  block.threads = launch.block.x * launch.block.y * launch.block.z;
  for (auto index = 1ULL * launch.grid.x * launch.grid.y * launch.grid.z; index-- > 0;) {
    block.index = coordinates(index, launch.grid);
    block.backwards = index % 2;
    if (!run_block(fibers)) return "the threads of a block did not all reach the same __syncthreads";
  }
  return nullptr;
}

template <typename Type>
constexpr bool kIsPointer = false;
template <typename Type>
constexpr bool kIsPointer<Type*> = true;

constexpr unsigned aligned(unsigned offset, unsigned alignment) {
  return (offset + alignment - 1) / alignment * alignment;
}

// Calls the kernel with the parameters that have been read so far, and then those of the remaining types.
template <auto kFunction, unsigned kOffset, typename... Remaining>
struct Caller {
  template <typename... Read>
  __attribute__((always_inline)) static void call(const char*, const Read&... read) {
    kFunction(read...);
  }
};

template <auto kFunction, unsigned kOffset, typename Next, typename... Remaining>
struct Caller<kFunction, kOffset, Next, Remaining...> {
  template <typename... Read>
  __attribute__((always_inline)) static void call(const char* parameters, const Read&... read) {
    constexpr unsigned kStart = aligned(kOffset, alignof(Next));
    Caller<kFunction, kStart + sizeof(Next), Remaining...>::call(parameters, read...,
                                                                 *reinterpret_cast<const Next*>(parameters + kStart));
  }
};

// The arguments after the first are those of __launch_bounds__.
template <auto kFunction, typename... Types>
constexpr Kernel describe(void (*)(Types...), unsigned most_threads = kMostThreads, unsigned = 0, unsigned = 0) {
  Kernel kernel = {most_threads < kMostThreads ? most_threads : kMostThreads};
  unsigned end = 0;
  const auto add = [&](unsigned bytes, unsigned alignment, bool is_pointer) {
    kernel.parameters[kernel.parameter_count++] = {aligned(end, alignment), bytes, is_pointer};
    end = aligned(end, alignment) + bytes;
  };
  (add(sizeof(Types), alignof(Types), kIsPointer<Types>), ...);
  kernel.run = [](const Launch& launch) {
    return run_grid(launch, [](const char* parameters) { Caller<kFunction, 0, Types...>::call(parameters); });
  };
  return kernel;
}

}  // namespace cuda_double
