// A bottleneck's last, pointwise convolution, which gets its input one slice of channels at a time.
#include "runtime/devices/cpu/bottleneck/projection.h"

#include "runtime/devices/cpu/conv/conv.h"

namespace mxflow::runtime::cpu {
namespace {

constexpr int64_t kAddedPixels = 32;

std::vector<PanelLayout::Panel> panels_of(const Call& call, const Kernels& kernels) {
  const PanelLayout layout(*conv_weight_shape(*call.op, call.input(1), kernels), kernels);
  std::vector<PanelLayout::Panel> panels(layout.panels());
  for (int64_t index = 0; index < layout.panels(); ++index) panels[index] = layout.panel(index);
  return panels;
}

}  // namespace

Projection::Projection(const Call& call, Epilogue epilogue, int64_t most_pixels, int64_t groups, const Target& target,
                       Kernel& kernel)
    : kernels_(target.kernels),
      finish_(target.narrow_kernels.finish),
      epilogue_(std::move(epilogue)),
      panels_(panels_of(call, kernels_)),
      pixels_(call.output().element_count() / call.output().dim(-1).number()),
      ones_(groups, 1),
      pointers_(kernel, std::max(most_pixels, groups), target.threads),
      sums_(kernel, groups > 1 ? std::ssize(panels_) * pixels_ * kernels_.panel_width : 0, target.threads),
      total_(kernel, groups > 1 ? kAddedPixels * kernels_.panel_width : 0, target.threads),
      adding_(groups > 1 ? pixels_ : 0, static_cast<double>(groups * call.output().element_count()) / 2,
              target.threads) {}

std::optional<Projection> Projection::of(std::span<const Call> calls, int64_t most_pixels, int64_t groups,
                                         const Target& target, Kernel& kernel) {
  std::optional<Epilogue> epilogue = Epilogue::match(calls, Epilogue::after_window(calls[0]), target.kernels);
  if (!epilogue) return std::nullopt;
  return Projection(calls[0], std::move(*epilogue), most_pixels, groups, target, kernel);
}

float* Projection::sums_of(const Buffers& buffers, int64_t group, const PanelLayout::Panel& panel,
                           int64_t pixel) const {
  return sums_.in(buffers, static_cast<int>(group)) + panel.column * pixels_ + pixel * kernels_.panel_width;
}

void Projection::add(const Buffers& buffers, const Block& input, int64_t first_pixel, const Term& term,
                     int thread) const {
  const float** pointers = pointers_.in(buffers, thread);
  for (int64_t row = 0; row < input.rows; ++row) pointers[row] = input.data + row * input.row_stride;
  const Range pixels{first_pixel, first_pixel + input.rows};
  const bool is_alone = ones_.size() == 1;
  for (const PanelLayout::Panel& panel : panels_) {
    const PanelOutput to = is_alone ? epilogue_.output_of(buffers, pixels, {panel.column, panel.column + panel.columns})
                                    : PanelOutput{.columns = panel.width,
                                                  .output = sums_of(buffers, term.group, panel, first_pixel),
                                                  .stride = kernels_.panel_width};
    kernels_.gemm({.rows = input.rows,
                   .columns = to.columns,
                   .depth = input.columns,
                   .inputs = pointers,
                   .weights = buffers.input<float>(1) + panel.offset + term.slice.column * panel.width,
                   .output = to.output,
                   .output_stride = to.stride,
                   .start = term.is_first ? to.bias : to.output,
                   .start_stride = term.is_first ? 0 : to.stride,
                   .residual = term.is_last ? to.residual : nullptr,
                   .clamp = term.is_last ? to.clamp : Clamp()});
  }
  if (is_alone && term.is_last) epilogue_.finish(buffers, pixels, {0, panels_.back().column + panels_.back().columns});
}

void Projection::add_groups(const Buffers& buffers) const {
  adding_.run(buffers, [&](Range all, int thread) {
    const float** sums = pointers_.in(buffers, thread);
    float* total = total_.in(buffers, thread);
    for (int64_t pixel = all.begin; pixel < all.end; pixel += kAddedPixels) {
      const Range pixels{pixel, std::min(pixel + kAddedPixels, all.end)};
      for (const PanelLayout::Panel& panel : panels_) {
        for (int64_t group = 0; group < std::ssize(ones_); ++group) sums[group] = sums_of(buffers, group, panel, pixel);
        kernels_.blend(sums, ones_.data(), std::ssize(ones_), pixels.size() * kernels_.panel_width, total);
        finish_(total, epilogue_.output_of(buffers, pixels, {panel.column, panel.column + panel.columns}));
      }
      epilogue_.finish(buffers, pixels, {0, panels_.back().column + panels_.back().columns});
    }
  });
}

}  // namespace mxflow::runtime::cpu
