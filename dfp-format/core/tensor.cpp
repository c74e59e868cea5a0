// The memory behind a Tensor.
#include "mxflow/tensor.h"

#include <cstring>

#include "dfp-format/base/limits.h"
#include "dfp-format/core/tensor_type.h"
#include "dfp-format/platform/memory.h"

namespace mxflow {
namespace {

constexpr size_t kCacheLine = 64;
constexpr size_t kHugePage = size_t{2} << 20;

// Large tensors ask for huge pages, which spare most of the page faults at load and most TLB misses after it. All but
// small ones are aligned within their block: an aligned block leaves a hole in glibc's heap that is just too small for
// the next one of its size, and loading a model would leave one for each layer.
std::pair<std::byte*, uint32_t> allocate(size_t size) {
  constexpr size_t kLargestSmall = 32 << 10;
  const bool huge = size >= kHugePage;
  const size_t alignment = huge ? kHugePage : kCacheLine;
  const size_t slack = size > kLargestSmall ? alignment : 0;
  void* block = platform::allocate_aligned(slack > 0 ? sizeof(void*) : alignment, size + slack);
  if (block == nullptr) {
    fail(ErrorKind::kResource, "out of memory: cannot allocate {} bytes", size);
  }
  const uint32_t offset = -reinterpret_cast<uintptr_t>(block) % alignment;
  std::byte* memory = static_cast<std::byte*>(block) + offset;
  if (huge) platform::prefer_huge_pages(memory, size);
  return {memory, offset};
}

}  // namespace

size_t byte_size(ElementType type, std::span<const int64_t> shape) {
  return dfp::element_count(shape) * dfp::size_of(type);
}

void Tensor::Free::operator()(std::byte* memory) const {
  if (!is_borrowed) platform::free_aligned(memory - offset);
  if (budget) budget->give_back(bytes);
}

Tensor Tensor::borrow(std::span<std::byte> memory) {
  Tensor tensor;
  tensor.shape_ = {0};
  tensor.data_ = {memory.data(), Free{true}};
  tensor.capacity_ = memory.size();
  return tensor;
}

Tensor::Tensor(const TensorView& source) : Tensor(source.type, source.shape) {
  if (size_ == 0) return;
  if (source.data == nullptr) invalid("a view of {} has no data", to_string(dfp::TensorType::of(*this)));
  std::memcpy(data_.get(), source.data, size_);
}

const std::vector<int64_t>& Tensor::empty_shape() {
  static const std::vector<int64_t> shape{0};
  return shape;
}

void Tensor::require_elements(char kind, size_t size) const {
  const bool is_half = type_ == ElementType::kFloat16 || type_ == ElementType::kBfloat16;
  if (size_ == 0 || (size == dfp::size_of(type_) && (is_half || kind == name_of(type_)[0]))) return;
  invalid("the tensor holds {}, so its elements cannot be read as another type", name_of(type_));
}

void Tensor::resize(ElementType type, std::span<const int64_t> shape) {
  const size_t size = byte_size(type, shape);
  std::unique_ptr<std::byte, Free> larger;
  if (!is_borrowed()) {
    if (!data_ || size > capacity_) {
      dfp::LimitScope::require_room_for(size);
      const auto [memory, offset] = allocate(std::max<size_t>(size, 1));
      larger = {memory, Free{false, offset}};
      if (std::shared_ptr<dfp::Budget> budget = dfp::LimitScope::budget()) {
        budget->take(size);
        larger.get_deleter() = {false, offset, std::move(budget), size};
      }
    }
  } else if (size > memory().size()) {
    invalid("{} takes {} bytes, but its buffer has {}", to_string(dfp::TensorType::of(type, shape)), size,
            memory().size());
  } else if (reinterpret_cast<uintptr_t>(data_.get()) % dfp::size_of(type) != 0) {
    invalid("the buffer is not aligned for {}", name_of(type));
  }
  if (shape.size() <= shape_.size()) {
    // Element by element, since `shape` may be a part of `shape_`.
    for (size_t axis = 0; axis < shape.size(); ++axis) shape_[axis] = shape[axis];
    shape_.resize(shape.size());
  } else {
    shape_.assign(shape.begin(), shape.end());
  }
  if (larger) {
    data_ = std::move(larger);
    capacity_ = size;
  }
  type_ = type;
  size_ = size;
}

int64_t Tensor::element_count() const { return static_cast<int64_t>(bytes().size() / dfp::size_of(type_)); }

}  // namespace mxflow
