// An NVIDIA GPU.
#include "runtime/devices/gpu/cuda_device.h"

#include <map>
#include <mutex>

#include "dfp-format/base/installation.h"
#include "dfp-format/platform/libraries.h"

namespace mxflow::runtime::gpu {
namespace {

const CudaLibrary& load_cuda_library() {
  const std::string path = dfp::companion_library("mxflow_cuda");
  void* library = platform::load_library(path);
  if (library == nullptr) {
    fail(ErrorKind::kDevice, "this installation lacks mxflow's CUDA library: {}", printable(platform::library_error()));
  }
  const void* entry = platform::find_symbol(library, CudaLibrary::kEntry);
  if (entry == nullptr) fail(ErrorKind::kDevice, "{} belongs to another version of mxflow", quote(path));
  return *static_cast<const CudaLibrary*>(entry);
}

const CudaLibrary& cuda_library() {
  static const CudaLibrary& loaded = load_cuda_library();
  return loaded;
}

struct CudaPrograms : Programs {
  CudaPrograms(const Backend& backend, bool with_half) : Programs(backend, kCudaTuning) {
    build_all();
    if (with_half) build_half();
  }
};

}  // namespace

const Programs& cuda_programs(size_t index, bool with_half) {
  static std::mutex mutex;
  static auto& backends = *new std::map<size_t, std::unique_ptr<Backend>>;
  static auto& built = *new std::map<std::pair<size_t, bool>, const CudaPrograms>;
  const std::lock_guard lock(mutex);
  std::unique_ptr<Backend>& backend = backends[index];
  if (!backend) backend = cuda_library().open(index);
  return built.try_emplace({index, with_half}, *backend, with_half).first->second;
}

OpenDevice open_cuda(const SessionOptions& options) {
  const Programs& programs = cuda_programs(index_among(list_cuda(), options.device, "CUDA"), options.half);
  return {make_device(options.device, programs, {.uses_half = options.half, .uses_tf32 = options.tf32}),
          programs.backend.traits().missing};
}

std::vector<DeviceInfo> list_cuda() {
  std::vector<DeviceInfo> infos;
  for (const CudaLibrary::Gpu& gpu : cuda_library().list()) {
    infos.push_back({fmt::format("cuda:{}", infos.size()), gpu.detail, gpu.problem});
  }
  return infos;
}

}  // namespace mxflow::runtime::gpu
