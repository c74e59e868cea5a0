// The double of cuBLASLt: products of float32 or float16 matrices, with float32 results.
//
// Its one algorithm needs every alignment that the preference promises, and a workspace if that allows one.
#include <cublasLt.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <numeric>

#include "tests/runtime/cuda/doubles/handles.h"

namespace cuda_double {
namespace {

struct Library {
  static constexpr const char *kName = "cuBLASLt handle", *kCount = "cublas_objects";
  int device;
};

struct Operation {
  static constexpr const char *kName = "matmul descriptor", *kCount = "cublas_objects";
  int32_t compute_type, scale_type;
  int32_t transpose_a = CUBLAS_OP_N, transpose_b = CUBLAS_OP_N;
  uint32_t epilogue = CUBLASLT_EPILOGUE_DEFAULT;
  const void* bias = nullptr;
  int64_t bias_stride = 0;
  int32_t bias_type = -1;

  bool has_bias() const { return epilogue & CUBLASLT_EPILOGUE_BIAS; }
};

struct Layout {
  static constexpr const char *kName = "matrix layout", *kCount = "cublas_objects";
  uint32_t type;
  uint64_t rows, columns;
  int64_t leading;
  int32_t order = CUBLASLT_ORDER_COL;
  int32_t batches = 1;
  int64_t batch_stride = 0;

  bool operator==(const Layout&) const = default;
  bool by_rows() const { return order == CUBLASLT_ORDER_ROW; }
  size_t element_bytes() const { return type == CUDA_R_16F ? 2 : 4; }
  size_t index(size_t batch, size_t row, size_t column) const {
    return batch * batch_stride + (by_rows() ? row * leading + column : column * leading + row);
  }
  size_t bytes() const { return (index(batches - 1, rows - 1, columns - 1) + 1) * element_bytes(); }
  bool has_gaps() const { return bytes() > batches * rows * columns * element_bytes(); }
};

struct Preference {
  static constexpr const char *kName = "preference", *kCount = "cublas_objects";
  uint64_t workspace_bytes = 0;
  uint32_t reductions = CUBLASLT_REDUCTION_SCHEME_MASK;
  uint32_t alignments[4] = {256, 256, 256, 256};  // Of A, B, C and D.
};

using Libraries = Handles<cublasLtHandle_t, Library>;
using Operations = Handles<cublasLtMatmulDesc_t, Operation>;
using Layouts = Handles<cublasLtMatrixLayout_t, Layout>;
using Preferences = Handles<cublasLtMatmulPreference_t, Preference>;

struct Product {
  Operation operation;
  Layout a, b, c, d;

  size_t depth() const { return operation.transpose_a ? a.rows : a.columns; }

  // Of all that the choice of an algorithm depends on, other than addresses.
  uint64_t hash() const {
    uint64_t hash = 1;
    const auto add = [&](auto... values) { ((hash = (hash ^ values) * 0x100'0000'01b3), ...); };
    add(operation.compute_type, operation.transpose_a, operation.transpose_b, operation.epilogue);
    for (const Layout& x : {a, b, c, d}) add(x.type, x.rows, x.columns, x.leading, x.order, x.batches, x.batch_stride);
    return hash;
  }
};

struct Algorithm {
  uint64_t product_hash;
  Preference preference;
  uint64_t bias_alignment;
};
static_assert(sizeof(Algorithm) <= sizeof(cublasLtMatmulAlgo_t));

template <typename Value>
cublasStatus_t assign(const char* call, Value& attribute, const void* buffer, size_t bytes) {
  if (!buffer || bytes != sizeof attribute) {
    breach(call, "the attribute takes " + std::to_string(sizeof attribute) + " bytes, not " + std::to_string(bytes));
  }
  std::memcpy(static_cast<void*>(&attribute), buffer, bytes);
  return CUBLAS_STATUS_SUCCESS;
}

void check_layout(const char* call, const std::string& name, const Layout& layout) {
  if (layout.order != CUBLASLT_ORDER_COL && !layout.by_rows()) breach(call, name + "'s order is not modelled");
  if (layout.rows == 0 || layout.columns == 0 || layout.batches < 1) breach(call, name + " is empty");
  if (layout.leading < static_cast<int64_t>(layout.by_rows() ? layout.columns : layout.rows)) {
    breach(call, name + "'s leading dimension is too small");
  }
  if (layout.batch_stride < 0) breach(call, name + "'s batch stride is negative");
}

Product find_product(const char* call, cublasLtHandle_t library, cublasLtMatmulDesc_t operation,
                     std::array<cublasLtMatrixLayout_t, 4> layouts) {
  if (Libraries::all().get(call, library)->device != require_context(call)) {
    breach(call, "the handle belongs to another context than the current one");
  }
  const auto layout = [&](int i) {
    const Layout found = *Layouts::all().get(call, layouts[i]);
    check_layout(call, std::string(1, 'A' + i), found);
    return found;
  };
  const Product product = {*Operations::all().get(call, operation), layout(0), layout(1), layout(2), layout(3)};
  const auto& [how, a, b, c, d] = product;
  if ((how.transpose_a ? a.columns : a.rows) != d.rows || (how.transpose_b ? b.rows : b.columns) != d.columns ||
      (how.transpose_b ? b.columns : b.rows) != product.depth() || c.rows != d.rows || c.columns != d.columns) {
    breach(call, "the matrices' sizes do not fit each other");
  }
  if (a.batches != d.batches || b.batches != d.batches || c.batches != d.batches) {
    breach(call, "the matrices' batch counts differ");
  }
  if (c.type != d.type || c.order != d.order) breach(call, "C and D differ in type or order");
  if (d.bytes() < d.batches * d.rows * d.columns * d.element_bytes()) breach(call, "D's batches overlap");
  if (how.epilogue == 0 || how.epilogue > CUBLASLT_EPILOGUE_RELU_BIAS ||
      (how.epilogue != CUBLASLT_EPILOGUE_DEFAULT && how.epilogue % 2 != 0)) {
    breach(call, "the epilogue is not modelled");
  }
  if (d.type != CUDA_R_32F || (a.type != CUDA_R_32F && a.type != CUDA_R_16F) ||
      (how.compute_type != CUBLAS_COMPUTE_32F && how.compute_type != CUBLAS_COMPUTE_32F_PEDANTIC &&
       how.compute_type != CUBLAS_COMPUTE_32F_FAST_TF32)) {
    breach(call, "the types are not modelled");
  }
  return product;
}

bool is_supported(const Product& product) {
  const auto& [how, a, b, c, d] = product;
  for (const Layout& layout : {a, b, c, d}) {
    if (std::max<uint64_t>({layout.rows, layout.columns, static_cast<uint64_t>(layout.leading)}) > INT32_MAX) {
      return false;
    }
  }
  return a.type == b.type && how.scale_type == CUDA_R_32F && (how.bias_type == -1 || how.bias_type == CUDA_R_32F) &&
         (how.compute_type != CUBLAS_COMPUTE_32F_FAST_TF32 || a.type == CUDA_R_32F) &&
         (how.epilogue == CUBLASLT_EPILOGUE_DEFAULT || !d.by_rows());
}

// The search takes the alignment of the bias from the address that it sees. No access is wider than 16 bytes.
Algorithm choose(const Product& product, Preference preference) {
  preference.workspace_bytes = std::min<uint64_t>(preference.workspace_bytes, 5000);
  return {product.hash(), preference, std::gcd<uint64_t>(std::bit_cast<uintptr_t>(product.operation.bias), 16)};
}

void check_alignment(const char* call, const Range& range, size_t alignment) {
  if (range.bytes > 0 && std::bit_cast<uintptr_t>(range.address) % alignment != 0) {
    breach(call, std::string(range.name) + " is not aligned to " + std::to_string(alignment) + " bytes");
  }
}

bool overlap(const Range& a, const Range& b) {
  const auto start_a = std::bit_cast<uintptr_t>(a.address);
  const auto start_b = std::bit_cast<uintptr_t>(b.address);
  return a.bytes > 0 && b.bytes > 0 && start_a < start_b + b.bytes && start_b < start_a + a.bytes;
}

// One matrix of a batch of factors, as lines that run along the depth.
std::vector<float> pack(const Product& product, const Layout& layout, const void* data, size_t batch, bool by_rows) {
  const size_t depth = product.depth();
  const size_t lines = by_rows ? layout.rows : layout.columns;
  std::vector<float> packed(lines * depth);
  for (size_t line = 0; line < lines; ++line) {
    for (size_t k = 0; k < depth; ++k) {
      const size_t index = by_rows ? layout.index(batch, line, k) : layout.index(batch, k, line);
      packed[line * depth + k] = layout.type == CUDA_R_16F ? widen_half(static_cast<const uint16_t*>(data)[index])
                                                           : static_cast<const float*>(data)[index];
    }
  }
  const char* override = std::getenv("NVIDIA_TF32_OVERRIDE");
  const bool is_overridden =
      override != nullptr && *override == '1' && product.operation.compute_type == CUBLAS_COMPUTE_32F;
  if (is_overridden || product.operation.compute_type == CUBLAS_COMPUTE_32F_FAST_TF32) {
    std::ranges::transform(packed, packed.begin(), round_to_tf32);
  }
  return packed;
}

// In double, since the order in which cuBLASLt adds is not documented.
float dot(const float* a, const float* b, size_t depth) {
  double sums[4] = {};
  size_t k = 0;
  for (; k + 4 <= depth; k += 4) {
    sums[0] += a[k] * b[k];
    sums[1] += a[k + 1] * b[k + 1];
    sums[2] += a[k + 2] * b[k + 2];
    sums[3] += a[k + 3] * b[k + 3];
  }
  return static_cast<float>(std::inner_product(a + k, a + depth, b + k, sums[0] + sums[1] + sums[2] + sums[3]));
}

void multiply(const Product& product, float alpha, const void* a, const void* b, float beta, const float* c, float* d) {
  const Operation& how = product.operation;
  const auto* bias = static_cast<const float*>(how.has_bias() ? contents(how.bias) : nullptr);
  const size_t depth = product.depth();
  for (int batch = 0; batch < product.d.batches; ++batch) {
    const std::vector<float> rows = pack(product, product.a, a, batch, !how.transpose_a);
    const std::vector<float> columns = pack(product, product.b, b, batch, how.transpose_b);
    for (size_t n = 0; n < product.d.columns; ++n) {
      for (size_t m = 0; m < product.d.rows; ++m) {
        float value = alpha * dot(&rows[m * depth], &columns[n * depth], depth);
        if (c) value += beta * c[product.c.index(batch, m, n)];
        if (bias) value += bias[batch * how.bias_stride + m];
        if (how.epilogue & CUBLASLT_EPILOGUE_RELU) value = std::fmax(value, 0.0F);
        d[product.d.index(batch, m, n)] = result(value);
      }
    }
  }
}

template <typename Handle, typename Object>
cublasStatus_t create(const char* call, Handle* handle, const Object& object) {
  if (const int status = enter(call)) return static_cast<cublasStatus_t>(status);
  *handle = Handles<Handle, Object>::all().add(std::make_shared<Object>(object));
  return CUBLAS_STATUS_SUCCESS;
}

template <typename Set, typename Handle>
cublasStatus_t destroy(const char* call, Handle handle) {
  if (const int status = enter(call)) return static_cast<cublasStatus_t>(status);
  Set::all().remove(call, handle);
  return CUBLAS_STATUS_SUCCESS;
}

}  // namespace
}  // namespace cuda_double

using namespace cuda_double;

size_t cublasLtGetVersion() { return CUBLAS_VERSION; }

const char* cublasLtGetStatusString(cublasStatus_t status) {
  switch (status) {
    case CUBLAS_STATUS_SUCCESS:
      return "success";
    case CUBLAS_STATUS_NOT_INITIALIZED:
      return "the library has not been started";
    case CUBLAS_STATUS_ALLOC_FAILED:
      return "an allocation failed";
    case CUBLAS_STATUS_NOT_SUPPORTED:
      return "not supported";
    case CUBLAS_STATUS_EXECUTION_FAILED:
      return "a kernel failed";
    default:
      return "unknown error";
  }
}

cublasStatus_t cublasLtCreate(cublasLtHandle_t* handle) {
  require_no_capture(__func__);
  return create(__func__, handle, Library{require_context(__func__)});
}

cublasStatus_t cublasLtDestroy(cublasLtHandle_t handle) {
  require_context(__func__);
  require_no_capture(__func__);
  return destroy<Libraries>(__func__, handle);
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t* handle, cublasComputeType_t compute,
                                        cudaDataType_t scale) {
  return create(__func__, handle, Operation{compute, scale});
}

cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t handle) { return destroy<Operations>(__func__, handle); }

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t handle, cublasLtMatmulDescAttributes_t attribute,
                                              const void* buffer, size_t bytes) {
  if (const int status = enter(__func__)) return static_cast<cublasStatus_t>(status);
  Operation& operation = *Operations::all().get(__func__, handle);
  switch (attribute) {
    case CUBLASLT_MATMUL_DESC_TRANSA:
      return assign(__func__, operation.transpose_a, buffer, bytes);
    case CUBLASLT_MATMUL_DESC_TRANSB:
      return assign(__func__, operation.transpose_b, buffer, bytes);
    case CUBLASLT_MATMUL_DESC_EPILOGUE:
      return assign(__func__, operation.epilogue, buffer, bytes);
    case CUBLASLT_MATMUL_DESC_BIAS_POINTER:
      return assign(__func__, operation.bias, buffer, bytes);
    case CUBLASLT_MATMUL_DESC_BIAS_BATCH_STRIDE:
      return assign(__func__, operation.bias_stride, buffer, bytes);
    case CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE:
      return assign(__func__, operation.bias_type, buffer, bytes);
    default:
      breach(__func__, "attribute " + std::to_string(attribute) + " is not modelled");
  }
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t* handle, cudaDataType type, uint64_t rows,
                                          uint64_t columns, int64_t leading) {
  return create(__func__, handle, Layout{static_cast<uint32_t>(type), rows, columns, leading});
}

cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t handle) { return destroy<Layouts>(__func__, handle); }

cublasStatus_t cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t handle,
                                                cublasLtMatrixLayoutAttribute_t attribute, const void* buffer,
                                                size_t bytes) {
  if (const int status = enter(__func__)) return static_cast<cublasStatus_t>(status);
  Layout& layout = *Layouts::all().get(__func__, handle);
  switch (attribute) {
    case CUBLASLT_MATRIX_LAYOUT_ORDER:
      return assign(__func__, layout.order, buffer, bytes);
    case CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT:
      return assign(__func__, layout.batches, buffer, bytes);
    case CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET:
      return assign(__func__, layout.batch_stride, buffer, bytes);
    default:
      breach(__func__, "attribute " + std::to_string(attribute) + " is not modelled");
  }
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t* handle) {
  return create(__func__, handle, Preference{});
}

cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t handle) {
  return destroy<Preferences>(__func__, handle);
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t handle,
                                                    cublasLtMatmulPreferenceAttributes_t attribute, const void* buffer,
                                                    size_t bytes) {
  if (const int status = enter(__func__)) return static_cast<cublasStatus_t>(status);
  Preference& preference = *Preferences::all().get(__func__, handle);
  if (attribute == CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES) {
    return assign(__func__, preference.workspace_bytes, buffer, bytes);
  }
  if (attribute == CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK) {
    return assign(__func__, preference.reductions, buffer, bytes);
  }
  const int matrix = attribute - CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES;
  if (matrix < 0 || matrix > 3) breach(__func__, "attribute " + std::to_string(attribute) + " is not modelled");
  assign(__func__, preference.alignments[matrix], buffer, bytes);
  if (!std::has_single_bit(preference.alignments[matrix])) breach(__func__, "the alignment is not a power of two");
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t library, cublasLtMatmulDesc_t operation,
                                              cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                              cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                              cublasLtMatmulPreference_t preference, int wanted,
                                              cublasLtMatmulHeuristicResult_t results[], int* found) {
  if (const int status = enter(__func__)) return static_cast<cublasStatus_t>(status);
  if (wanted <= 0) breach(__func__, "no algorithm is asked for");
  const Product product = find_product(__func__, library, operation, {a, b, c, d});
  const Algorithm algorithm = choose(product, *Preferences::all().get(__func__, preference));
  *found = 0;
  if (!is_supported(product)) return CUBLAS_STATUS_NOT_SUPPORTED;
  results[0] = {.workspaceSize = algorithm.preference.workspace_bytes, .state = CUBLAS_STATUS_SUCCESS, .wavesCount = 1};
  std::memcpy(&results[0].algo, &algorithm, sizeof algorithm);
  *found = 1;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t library, cublasLtMatmulDesc_t operation, const void* alpha_pointer,
                              const void* a, cublasLtMatrixLayout_t a_layout, const void* b,
                              cublasLtMatrixLayout_t b_layout, const void* beta_pointer, const void* c,
                              cublasLtMatrixLayout_t c_layout, void* d, cublasLtMatrixLayout_t d_layout,
                              const cublasLtMatmulAlgo_t* chosen, void* workspace, size_t workspace_bytes,
                              cudaStream_t stream) {
  if (const int status = enter(__func__)) return static_cast<cublasStatus_t>(status);
  const Product product = find_product(__func__, library, operation, {a_layout, b_layout, c_layout, d_layout});
  if (!is_supported(product)) return CUBLAS_STATUS_NOT_SUPPORTED;
  Algorithm algorithm = choose(product, {});
  if (chosen) std::memcpy(static_cast<void*>(&algorithm), chosen, sizeof algorithm);
  if (algorithm.product_hash != product.hash()) breach(__func__, "the algorithm was not chosen for this product");
  if (workspace_bytes < algorithm.preference.workspace_bytes) breach(__func__, "the workspace is too small");

  const float alpha = *static_cast<const float*>(alpha_pointer);
  const float beta = *static_cast<const float*>(beta_pointer);
  const Operation& how = product.operation;
  const size_t bias_count = how.has_bias() ? (product.d.batches - 1) * how.bias_stride + product.d.rows : 0;
  const Range output = {"D", d, product.d.bytes()};
  const Range scratch = {"the workspace", workspace, workspace_bytes};
  const std::vector<Range> ranges = {{"A", a, product.a.bytes()},
                                     {"B", b, product.b.bytes()},
                                     {"C", c, beta != 0 ? product.c.bytes() : 0},
                                     output,
                                     {"the bias", how.bias, bias_count * sizeof(float)},
                                     scratch};
  const Layout layouts[] = {product.a, product.b, product.c, product.d};
  if (c == d && product.c != product.d) breach(__func__, "C is D, but their layouts differ");
  for (size_t i = 0; i < 4; ++i) {
    check_alignment(__func__, ranges[i],
                    std::max<size_t>(algorithm.preference.alignments[i], layouts[i].element_bytes()));
    if (overlap(ranges[i], scratch)) breach(__func__, std::string(ranges[i].name) + " overlaps the workspace");
    const bool may_interleave = layouts[i].has_gaps() && product.d.has_gaps();
    if (i < (c == d ? 2 : 3) && !may_interleave && overlap(ranges[i], output)) {
      breach(__func__, std::string(ranges[i].name) + " overlaps D");
    }
  }
  check_alignment(__func__, ranges[4], std::max<size_t>(algorithm.bias_alignment, sizeof(float)));
  check_alignment(__func__, scratch, 256);

  enqueue(__func__, stream, ranges, [=] {
    if (workspace_bytes > 0) std::memset(contents(workspace), 0xff, workspace_bytes);
    multiply(product, alpha, contents(a), contents(b), beta,
             static_cast<const float*>(contents(beta != 0 ? c : nullptr)), static_cast<float*>(contents(d)));
  });
  count("products");
  return CUBLAS_STATUS_SUCCESS;
}
