// The GPUs that NVIDIA's driver has, and one of them in use. This is the library's entry.
#include <bit>
#include <optional>

#include "dfp-format/base/fail.h"
#include "runtime/devices/gpu/cuda/commands.h"
#include "runtime/devices/gpu/cuda/compiler.h"
#include "runtime/devices/gpu/cuda/module.h"
#include "runtime/devices/gpu/cuda/networks.h"
#include "runtime/devices/gpu/cuda/products.h"
#include "runtime/devices/gpu/cuda_library.h"

namespace mxflow::runtime::cuda {
namespace {

// The kernels' parameters are __grid_constant__.
constexpr int kOldestArchitecture = 70;

// Never destroyed, as a static session may outlive it.
const Nvrtc& nvrtc() {
  static const auto& loaded = *new Nvrtc(toolkit_files("nvrtc"));
  return loaded;
}

struct Hardware {
  explicit Hardware(int ordinal) : ordinal(ordinal) {
    constexpr std::string_view kAction = "ask about a GPU";
    check(driver().cuDeviceGet(&device, ordinal), kAction);
    std::array<char, 256> text{};
    check(driver().cuDeviceGetName(text.data(), text.size() - 1, device), kAction);
    name = printable(text.data());
    check(driver().cuDeviceTotalMem_v2(&memory_bytes, device), kAction);
    check(driver().cuDeviceGetAttribute(&major, DeviceAttribute::kMajor, device), kAction);
    check(driver().cuDeviceGetAttribute(&minor, DeviceAttribute::kMinor, device), kAction);
  }

  int architecture() const { return 10 * major + minor; }

  std::string detail() const {
    return fmt::format("{}, {} MiB, compute capability {}.{}, driver for CUDA {}.{}", name, memory_bytes >> 20, major,
                       minor, driver().version / 1000, driver().version % 1000 / 10);
  }

  std::string problem() const try {
    if (architecture() < kOldestArchitecture) return "mxflow needs compute capability 7.0 or later";
    if (nvrtc().target_for(architecture()) > 0) return "";
    return fmt::format("NVRTC {} no longer compiles for it; use that of CUDA 12", nvrtc().version());
  } catch (const Error& error) {
    return error.what();
  }

  int ordinal;
  int device = 0;
  std::string name;
  size_t memory_bytes = 0;
  int major = 0;
  int minor = 0;
};

class DeviceBuffer final : public RemoteBuffer {
 public:
  DeviceBuffer(Owned<DeviceBytes> memory, size_t bytes)
      : RemoteBuffer(memory.get(), bytes), memory_(std::move(memory)) {}

 private:
  Owned<DeviceBytes> memory_;
};

// It uses the GPU's primary context, as PyTorch and the CUDA runtime do, so their memory can be passed in.
class CudaBackend final : public gpu::Backend {
 public:
  explicit CudaBackend(int ordinal) : hardware_(ordinal) {
    check(driver().cuDevicePrimaryCtxRetain(&context_, hardware_.device), "open " + quote(hardware_.name));
    const Current current(context_);
    stream_ = make_stream(context_);
    traits_ = {.device = "cuda",
               .name = hardware_.name,
               .detail = hardware_.detail() + ", NVRTC " + nvrtc().version(),
               .identity = fmt::format("{}\n{}\n{}\n", hardware_.name, hardware_.architecture(), nvrtc().version())};
    traits_.has_products = opens("matrix products", [&] { return "cuBLASLt " + cublas_.emplace().version(); });
    traits_.has_convolutions = opens("convolutions", [&] { return "cuDNN " + (cudnn_ = open_cudnn())->version(); });
  }

  const Traits& traits() const override { return traits_; }

  std::unique_ptr<RemoteBuffer> allocate(size_t bytes, std::string_view purpose, const void* contents) const override {
    const Current current(context_);
    Pointer address = 0;
    if (const Status status = driver().cuMemAlloc_v2(&address, bytes); status != Status::kSuccess) {
      check(status, fmt::format("get {:.1f} MiB for {} on {}, which has {}", static_cast<double>(bytes) / (1 << 20),
                                purpose, quote(hardware_.name), hardware_.memory_bytes >> 20));
    }
    Owned<DeviceBytes> memory(std::bit_cast<DeviceBytes*>(address), {context_});
    if (contents != nullptr) {
      check(driver().cuMemcpyHtoDAsync_v2(address, contents, bytes, stream_.get()), "upload weights");
      check(driver().cuStreamSynchronize(stream_.get()), "upload weights");
    }
    return std::make_unique<DeviceBuffer>(std::move(memory), bytes);
  }

  // PyTorch's expandable segments map one tensor in several ranges, so only its two ends are looked at.
  bool holds(const void* start, size_t bytes) const override {
    const Current current(context_);
    const auto is_own = [&](Pointer address) {
      MemoryType type{};
      int ordinal = -1;
      return driver().cuPointerGetAttribute(&type, PointerAttribute::kMemoryType, address) == Status::kSuccess &&
             driver().cuPointerGetAttribute(&ordinal, PointerAttribute::kOrdinal, address) == Status::kSuccess &&
             type == MemoryType::kDevice && ordinal == hardware_.ordinal;
    };
    const auto first = reinterpret_cast<Pointer>(start);
    return bytes == 0 || (is_own(first) && is_own(first + bytes - 1));
  }

  std::unique_ptr<gpu::Module> compile(const std::string& source) const override {
    return std::make_unique<LoadedModule>(context_, nvrtc().compile(source, hardware_.architecture()));
  }

  std::unique_ptr<gpu::Module> load(const std::string& binary) const override try {
    return std::make_unique<LoadedModule>(context_, binary);
  } catch (const Error&) {
    return nullptr;
  }

  std::shared_ptr<const gpu::Routine> plan(const gpu::ProductShape& shape) const override {
    return plan_with(cublas_, shape);
  }
  std::shared_ptr<const gpu::Routine> plan(const gpu::ConvolutionShape& shape) const override {
    return plan_with(cudnn_, shape);
  }
  std::shared_ptr<const gpu::Routine> plan(const gpu::AttentionShape& shape) const override {
    return plan_with(cudnn_, shape);
  }

  std::unique_ptr<gpu::Commands> open_commands() const override { return std::make_unique<Commands>(context_); }

 private:
  // `open` gives the library's name and version.
  template <class Open>
  bool opens(std::string_view work, const Open& open) try {
    traits_.detail += ", " + open();
    return true;
  } catch (const Error& error) {
    if (!traits_.missing.empty()) traits_.missing += "; ";
    traits_.missing += fmt::format("{} take slower kernels: {}", work, error.what());
    return false;
  }

  template <class Optional, class Shape>
  std::shared_ptr<const gpu::Routine> plan_with(const Optional& library, const Shape& shape) const {
    const Current current(context_);
    return library ? library->plan(shape) : nullptr;
  }

  Hardware hardware_;
  CUctx_st* context_ = nullptr;
  Owned<CUstream_st> stream_;  // For the contents of new buffers.
  Traits traits_;
  std::optional<CublasLt> cublas_;
  std::unique_ptr<Cudnn> cudnn_;
};

std::vector<gpu::CudaLibrary::Gpu> list_gpus() {
  int count = 0;
  check(driver().cuDeviceGetCount(&count), "count the GPUs");
  check(count > 0 ? Status::kSuccess : Status::kNoDevice, "find a GPU");
  std::vector<gpu::CudaLibrary::Gpu> gpus;
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    const Hardware hardware(ordinal);
    gpus.push_back({hardware.detail(), hardware.problem()});
  }
  return gpus;
}

std::unique_ptr<gpu::Backend> open_gpu(size_t index) { return std::make_unique<CudaBackend>(static_cast<int>(index)); }

}  // namespace

extern "C" MXFLOW_API const gpu::CudaLibrary mxflow_cuda_library_1{list_gpus, open_gpu};

}  // namespace mxflow::runtime::cuda
