// Opening cuDNN, remembering its plans and running them.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <mutex>

#include "dfp-format/base/fail.h"
#include "runtime/devices/gpu/cuda/cudnn_engines.h"
#include "runtime/devices/gpu/cuda/networks.h"

namespace mxflow::runtime::cuda {
namespace {

constexpr size_t kCudnnMostPlans = 512;

// Threads may not share a handle at the same time.
cudnnContext* make_cudnn_handle(const CudnnApi& api) {
  cudnnContext* handle = nullptr;
  api.check(api.create_handle(&handle), "start");
  return handle;
}

// Destroying a handle waits for the whole GPU, which would spoil another stream's capture. So they are kept for reuse.
class CudnnHandles : public std::enable_shared_from_this<CudnnHandles> {
 public:
  std::shared_ptr<cudnnContext> lend(const CudnnApi& api) {
    const std::scoped_lock lock(mutex_);
    if (free_.empty()) free_.push_back(make_cudnn_handle(api));
    cudnnContext* const handle = free_.back();
    free_.pop_back();
    return {handle, [pool = shared_from_this()](cudnnContext* lent) {
              const std::scoped_lock again(pool->mutex_);
              pool->free_.push_back(lent);
            }};
  }

 private:
  std::mutex mutex_;
  std::vector<cudnnContext*> free_;
};

// It opens its parts by their bare names, and would take another version's from LD_LIBRARY_PATH.
Library load_cudnn() {
  Library library("cuDNN 9", {"libcudnn.so.9"}, kInstallAdvice);
  for (const char* part : {"graph", "engines_precompiled", "engines_runtime_compiled", "heuristic"}) {
    library.load_beside(fmt::format("libcudnn_{}.so.9", part));
  }
  return library;
}

// Any handle can run a plan, but two threads may not put the same one on their streams at once.
struct SharedCudnnPlan {
  SharedCudnnPlan(CudnnPlan chosen, std::vector<int64_t> tensors) : plan(std::move(chosen)), ids(std::move(tensors)) {}

  const CudnnPlan plan;
  const std::vector<int64_t> ids;
  std::mutex mutex;
};

class CudnnCall final : public LibraryCall {
 public:
  CudnnCall(const CudnnApi& api, CudnnHandles& pool, std::shared_ptr<SharedCudnnPlan> shared, float scale)
      : scale_(scale), api_(api), pool_(pool), shared_(std::move(shared)) {
    workspace_bytes = shared_->plan.workspace_bytes;
  }

  void run(StreamHandles& handles, const Tensors& tensors) const override {
    using enum CudnnAttribute;
    std::vector<void*> pointers;
    pointers.reserve(shared_->ids.size());
    for (const int64_t id : shared_->ids) {
      pointers.push_back(id == kCudnnScaleId ? const_cast<float*>(&scale_) : tensors.at(id));
    }
    CudnnDescriptor pack(api_, CudnnKind::kPack);
    pack.set(kPackIds, shared_->ids).set(kPackPointers, pointers).set(kPackWorkspace, tensors[gpu::kWorkspace]);
    api_.check(api_.finalize(pack.address()), "accept its arguments");
    cudnnContext* const handle = handle_for(handles);
    const std::scoped_lock lock(shared_->mutex);
    api_.check(api_.execute(handle, shared_->plan.descriptor.address(), pack.address()), "run");
  }

 private:
  // Making one allocates memory, which a capture forbids. That is why a call first runs outside of one.
  cudnnContext* handle_for(StreamHandles& handles) const {
    std::shared_ptr<void>& entry = handles.by_library[&api_];
    if (entry == nullptr) {
      const std::shared_ptr<cudnnContext> handle = pool_.lend(api_);
      api_.check(api_.set_stream(handle.get(), handles.stream), "take a stream");
      entry = handle;
    }
    return static_cast<cudnnContext*>(entry.get());
  }

  alignas(kCudnnAlignment) float scale_;
  const CudnnApi& api_;
  CudnnHandles& pool_;
  std::shared_ptr<SharedCudnnPlan> shared_;
};

class LoadedCudnn final : public Cudnn {
 public:
  // The library finds NVRTC by itself, also among pip's packages. With no NVRTC of its own
  // CUDA version, it offers no engines that compile.
  LoadedCudnn() : api_(load_cudnn()) {
    // This is where one built for a newer CUDA than the driver's fails.
    planner_ =
        with_context([&] { return fmt::format("version {}", release()); }, [&] { return make_cudnn_handle(api_); });
  }

  std::string version() const override { return release(); }

  std::unique_ptr<LibraryCall> plan(const gpu::ConvolutionShape& shape) const override { return call_for(shape, 1); }

  std::unique_ptr<LibraryCall> plan(const gpu::AttentionShape& shape) const override {
    if (std::isnan(shape.scale)) return nullptr;  // It has no place in an order.
    return call_for(shape, shape.scale);
  }

 private:
  struct Entry {
    std::shared_ptr<SharedCudnnPlan> plan;  // Null if there is no engine.
    uint64_t last_use = 0;
  };

  std::string release() const {
    const size_t number = api_.version();
    return fmt::format("{}.{}.{} for CUDA {}", number / 10000, number / 100 % 100, number % 100,
                       api_.cuda_version() / 1000);
  }

  template <class Shape>
  std::unique_ptr<LibraryCall> call_for(const Shape& shape, float scale) const {
    const std::scoped_lock lock(mutex_);
    auto entry = plans_.find(shape);
    if (entry == plans_.end()) {
      std::shared_ptr<SharedCudnnPlan> shared = make_plan(describe(api_, shape));
      if (plans_.size() == kCudnnMostPlans) {
        plans_.erase(std::ranges::min_element(plans_, {}, [](const auto& pair) { return pair.second.last_use; }));
      }
      entry = plans_.emplace(shape, Entry{std::move(shared)}).first;
    }
    entry->second.last_use = ++uses_;
    if (entry->second.plan == nullptr) return nullptr;
    return std::make_unique<CudnnCall>(api_, *handles_, entry->second.plan, scale);
  }

  std::shared_ptr<SharedCudnnPlan> make_plan(const std::optional<CudnnGraph>& graph) const {
    if (!graph) return nullptr;
    std::optional<CudnnPlan> chosen = choose_engine(api_, planner_, *graph);
    return chosen ? std::make_shared<SharedCudnnPlan>(std::move(*chosen), graph->ids) : nullptr;
  }

  const CudnnApi api_;
  const std::shared_ptr<CudnnHandles> handles_ = std::make_shared<CudnnHandles>();
  mutable std::mutex mutex_;  // For all that follows.
  // Like the GPU's context, it stays until the process ends: destroying it would need that context to be current.
  cudnnContext* planner_ = nullptr;
  mutable std::map<std::variant<gpu::ConvolutionShape, gpu::AttentionShape>, Entry> plans_;
  mutable uint64_t uses_ = 0;
};

}  // namespace

std::unique_ptr<Cudnn> open_cudnn() { return std::make_unique<LoadedCudnn>(); }

}  // namespace mxflow::runtime::cuda
