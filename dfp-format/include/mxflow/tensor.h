// Dense row-major tensors, owned and borrowed.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "mxflow/export.h"

namespace mxflow {

namespace dfp {
class Budget;
}

// The numbers are ONNX's. A bool takes one byte, 0 or 1.
enum class ElementType : uint8_t {
  kFloat32 = 1,
  kUint8 = 2,
  kInt8 = 3,
  kUint16 = 4,
  kInt16 = 5,
  kInt32 = 6,
  kInt64 = 7,
  kBool = 9,
  kFloat16 = 10,
  kFloat64 = 11,
  kUint32 = 12,
  kUint64 = 13,
  kBfloat16 = 16,
};

// NumPy's spelling, such as "float32".
MXFLOW_API std::string_view name_of(ElementType type);

// The bytes that a tensor takes. Throws Error if a size is negative or the tensor is too large to address.
MXFLOW_API size_t byte_size(ElementType type, std::span<const int64_t> shape);

// A tensor in the caller's memory. `data` is aligned for its element type. The view owns neither it nor `shape`.
struct TensorView {
  ElementType type = ElementType::kFloat32;
  std::span<const int64_t> shape;
  const void* data = nullptr;
};

// A tensor that owns its elements, which are aligned to 64 bytes, unless it is borrowed. It moves, and copies only on
// request. Any threads may read it while none changes it.
class MXFLOW_API Tensor {
 public:
  // An empty float32 tensor of shape [0], which is also what a move leaves behind.
  Tensor() = default;
  Tensor(Tensor&& other) noexcept { swap(other); }
  Tensor& operator=(Tensor&& other) noexcept {
    Tensor(std::move(other)).swap(*this);
    return *this;
  }
  // The elements are left uninitialised.
  Tensor(ElementType type, std::span<const int64_t> shape) { resize(type, shape); }
  // Copies the elements.
  explicit Tensor(const TensorView& source);

  // An empty tensor that only ever uses `memory`, which must outlive it. As an output, it makes a frame write there.
  static Tensor borrow(std::span<std::byte> memory);
  bool is_borrowed() const { return data_.get_deleter().is_borrowed; }

  // Keeps the memory and its bytes if it is large enough. Otherwise the elements are left uninitialised. A
  // borrowed tensor throws if its memory is too small, or is not aligned for `type`.
  void resize(ElementType type, std::span<const int64_t> shape);

  ElementType type() const { return type_; }
  const std::vector<int64_t>& shape() const { return data_ || !shape_.empty() ? shape_ : empty_shape(); }
  int64_t element_count() const;
  std::span<std::byte> bytes() { return {data_.get(), size_}; }
  std::span<const std::byte> bytes() const { return {data_.get(), size_}; }
  // All that it could use without growing.
  std::span<const std::byte> memory() const { return {data_.get(), capacity_}; }
  TensorView view() const { return {type_, shape(), data_.get()}; }

  // Throws unless `T` is the C++ type of `type()`. float16 and bfloat16 take any of two bytes, and uint8_t reads the
  // bytes of every type.
  template <class T>
  std::span<T> elements() {
    require<T>();
    return {reinterpret_cast<T*>(data_.get()), bytes().size() / sizeof(T)};
  }
  template <class T>
  std::span<const T> elements() const {
    require<T>();
    return {reinterpret_cast<const T*>(data_.get()), bytes().size() / sizeof(T)};
  }

 private:
  friend class dfp::Budget;
  struct Free {
    bool is_borrowed;
    uint32_t offset;                      // Of the memory in its block.
    std::shared_ptr<dfp::Budget> budget;  // That `bytes` count against, if any.
    size_t bytes;
    void operator()(std::byte* memory) const;
  };

  template <class T>
  void require() const {
    if constexpr (!std::is_same_v<std::remove_cv_t<T>, uint8_t>) {
      // NumPy's letters.
      constexpr char kKind = std::is_floating_point_v<T>                 ? 'f'
                             : std::is_same_v<std::remove_cv_t<T>, bool> ? 'b'
                             : std::is_signed_v<T>                       ? 'i'
                             : std::is_unsigned_v<T>                     ? 'u'
                                                                         : '?';
      require_elements(kKind, sizeof(T));
    }
  }
  void require_elements(char kind, size_t size) const;
  static const std::vector<int64_t>& empty_shape();
  void swap(Tensor& other) noexcept {
    std::swap(type_, other.type_);
    shape_.swap(other.shape_);
    data_.swap(other.data_);
    std::swap(size_, other.size_);
    std::swap(capacity_, other.capacity_);
  }

  ElementType type_ = ElementType::kFloat32;
  std::vector<int64_t> shape_;
  std::unique_ptr<std::byte, Free> data_;
  size_t size_ = 0;
  size_t capacity_ = 0;
};

}  // namespace mxflow
