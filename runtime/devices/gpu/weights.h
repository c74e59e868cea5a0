// A model's constant weights on the GPU, in the form that their kernel or routine reads.
#pragma once

#include <map>

#include "runtime/devices/gpu/launch.h"
#include "runtime/devices/reference/copies.h"

namespace mxflow::runtime::gpu {

struct Weights : Packed {
  std::array<Launch::Own, 3> buffers;  // Only a packed matrix has more than the first.
  bool is_half = false;
  bool is_filter = false;  // They lie as a ConvolutionShape has them.
};

// Whether a convolution with such weights takes the depthwise kernel.
bool is_depthwise(const dfp::Op& op, const dfp::TensorType& weights);
// Or has one tap that meets every pixel, and so is a matrix product.
bool is_pointwise(const dfp::Op& op, const dfp::TensorType& weights);
int64_t groups_of(const dfp::Op& convolution);
// The copy of a convolution's weights to the layout of a ConvolutionShape, or back from it.
enum class Direction { kToFilter, kFromFilter };
reference::StridedCopy filter_copy(const dfp::Op& op, const dfp::TensorType& weights, ElementType element,
                                   Direction direction);

class WeightStore {
 public:
  WeightStore(const Backend& backend, bool uses_half) : backend_(backend), uses_half_(uses_half) {}

  // For a product or a gather of columns. Null if its weights are not constant, or are a batch of matrices.
  const Weights* add(const ir::Node& node);

 private:
  struct Form {
    bool is_half = false;
    // Of a filter, whose layout follows from these.
    int64_t groups = 0;
    bool is_transposed = false;

    auto operator<=>(const Form&) const = default;
  };
  struct Copy {
    Launch::Own buffer;
    bool is_half = false;
  };

  const Copy& copy_of(const ir::Value& value, const dfp::Op& op, const Form& form);

  const Backend& backend_;
  bool uses_half_;
  std::map<std::pair<const ir::Value*, Form>, Copy> copies_;  // Nodes that share weights share these.
  std::vector<std::unique_ptr<Weights>> all_;
};

}  // namespace mxflow::runtime::gpu
