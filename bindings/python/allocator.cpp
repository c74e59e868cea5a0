// Makes the compiler's module allocate as the rest of the process does.
//
// It is loaded with RTLD_DEEPBIND, which would give it glibc's allocator even where another one is preloaded. Then it
// could not free what glibc or libstdc++ have allocated for it. The linker's --wrap sends its calls here.
#include <cstdlib>

#include "dfp-format/platform/libraries.h"

namespace {

template <class Function>
Function* of_process(const char* name) {
  return reinterpret_cast<Function*>(mxflow::platform::find_program_symbol(name));
}

// Looked up before any other initialiser of the module can allocate.
struct Allocator {
  void* (*malloc)(size_t) = of_process<void*(size_t)>("malloc");
  void* (*calloc)(size_t, size_t) = of_process<void*(size_t, size_t)>("calloc");
  void* (*realloc)(void*, size_t) = of_process<void*(void*, size_t)>("realloc");
  int (*posix_memalign)(void**, size_t, size_t) = of_process<int(void**, size_t, size_t)>("posix_memalign");
  void (*free)(void*) = of_process<void(void*)>("free");
};
[[gnu::init_priority(101)]] const Allocator kAllocator;

}  // namespace

extern "C" {
void* __wrap_malloc(size_t size) { return kAllocator.malloc(size); }
void* __wrap_calloc(size_t count, size_t size) { return kAllocator.calloc(count, size); }
void* __wrap_realloc(void* memory, size_t size) { return kAllocator.realloc(memory, size); }
int __wrap_posix_memalign(void** memory, size_t alignment, size_t size) {
  return kAllocator.posix_memalign(memory, alignment, size);
}
void __wrap_free(void* memory) { kAllocator.free(memory); }
}
