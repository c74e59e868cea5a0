// NVIDIA's driver, loaded at run time, and owners for its objects. A test holds these declarations to NVIDIA's.
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

struct CUctx_st;
struct CUevent_st;
struct CUfunc_st;
struct CUgraphExec_st;
struct CUgraph_st;
struct CUmod_st;
struct CUstream_st;

namespace mxflow::runtime::cuda {

using Pointer = unsigned long long;

enum class Status : unsigned { kSuccess = 0, kOutOfMemory = 2, kStubLibrary = 34, kNoDevice = 100 };
enum class DeviceAttribute : unsigned { kMajor = 75, kMinor = 76 };
enum class FunctionAttribute : unsigned { kMostThreads = 0 };
enum class PointerAttribute : unsigned { kMemoryType = 2, kBufferId = 7, kOrdinal = 9 };
enum class MemoryType : unsigned { kDevice = 2 };
enum class CaptureMode : unsigned { kRelaxed = 2 };
inline constexpr unsigned kNonBlockingStream = 1;
inline constexpr unsigned kEventWithoutTiming = 2;
// These three stand for pointers.
inline constexpr size_t kLegacyStream = 1;
inline constexpr size_t kParameterBuffer = 1;
inline constexpr size_t kParameterBufferSize = 2;

struct RowsSide {
  size_t x = 0;
  size_t y = 0;
  MemoryType type = MemoryType::kDevice;
  void* host = nullptr;
  Pointer device = 0;
  void* array = nullptr;
  size_t pitch = 0;
};

struct RowsCopy {
  RowsSide source;
  RowsSide target;
  size_t bytes = 0;
  size_t count = 0;
};

// The name, and the parameters. Each returns a Status.
#define MXFLOW_CUDA_DRIVER_FUNCTIONS(F)                                                                             \
  F(cuInit, unsigned)                                                                                               \
  F(cuDriverGetVersion, int*)                                                                                       \
  F(cuGetErrorName, Status, const char**)                                                                           \
  F(cuGetErrorString, Status, const char**)                                                                         \
  F(cuDeviceGetCount, int*)                                                                                         \
  F(cuDeviceGet, int*, int)                                                                                         \
  F(cuDeviceGetName, char*, int, int)                                                                               \
  F(cuDeviceGetAttribute, int*, DeviceAttribute, int)                                                               \
  F(cuDeviceTotalMem_v2, size_t*, int)                                                                              \
  F(cuDevicePrimaryCtxRetain, CUctx_st**, int)                                                                      \
  F(cuCtxPushCurrent_v2, CUctx_st*)                                                                                 \
  F(cuCtxPopCurrent_v2, CUctx_st**)                                                                                 \
  F(cuMemAlloc_v2, Pointer*, size_t)                                                                                \
  F(cuMemFree_v2, Pointer)                                                                                          \
  F(cuMemHostAlloc, void**, size_t, unsigned)                                                                       \
  F(cuMemFreeHost, void*)                                                                                           \
  F(cuMemcpyHtoDAsync_v2, Pointer, const void*, size_t, CUstream_st*)                                               \
  F(cuMemcpyDtoHAsync_v2, void*, Pointer, size_t, CUstream_st*)                                                     \
  F(cuMemcpyDtoDAsync_v2, Pointer, Pointer, size_t, CUstream_st*)                                                   \
  F(cuMemcpy2DAsync_v2, const RowsCopy*, CUstream_st*)                                                              \
  F(cuPointerGetAttribute, void*, PointerAttribute, Pointer)                                                        \
  F(cuModuleLoadData, CUmod_st**, const void*)                                                                      \
  F(cuModuleUnload, CUmod_st*)                                                                                      \
  F(cuModuleGetFunction, CUfunc_st**, CUmod_st*, const char*)                                                       \
  F(cuFuncGetAttribute, int*, FunctionAttribute, CUfunc_st*)                                                        \
  F(cuLaunchKernel, CUfunc_st*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, CUstream_st*, \
    void**, void**)                                                                                                 \
  F(cuStreamCreate, CUstream_st**, unsigned)                                                                        \
  F(cuStreamDestroy_v2, CUstream_st*)                                                                               \
  F(cuStreamSynchronize, CUstream_st*)                                                                              \
  F(cuStreamWaitEvent, CUstream_st*, CUevent_st*, unsigned)                                                         \
  F(cuStreamBeginCapture_v2, CUstream_st*, CaptureMode)                                                             \
  F(cuStreamEndCapture, CUstream_st*, CUgraph_st**)                                                                 \
  F(cuGraphInstantiateWithFlags, CUgraphExec_st**, CUgraph_st*, unsigned long long)                                 \
  F(cuGraphLaunch, CUgraphExec_st*, CUstream_st*)                                                                   \
  F(cuGraphDestroy, CUgraph_st*)                                                                                    \
  F(cuGraphExecDestroy, CUgraphExec_st*)                                                                            \
  F(cuEventCreate, CUevent_st**, unsigned)                                                                          \
  F(cuEventRecord, CUevent_st*, CUstream_st*)                                                                       \
  F(cuEventElapsedTime, float*, CUevent_st*, CUevent_st*)                                                           \
  F(cuEventDestroy_v2, CUevent_st*)

struct Driver {
#define MXFLOW_DECLARE(name, ...) Status (*name)(__VA_ARGS__);
  MXFLOW_CUDA_DRIVER_FUNCTIONS(MXFLOW_DECLARE)
#undef MXFLOW_DECLARE

  int version;  // Such as 12040 for CUDA 12.4.
};

// It has been initialised. Throws if there is none, or no GPU, or if this process was forked after that.
const Driver& driver();

// The files of a library of the toolkit that this driver can serve, such as libnvrtc.so.12 for "nvrtc". Newest first.
std::vector<std::string> toolkit_files(std::string_view name);

// Throws unless it is a success: as kResource if memory ran out, and otherwise as kDevice.
void check(Status status, std::string_view action);

// Makes a context the thread's own for a while, and then leaves the thread as other libraries had it.
class Current {
 public:
  explicit Current(CUctx_st* context) { check(driver().cuCtxPushCurrent_v2(context), "use the GPU"); }
  ~Current();
  Current(const Current&) = delete;
  Current& operator=(const Current&) = delete;
};

struct DeviceBytes;
struct PinnedBytes;

// It does nothing if the driver is gone, as in a forked child or at the process's end.
struct Release {
  template <class Object>
  void operator()(Object* object) const {
    if (!enter()) return;
    release(object);
    leave();
  }
  bool enter() const noexcept;
  static void leave() noexcept;

  CUctx_st* context = nullptr;

 private:
  static void release(DeviceBytes* bytes) { driver().cuMemFree_v2(reinterpret_cast<Pointer>(bytes)); }
  static void release(PinnedBytes* bytes) { driver().cuMemFreeHost(bytes); }
  static void release(CUmod_st* module) { driver().cuModuleUnload(module); }
  static void release(CUstream_st* stream) { driver().cuStreamDestroy_v2(stream); }
  static void release(CUevent_st* event) { driver().cuEventDestroy_v2(event); }
  static void release(CUgraph_st* graph) { driver().cuGraphDestroy(graph); }
  static void release(CUgraphExec_st* graph) { driver().cuGraphExecDestroy(graph); }
};

template <class Object>
using Owned = std::unique_ptr<Object, Release>;

// These need a current context. The stream does not wait for the default one, nor hold it up.
Owned<CUstream_st> make_stream(CUctx_st* context);
Owned<CUevent_st> make_event(CUctx_st* context, unsigned flags);

}  // namespace mxflow::runtime::cuda
