// What a graph computes in the double of cuDNN, in plain loops.
#include "tests/runtime/cuda/doubles/cudnn/arithmetic.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "tests/runtime/cuda/doubles/device.h"

namespace cudnn_double {
namespace {

// Row-major in cuDNN's order of the axes, whatever the strides in memory.
using Values = std::vector<float>;

int64_t count_of(const Sizes& sizes, size_t first_axis = 0) {
  return std::accumulate(sizes.begin() + first_axis, sizes.end(), int64_t{1}, std::multiplies());
}

// Of each element, in row-major order.
Sizes offsets_of(const Sizes& sizes, const Sizes& strides) {
  Sizes offsets = {0};
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    Sizes longer;
    for (const int64_t offset : offsets) {
      for (int64_t i = 0; i < sizes[axis]; ++i) longer.push_back(offset + i * strides[axis]);
    }
    offsets = std::move(longer);
  }
  return offsets;
}

Sizes offsets_of(const Descriptor& tensor) {
  return offsets_of(sizes_of(tensor), tensor.all(CUDNN_ATTR_TENSOR_STRIDES));
}

// To the nearest, and of two to the even one.
uint16_t narrow_to_half(float value) {
  const float size = std::fabs(value);
  int bits = std::isnan(value) ? 0x7e00 : 0x7c00;
  if (size < 65520) {
    const int exponent = std::max(std::ilogb(size), -14);
    bits = ((exponent + 14) << 10) + static_cast<int>(std::nearbyint(std::ldexp(size, 10 - exponent)));
  }
  return static_cast<uint16_t>(bits | (std::signbit(value) ? 0x8000 : 0));
}

Values load(const Descriptor& tensor, const void* memory) {
  const bool has_halves = is_half(tensor);
  Values values;
  for (const int64_t offset : offsets_of(tensor)) {
    values.push_back(has_halves ? cuda_double::widen_half(static_cast<const uint16_t*>(memory)[offset])
                                : static_cast<const float*>(memory)[offset]);
  }
  return values;
}

void store(const Descriptor& tensor, const Values& values, void* memory) {
  const bool has_halves = is_half(tensor);
  const Sizes offsets = offsets_of(tensor);
  for (size_t i = 0; i < offsets.size(); ++i) {
    const float value = cuda_double::result(values[i]);
    if (has_halves) {
      static_cast<uint16_t*>(memory)[offsets[i]] = narrow_to_half(value);
    } else {
      static_cast<float*>(memory)[offsets[i]] = value;
    }
  }
}

// A tap of the weights, and the positions of x and y that it joins.
struct Meeting {
  int64_t x = 0, w = 0, y = 0;
};

std::vector<Meeting> meetings_of(const Convolution& convolution) {
  const Sizes x = sizes_of(convolution.x), w = sizes_of(convolution.w), y = sizes_of(convolution.y);
  const Sizes strides = convolution.window.all(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES);
  const Sizes dilations = convolution.window.all(CUDNN_ATTR_CONVOLUTION_DILATIONS);
  const Sizes pads = convolution.window.all(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS);
  std::vector<Meeting> meetings(1);
  for (size_t axis = 2; axis < x.size(); ++axis) {
    std::vector<Meeting> longer;
    for (const Meeting& outer : meetings) {
      for (int64_t position = 0; position < y[axis]; ++position) {
        for (int64_t tap = 0; tap < w[axis]; ++tap) {
          const int64_t at = position * strides[axis - 2] - pads[axis - 2] + tap * dilations[axis - 2];
          if (at < 0 || at >= x[axis]) continue;
          longer.push_back({outer.x * x[axis] + at, outer.w * w[axis] + tap, outer.y * y[axis] + position});
        }
      }
    }
    meetings = std::move(longer);
  }
  return meetings;
}

Values convolve(const Convolution& convolution, Values input, Values weights, bool rounds) {
  if (rounds) {
    std::ranges::transform(input, input.begin(), cuda_double::round_to_tf32);
    std::ranges::transform(weights, weights.begin(), cuda_double::round_to_tf32);
  }
  const Sizes x = sizes_of(convolution.x), w = sizes_of(convolution.w), y = sizes_of(convolution.y);
  const int64_t outputs_in_group = w[0] / (x[1] / w[1]);
  const std::vector<Meeting> meetings = meetings_of(convolution);
  std::vector<double> sums(count_of(convolution.is_gradient ? x : y));
  for (int64_t n = 0; n < x[0]; ++n) {
    for (int64_t k = 0; k < w[0]; ++k) {
      for (int64_t c = 0; c < w[1]; ++c) {
        const int64_t x_start = (n * x[1] + k / outputs_in_group * w[1] + c) * count_of(x, 2);
        const int64_t w_start = (k * w[1] + c) * count_of(w, 2);
        const int64_t y_start = (n * y[1] + k) * count_of(y, 2);
        for (const Meeting& meeting : meetings) {
          const double weight = weights[w_start + meeting.w];
          if (convolution.is_gradient) {
            sums[x_start + meeting.x] += weight * input[y_start + meeting.y];
          } else {
            sums[y_start + meeting.y] += weight * input[x_start + meeting.x];
          }
        }
      }
    }
  }
  Values result(sums.size());
  std::ranges::transform(sums, result.begin(), [&](double sum) { return static_cast<float>(convolution.alpha * sum); });
  return result;
}

Values apply_function(const Descriptor& operation, const std::map<int64_t, Values>& known) {
  Values values = known.at(id_of(operation.part(CUDNN_ATTR_OPERATION_POINTWISE_XDESC)));
  const Descriptor& function = operation.part(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR);
  const auto mode = function.one<cudnnPointwiseMode_t>(CUDNN_ATTR_POINTWISE_MODE);
  if (mode == CUDNN_POINTWISE_RELU_FWD) {
    const bool keeps_nans =
        function.has(CUDNN_ATTR_POINTWISE_NAN_PROPAGATION) &&
        function.one<cudnnNanPropagation_t>(CUDNN_ATTR_POINTWISE_NAN_PROPAGATION) == CUDNN_PROPAGATE_NAN;
    for (float& value : values) value = value > 0 || (keeps_nans && std::isnan(value)) ? value : 0;
  } else if (mode == CUDNN_POINTWISE_ADD) {
    const Descriptor& operand = operation.part(CUDNN_ATTR_OPERATION_POINTWISE_BDESC);
    const Sizes sizes = sizes_of(operand);
    Sizes strides;
    for (size_t axis = 0; axis < sizes.size(); ++axis)
      strides.push_back(sizes[axis] == 1 ? 0 : count_of(sizes, axis + 1));
    const Sizes offsets = offsets_of(sizes_of(result_of(operation)), strides);
    const Values& terms = known.at(id_of(operand));
    for (size_t i = 0; i < values.size(); ++i) values[i] += terms[offsets[i]];
  }
  return values;
}

Values attend(const Descriptor& operation, const std::map<int64_t, Values>& known) {
  const auto values_of = [&](auto name) { return known.at(id_of(operation.part(name))).data(); };
  const Sizes q = sizes_of(operation.part(CUDNN_ATTR_OPERATION_SDPA_FWD_QDESC));
  const Sizes v = sizes_of(operation.part(CUDNN_ATTR_OPERATION_SDPA_FWD_VDESC));
  const double scale = *values_of(CUDNN_ATTR_OPERATION_SDPA_FWD_SCALEDESC);
  Values result;
  for (int64_t row = 0; row < q[0] * q[1] * q[2]; ++row) {
    const int64_t group = row / q[2] / (q[1] / v[1]);
    const float* query = values_of(CUDNN_ATTR_OPERATION_SDPA_FWD_QDESC) + row * q[3];
    const float* keys = values_of(CUDNN_ATTR_OPERATION_SDPA_FWD_KDESC) + group * v[2] * q[3];
    const float* values = values_of(CUDNN_ATTR_OPERATION_SDPA_FWD_VDESC) + group * v[2] * v[3];
    std::vector<double> scores(v[2]);
    for (int64_t key = 0; key < v[2]; ++key)
      scores[key] = scale * std::inner_product(query, query + q[3], keys + key * q[3], 0.0);
    const double largest = std::ranges::max(scores);
    for (double& score : scores) score = std::exp(score - largest);
    const double total = std::accumulate(scores.begin(), scores.end(), 0.0);
    for (int64_t column = 0; column < v[3]; ++column) {
      double sum = 0;
      for (int64_t key = 0; key < v[2]; ++key) sum += scores[key] * values[key * v[3] + column];
      result.push_back(static_cast<float>(sum / total));
    }
  }
  return result;
}

}  // namespace

size_t bytes_of(const Descriptor& tensor) {
  const Sizes sizes = sizes_of(tensor), strides = tensor.all(CUDNN_ATTR_TENSOR_STRIDES);
  int64_t last = 0;
  for (size_t axis = 0; axis < sizes.size(); ++axis) last += (sizes[axis] - 1) * strides[axis];
  return (last + 1) * (is_half(tensor) ? 2 : 4);
}

void evaluate(const Descriptor& graph, const std::map<int64_t, void*>& memory, bool uses_tensor_cores) {
  const std::vector<Part>& operations = graph.parts.at(CUDNN_ATTR_OPERATIONGRAPH_OPS);
  const Descriptor& result = result_of(*operations.back());
  std::map<int64_t, Values> known;
  for (const auto& [id, tensor] : tensors_of(graph)) {
    if (memory.contains(id) && id != id_of(result)) known[id] = load(*tensor, memory.at(id));
  }
  for (const Part& operation : operations) {
    Values& values = known[id_of(result_of(*operation))];
    if (operation->kind == CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR) {
      values = apply_function(*operation, known);
    } else if (operation->kind == CUDNN_BACKEND_OPERATION_SDPA_FWD_DESCRIPTOR) {
      values = attend(*operation, known);
    } else {
      const Convolution convolution(*operation);
      values = convolve(convolution, known.at(id_of(convolution.is_gradient ? convolution.y : convolution.x)),
                        known.at(id_of(convolution.w)), uses_tensor_cores);
    }
  }
  store(result, known.at(id_of(result)), memory.at(id_of(result)));
}

}  // namespace cudnn_double
