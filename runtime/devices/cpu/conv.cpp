// Convolution as a product over lists of input pointers, with no im2col buffer.
#include <utility>

#include "dfp-format/ops/linear.h"
#include "runtime/devices/cpu/product.h"
#include "runtime/devices/cpu/volume.h"

namespace mxflow::runtime::cpu {
namespace {

// With so few channels a tap is too short for the kernel's loop, so each row of the window is taken as one run.
constexpr int64_t kMostChannelsToMerge = 16;

// Points each tap of each output pixel at its input, or at zeros where it falls into the padding.
class WindowInputs {
 public:
  WindowInputs(const Volume& volume, int64_t channels, bool merges_rows)
      : volume_(volume),
        channels_(channels),
        pixels_per_run_(merges_rows ? volume.x.kernel : 1),
        zeros_(pixels_per_run_ * channels) {}

  int64_t taps() const { return volume_.taps() / pixels_per_run_; }
  int64_t patch_floats() const { return pixels_per_run_ > 1 ? volume_.taps() * channels_ : 0; }

  void operator()(const Buffers& buffers, Range pixels, const float** pointers, float* patches) const {
    const int64_t width = volume_.x.output;
    for (int64_t pixel = pixels.begin; pixel < pixels.end;) {
      const Range span{pixel % width, std::min(width, pixel % width + pixels.end - pixel)};
      patches = point_row(buffers.input<float>(0), volume_.row(pixel / width), span, pointers + (pixel - pixels.begin),
                          pixels.size(), patches);
      pixel += span.size();
    }
  }

 private:
  // Fills every tap's list for a span of one output row. Returns where the next patch would go.
  float* point_row(const float* input, const Volume::Row& row, Range span, const float** list, int64_t tap_stride,
                   float* patches) const {
    for (int64_t tap = 0; tap < volume_.z.kernel * volume_.y.kernel; ++tap) {
      const int64_t start = volume_.input_row(row, tap / volume_.y.kernel, tap % volume_.y.kernel);
      for (int64_t tap_x = 0; tap_x < volume_.x.kernel; tap_x += pixels_per_run_, list += tap_stride) {
        if (start < 0) {
          std::fill_n(list, span.size(), zeros_.data());
        } else {
          patches = point_along(input + start * channels_, span, tap_x, list, patches);
        }
      }
    }
    return patches;
  }

  // The same for one tap. A run that lies partly in the padding is assembled in `patches`.
  float* point_along(const float* input, Range span, int64_t tap, const float** list, float* patches) const {
    const dfp::WindowAxis axis = volume_.x;
    const int64_t channels = channels_;
    const int64_t length = pixels_per_run_;
    for (int64_t x = axis.source(span.begin, tap), i = 0; i < span.size(); ++i, x += axis.stride) {
      if (x >= 0 && x + length <= axis.input) {
        list[i] = input + x * channels;
        continue;
      }
      const Range inside{std::max<int64_t>(x, 0), std::min(x + length, axis.input)};
      if (inside.size() <= 0) {
        list[i] = zeros_.data();
        continue;
      }
      std::fill_n(patches, length * channels, 0.0F);
      std::copy_n(input + inside.begin * channels, inside.size() * channels, patches + (inside.begin - x) * channels);
      list[i] = patches;
      patches += length * channels;
    }
    return patches;
  }

  Volume volume_;
  int64_t channels_;
  int64_t pixels_per_run_;
  std::vector<float> zeros_;
};

// With one channel in and few out of each group, the register tile would be nearly empty.
bool is_depthwise(const dfp::Conv& conv, const dfp::TensorType& weights, const Kernels& kernels) {
  return conv.groups > 1 && weights.dim(-2) == dfp::Dim(1) &&
         weights.dim(-1).number() <= conv.groups * 2 * kernels.lanes;
}

bool is_supported(const dfp::TensorType& weights) {
  return weights.element == ElementType::kFloat32 && weights.rank() <= kMostSpatialAxes + 2 &&
         weights.element_count() > 0;
}

}  // namespace

std::optional<WeightShape> window_weight_shape(int64_t groups, const dfp::TensorType& weights, const Kernels& kernels) {
  if (!is_supported(weights)) return std::nullopt;
  const int64_t output_channels = weights.dim(-1).number();
  const int64_t columns = output_channels / groups;
  return WeightShape{weights.element_count() / output_channels, groups, columns,
                     prefers_dots(columns, weights.dim(-2).number(), kernels)};
}

std::optional<WeightShape> conv_weight_shape(const dfp::Op& op, const dfp::TensorType& weights,
                                             const Kernels& kernels) {
  const dfp::Conv& conv = *op.as<dfp::Conv>();
  return is_depthwise(conv, weights, kernels) ? std::nullopt : window_weight_shape(conv.groups, weights, kernels);
}

// An open batch counts as 1.
std::optional<Tiling> conv_tiling(const dfp::Op& op, const dfp::TensorType& x, const dfp::TensorType& weights,
                                  const Kernels& kernels) {
  dfp::Fact input{x};
  if (x.has_rank() && !x.dim(0).is_number()) (*input.type.shape)[0] = 1;
  if (!input.type.is_static()) return std::nullopt;
  const dfp::Fact filter{weights};
  const std::array facts{&std::as_const(input), &filter};
  return choose_tiling(Volume(op.as<dfp::Conv>()->axes({facts})), input.type.dim(0).number(),
                       *conv_weight_shape(op, weights, kernels), kernels);
}

std::optional<Kernel> make_conv(std::span<const Call> calls, const Target& target) {
  const Call& call = calls[0];
  const dfp::Conv& conv = *call.op->as<dfp::Conv>();
  if (!is_supported(call.input(1))) return std::nullopt;
  if (is_depthwise(conv, call.input(1), target.kernels)) return make_depthwise(calls, target);

  const int64_t output_channels = call.output().dim(-1).number();
  std::optional<Epilogue> epilogue = Epilogue::match(calls, Epilogue::after_window(call), target.kernels);
  if (!epilogue) return std::nullopt;

  const std::vector<dfp::WindowAxis> axes = conv.axes(call.operands());
  const Convolution layer{Volume(axes), call.output().dim(0).number(),
                          *conv_weight_shape(*call.op, call.input(1), target.kernels)};
  if (const std::optional<Tiling>& tiling = target.tiling) {
    Kernel kernel = make_winograd(layer, *tiling, std::move(*epilogue), target);
    kernel.name = fmt::format("conv {} winograd {}", describe_window(axes), tiling->outputs());
    return kernel;
  }

  const int64_t channels = call.input(0).dim(-1).number();
  const bool merges_rows = conv.groups == 1 && layer.volume.x.dilation == 1 && channels <= kMostChannelsToMerge;
  const WindowInputs inputs(layer.volume, channels, merges_rows);
  Kernel kernel = make_product({.weights = layer.weights,
                                .rows = call.output().element_count() / output_channels,
                                .taps = inputs.taps(),
                                .find_inputs = inputs,
                                .patch_floats = inputs.patch_floats()},
                               std::move(*epilogue), target);
  kernel.name = "conv " + describe_window(axes);
  return kernel;
}

}  // namespace mxflow::runtime::cpu
