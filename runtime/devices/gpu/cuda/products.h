// Matrix products by cuBLASLt. A test holds these declarations to NVIDIA's.
#pragma once

#include <string>

#include "runtime/devices/gpu/cuda/library_call.h"

struct cublasLtContext;

namespace mxflow::runtime::cuda {
namespace lt {

enum class Status : unsigned { kSuccess = 0, kOutOfMemory = 3 };
enum class DataType : unsigned { kFloat32 = 0, kFloat16 = 2 };
enum class ComputeType : unsigned { kFloat32 = 68, kStrictFloat32 = 69, kTf32 = 77 };
enum class OperationAttribute : unsigned { kEpilogue = 7, kBias = 8 };
enum class LayoutAttribute : unsigned { kBatch = 5, kStride = 6 };
enum class PreferenceAttribute : unsigned {
  kMostWorkspace = 1,
  kReductions = 3,
  kAlignmentOfA = 5,
  kAlignmentOfB = 6,
  kAlignmentOfC = 7,
  kAlignmentOfD = 8,
};
enum class Epilogue : unsigned { kNone = 1, kRelu = 2, kBias = 4, kBiasAndRelu = 6 };
inline constexpr uint32_t kReductionInComputeType = 2;

struct Operation;
struct Layout;
struct Preference;

struct Algorithm {
  std::array<uint64_t, 8> data;
};

struct Suggestion {
  Algorithm algorithm;
  size_t workspace_bytes;
  Status status;
  float waves;
  std::array<int, 4> reserved;
};

#define MXFLOW_CUBLAS_LT_FUNCTIONS(F)                                                                              \
  F(Status, cublasLtCreate, cublasLtContext**)                                                                     \
  F(size_t, cublasLtGetVersion, void)                                                                              \
  F(const char*, cublasLtGetStatusString, Status)                                                                  \
  F(Status, cublasLtMatmulDescCreate, Operation**, ComputeType, DataType)                                          \
  F(Status, cublasLtMatmulDescDestroy, Operation*)                                                                 \
  F(Status, cublasLtMatmulDescSetAttribute, Operation*, OperationAttribute, const void*, size_t)                   \
  F(Status, cublasLtMatrixLayoutCreate, Layout**, DataType, uint64_t, uint64_t, int64_t)                           \
  F(Status, cublasLtMatrixLayoutDestroy, Layout*)                                                                  \
  F(Status, cublasLtMatrixLayoutSetAttribute, Layout*, LayoutAttribute, const void*, size_t)                       \
  F(Status, cublasLtMatmulPreferenceCreate, Preference**)                                                          \
  F(Status, cublasLtMatmulPreferenceDestroy, Preference*)                                                          \
  F(Status, cublasLtMatmulPreferenceSetAttribute, Preference*, PreferenceAttribute, const void*, size_t)           \
  F(Status, cublasLtMatmulAlgoGetHeuristic, cublasLtContext*, Operation*, Layout*, Layout*, Layout*, Layout*,      \
    Preference*, int, Suggestion*, int*)                                                                           \
  F(Status, cublasLtMatmul, cublasLtContext*, Operation*, const void*, const void*, Layout*, const void*, Layout*, \
    const void*, const void*, Layout*, void*, Layout*, const Algorithm*, void*, size_t, CUstream_st*)

struct Api {
#define MXFLOW_DECLARE(result, name, ...) result (*name)(__VA_ARGS__);
  MXFLOW_CUBLAS_LT_FUNCTIONS(MXFLOW_DECLARE)
#undef MXFLOW_DECLARE
};

}  // namespace lt

// One serves one GPU, whose context is current in every call. Any thread may use it, and it lasts until the process
// ends.
class CublasLt {
 public:
  // Throws if the library is missing or does not work.
  CublasLt();

  std::string version() const;
  // Null if it has no kernel for that.
  std::unique_ptr<LibraryCall> plan(const gpu::ProductShape& shape) const;

 private:
  class Product;
  void check(lt::Status status, const char* action) const;

  lt::Api api_{};
  cublasLtContext* handle_ = nullptr;
};

}  // namespace mxflow::runtime::cuda
