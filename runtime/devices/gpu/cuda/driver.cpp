// NVIDIA's driver, loaded at run time.
#include "runtime/devices/gpu/cuda/driver.h"

#include <atomic>

#include "dfp-format/base/fail.h"
#include "dfp-format/platform/process.h"
#include "runtime/devices/gpu/cuda/loader.h"

namespace mxflow::runtime::cuda {
namespace {

constexpr int kOldestDriver = 12000;

std::atomic<bool> is_forked = false;

std::string describe(const Driver& functions, Status status) {
  const char* name = nullptr;
  const char* words = nullptr;
  functions.cuGetErrorName(status, &name);
  functions.cuGetErrorString(status, &words);
  if (name == nullptr || words == nullptr) return fmt::format("CUDA error {}", static_cast<unsigned>(status));
  return fmt::format("{} ({})", words, name);
}

Driver load_driver() {
  const Library library("NVIDIA's driver", {"libcuda.so.1"}, "the cuda device needs an NVIDIA GPU with its driver");
  Driver all{};
#define MXFLOW_FIND(name, ...) library.find(all.name, #name);
  MXFLOW_CUDA_DRIVER_FUNCTIONS(MXFLOW_FIND)
#undef MXFLOW_FIND
  const Status status = all.cuInit(0);
  if (status == Status::kStubLibrary) {
    fail(ErrorKind::kDevice, "libcuda.so.1 is the toolkit's stub, and not NVIDIA's driver");
  }
  if (status == Status::kNoDevice) {
    fail(ErrorKind::kDevice, "NVIDIA's driver finds no GPU; is one there, and does CUDA_VISIBLE_DEVICES allow it?");
  }
  if (status != Status::kSuccess) fail(ErrorKind::kDevice, "NVIDIA's driver does not start: {}", describe(all, status));
  all.cuDriverGetVersion(&all.version);
  if (all.version < kOldestDriver) {
    fail(ErrorKind::kDevice, "NVIDIA's driver is for CUDA {}.{}, and mxflow needs 12.0 or later; update it",
         all.version / 1000, all.version % 1000 / 10);
  }
  platform::call_around_forks(nullptr, nullptr, [] { is_forked = true; });
  return all;
}

}  // namespace

const Driver& driver() {
  if (is_forked) {
    fail(ErrorKind::kDevice,
         "CUDA does not work in the forked child of a process that has used it; spawn the process instead");
  }
  static const Driver loaded = load_driver();
  return loaded;
}

std::vector<std::string> toolkit_files(std::string_view name) {
  std::vector<std::string> files;
  for (const int major : {13, 12}) {
    if (major <= driver().version / 1000) files.push_back(fmt::format("lib{}.so.{}", name, major));
  }
  return files;
}

void check(Status status, std::string_view action) {
  if (status == Status::kSuccess) return;
  fail(status == Status::kOutOfMemory ? ErrorKind::kResource : ErrorKind::kDevice, "cannot {}: {}", action,
       describe(driver(), status));
}

Current::~Current() { Release::leave(); }

bool Release::enter() const noexcept { return !is_forked && driver().cuCtxPushCurrent_v2(context) == Status::kSuccess; }

void Release::leave() noexcept {
  CUctx_st* context = nullptr;
  if (!is_forked) driver().cuCtxPopCurrent_v2(&context);
}

Owned<CUstream_st> make_stream(CUctx_st* context) {
  CUstream_st* stream = nullptr;
  check(driver().cuStreamCreate(&stream, kNonBlockingStream), "open a stream on the GPU");
  return {stream, {context}};
}

Owned<CUevent_st> make_event(CUctx_st* context, unsigned flags) {
  CUevent_st* event = nullptr;
  check(driver().cuEventCreate(&event, flags), "create an event on the GPU");
  return {event, {context}};
}

}  // namespace mxflow::runtime::cuda
