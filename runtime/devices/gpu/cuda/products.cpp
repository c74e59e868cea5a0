// Matrix products by cuBLASLt.
//
// Its matrices are column-major, so it sees ours as their transposes, and is asked for weights times input. The bias is
// then by row, as it wants.
#include "runtime/devices/gpu/cuda/products.h"

#include <cstdlib>
#include <mutex>
#include <numeric>

#include "dfp-format/base/fail.h"
#include "runtime/devices/gpu/cuda/driver.h"
#include "runtime/devices/gpu/cuda/loader.h"

namespace mxflow::runtime::cuda {
namespace {

// These two variables make cuBLASLt round the factors of its usual float32. The strict one may have fewer kernels.
lt::ComputeType compute_type_for(gpu::Precision precision) {
  if (precision == gpu::Precision::kTf32) return lt::ComputeType::kTf32;
  const bool is_overridden =
      std::getenv("NVIDIA_TF32_OVERRIDE") != nullptr || std::getenv("CUBLAS_EMULATE_SINGLE_PRECISION") != nullptr;
  return precision == gpu::Precision::kFloat32 && is_overridden ? lt::ComputeType::kStrictFloat32
                                                                : lt::ComputeType::kFloat32;
}

}  // namespace

class CublasLt::Product final : public LibraryCall {
 public:
  Product(const CublasLt& library, const gpu::ProductShape& shape)
      : library_(library), api_(library.api_), shape_(shape) {
    lt::Operation* operation = nullptr;
    check(api_.cublasLtMatmulDescCreate(&operation, compute_type_for(shape.precision), lt::DataType::kFloat32));
    operation_ = {operation, api_.cublasLtMatmulDescDestroy};
    using enum lt::Epilogue;
    const lt::Epilogue epilogue = shape.epilogue.has_bias ? (shape.epilogue.has_relu ? kBiasAndRelu : kBias)
                                                          : (shape.epilogue.has_relu ? kRelu : kNone);
    set(api_.cublasLtMatmulDescSetAttribute, operation, lt::OperationAttribute::kEpilogue, epilogue);
    const lt::DataType factors = is_half() ? lt::DataType::kFloat16 : lt::DataType::kFloat32;
    weights_ = layout_of(factors, shape.columns, shape.depth, shape.weights_stride);
    input_ = layout_of(factors, shape.depth, shape.rows, shape.input_stride);
    result_ = layout_of(lt::DataType::kFloat32, shape.columns, shape.rows, shape.rows * shape.columns);
  }

  // False if there is none.
  bool choose_algorithm() {
    // What NVIDIA recommends for Hopper.
    constexpr uint64_t kWorkspaceBytes = uint64_t{32} << 20;
    using enum lt::PreferenceAttribute;
    lt::Preference* made = nullptr;
    check(api_.cublasLtMatmulPreferenceCreate(&made));
    const Handle<lt::Preference> preference(made, api_.cublasLtMatmulPreferenceDestroy);
    const auto prefer = [&](lt::PreferenceAttribute attribute, auto value) {
      set(api_.cublasLtMatmulPreferenceSetAttribute, made, attribute, value);
    };
    prefer(kMostWorkspace, kWorkspaceBytes);
    prefer(kReductions, lt::kReductionInComputeType);
    const int64_t factor_bytes = is_half() ? 2 : 4;
    prefer(kAlignmentOfA, alignment_of(shape_.weights_stride * factor_bytes));
    prefer(kAlignmentOfB, alignment_of(shape_.input_stride * factor_bytes));
    for (const auto matrix : {kAlignmentOfC, kAlignmentOfD})
      prefer(matrix, alignment_of(shape_.rows * shape_.columns * 4));
    lt::Suggestion best{};
    int count = 0;
    const lt::Status status =
        api_.cublasLtMatmulAlgoGetHeuristic(library_.handle_, operation_.get(), weights_.get(), input_.get(),
                                            result_.get(), result_.get(), made, 1, &best, &count);
    algorithm_ = best.algorithm;
    workspace_bytes = best.workspace_bytes;
    return status == lt::Status::kSuccess && count > 0 && best.status == lt::Status::kSuccess;
  }

  void run(StreamHandles& handles, const Tensors& tensors) const override {
    const float alpha = 1;
    const float beta = shape_.epilogue.has_addend ? 1 : 0;
    const std::lock_guard lock(mutex_);
    if (shape_.epilogue.has_bias) {
      set(api_.cublasLtMatmulDescSetAttribute, operation_.get(), lt::OperationAttribute::kBias, tensors[gpu::kBias]);
    }
    const void* addend = tensors[shape_.epilogue.has_addend ? gpu::kAddend : gpu::kResult];
    library_.check(
        api_.cublasLtMatmul(library_.handle_, operation_.get(), &alpha, tensors[gpu::kWeights], weights_.get(),
                            tensors[gpu::kInput], input_.get(), &beta, addend, result_.get(), tensors[gpu::kResult],
                            result_.get(), &algorithm_, tensors[gpu::kWorkspace], workspace_bytes, handles.stream),
        "multiply");
  }

 private:
  template <class Object>
  using Handle = std::unique_ptr<Object, lt::Status (*)(Object*)>;

  bool is_half() const { return shape_.precision == gpu::Precision::kHalf; }
  void check(lt::Status status) const { library_.check(status, "describe a product"); }

  template <class Setter, class Object, class Attribute, class Value>
  void set(Setter setter, Object* object, Attribute attribute, Value value) const {
    check(setter(object, attribute, static_cast<const void*>(&value), sizeof(Value)));
  }

  // Of all the batch's matrices.
  uint32_t alignment_of(int64_t stride_bytes) const {
    return static_cast<uint32_t>(std::gcd<int64_t>(64, shape_.batch > 1 ? stride_bytes : 0));
  }

  Handle<lt::Layout> layout_of(lt::DataType type, int64_t rows, int64_t columns, int64_t stride) const {
    lt::Layout* made = nullptr;
    check(api_.cublasLtMatrixLayoutCreate(&made, type, rows, columns, rows));
    Handle<lt::Layout> layout(made, api_.cublasLtMatrixLayoutDestroy);
    if (shape_.batch == 1) return layout;
    set(api_.cublasLtMatrixLayoutSetAttribute, made, lt::LayoutAttribute::kBatch, static_cast<int32_t>(shape_.batch));
    set(api_.cublasLtMatrixLayoutSetAttribute, made, lt::LayoutAttribute::kStride, stride);
    return layout;
  }

  const CublasLt& library_;
  const lt::Api& api_;
  gpu::ProductShape shape_;
  mutable std::mutex mutex_;  // The operation holds the address of the bias.
  Handle<lt::Operation> operation_{nullptr, nullptr};
  Handle<lt::Layout> weights_{nullptr, nullptr};
  Handle<lt::Layout> input_{nullptr, nullptr};
  Handle<lt::Layout> result_{nullptr, nullptr};
  lt::Algorithm algorithm_{};
};

CublasLt::CublasLt() {
  const Library library("cuBLASLt", toolkit_files("cublasLt"), kInstallAdvice);
#define MXFLOW_FIND(result, name, ...) library.find(api_.name, #name);
  MXFLOW_CUBLAS_LT_FUNCTIONS(MXFLOW_FIND)
#undef MXFLOW_FIND
  check(api_.cublasLtCreate(&handle_), "start");
}

void CublasLt::check(lt::Status status, const char* action) const {
  if (status == lt::Status::kSuccess) return;
  fail(status == lt::Status::kOutOfMemory ? ErrorKind::kResource : ErrorKind::kDevice, "cuBLASLt cannot {}: {}", action,
       api_.cublasLtGetStatusString(status));
}

std::string CublasLt::version() const {
  const size_t number = api_.cublasLtGetVersion();
  return fmt::format("{}.{}.{}", number / 10000, number / 100 % 100, number % 100);
}

std::unique_ptr<LibraryCall> CublasLt::plan(const gpu::ProductShape& shape) const {
  auto product = std::make_unique<Product>(*this, shape);
  return product->choose_algorithm() ? std::move(product) : nullptr;
}

}  // namespace mxflow::runtime::cuda
