// The kernel that runs a bottleneck. A thread takes one slice of channels down a band of rows, through all the layers.
#include "runtime/devices/cpu/bottleneck/bottleneck.h"
#include "runtime/devices/cpu/bottleneck/expansion.h"
#include "runtime/devices/cpu/bottleneck/gate.h"
#include "runtime/devices/cpu/bottleneck/projection.h"
#include "runtime/devices/cpu/conv/depthwise.h"

namespace mxflow::runtime::cpu {
namespace {

struct Layers {
  Expansion expansion;
  DepthwiseLayer depthwise;
  std::optional<Gate> gate;
  std::optional<Projection> projection;
};

class BottleneckKernel {
 public:
  BottleneckKernel(const Bottleneck& bottleneck, Layers layers, const Target& target, Kernel& kernel)
      : layers_(std::move(layers)),
        division_(bottleneck.division),
        x_(layers_.depthwise.volume().x),
        y_(layers_.depthwise.volume().y),
        layout_(PanelLayout(target.weights->shape(), target.kernels).in_runs_of(division_.width)),
        channels_(target.weights->shape().columns),
        depthwise_input_(count_inputs(bottleneck.stages.first(1))),
        gate_input_(count_inputs(bottleneck.stages.first(2))),
        projection_input_(count_inputs(bottleneck.stages.first(2 + bottleneck.gate.size()))),
        ring_rows_(std::min(y_.input, (division_.step - 1) * y_.stride + y_.extent())),
        unit_count_(bottleneck.stages[0].calls[0].output().dim(0).number() * division_.bands * division_.groups),
        threads_(target.threads),
        kept_floats_(divide_up(y_.output, division_.bands) * x_.output * divide_up(layout_.panels(), division_.groups) *
                     layout_.panel(0).width),
        ring_(kernel, ring_rows_ * x_.input * layout_.panel(0).width, threads_),
        rows_(kernel, y_.input, threads_),
        step_(kernel, division_.step * x_.output * layout_.panel(0).width, threads_),
        kept_(kernel, layers_.gate ? divide_up(unit_count_, threads_) * kept_floats_ : 0, threads_),
        units_(unit_count_, division_.cycles, threads_) {
    if (layers_.gate) layers_.gate->reserve_last(kernel);
  }

  void operator()(const Buffers& buffers) const {
    for_each_slice(buffers, [&](const Place& place) { run_slice(buffers, place); });
    if (layers_.gate) {
      layers_.gate->run(buffers.from_input(gate_input_));
      for_each_slice(buffers, [&](const Place& place) { project_kept(buffers, place); });
    }
    if (layers_.projection) layers_.projection->add_groups(buffers.from_input(projection_input_));
  }

 private:
  // One slice of one unit.
  struct Place {
    int thread;
    int64_t item;
    int64_t band;
    Range rows;
    Projection::Term term;
    float* kept;  // With a gate: where the band's pixels wait for it.
  };

  template <class Visit>
  void for_each_slice(const Buffers& buffers, const Visit& visit) const {
    units_.run(buffers, [&](Range units, int thread) {
      for (int64_t unit = units.begin; unit < units.end; ++unit) {
        const int64_t group = unit % division_.groups;
        const int64_t band = unit / division_.groups % division_.bands;
        const Range slices = part_of(layout_.panels(), division_.groups, group);
        // It lies with the thread that is likely to get the unit, whichever does.
        const int64_t share = divide_up(unit_count_, threads_);
        Place place{
            thread,
            unit / division_.groups / division_.bands,
            band,
            part_of(y_.output, division_.bands, band),
            {},
            kept_.in(buffers, static_cast<int>(unit / share)) + (layers_.gate ? unit % share * kept_floats_ : 0)};
        for (int64_t index = slices.begin; index < slices.end; ++index) {
          place.term = {layout_.panel(index), group, index == slices.begin, index + 1 == slices.end};
          visit(place);
          if (layers_.gate) place.kept += place.rows.size() * x_.output * place.term.slice.width;
        }
      }
    });
  }

  // Calls `visit(rows, pixels, kept)`. The pixels count through the batch.
  template <class Visit>
  void for_each_step(const Place& place, const Visit& visit) const {
    for (int64_t row = place.rows.begin; row < place.rows.end; row += division_.step) {
      const Range rows{row, std::min(row + division_.step, place.rows.end)};
      const int64_t first = (place.item * y_.output + row) * x_.output;
      visit(rows, Range{first, first + rows.size() * x_.output},
            layers_.gate ? place.kept + (row - place.rows.begin) * x_.output * place.term.slice.width : nullptr);
    }
  }

  void run_slice(const Buffers& buffers, const Place& place) const {
    const PanelLayout::Panel& slice = place.term.slice;
    const Buffers depthwise = buffers.from_input(depthwise_input_);
    const float** inputs = rows_.in(buffers, place.thread);
    int64_t expanded = 0;
    int64_t slot = 0;
    for_each_step(place, [&](Range rows, Range pixels, float* kept) {
      const Range read = rows_read(y_, rows);
      expand(buffers, place, {std::max(expanded, read.begin), read.end}, slot);
      expanded = read.end;

      Block block{kept != nullptr ? kept : step_.in(buffers, place.thread), slice.width, pixels.size(), slice.columns};
      if (!layers_.projection) {
        block.data = buffers.output<float>() + pixels.begin * channels_ + slice.column;
        block.row_stride = channels_;
      }
      DepthwiseLayer::Line line{
          {slice.column, slice.column + slice.columns}, {0, x_.output}, slice.width, nullptr, block.row_stride};
      for (int64_t row = rows.begin; row < rows.end; ++row) {
        line.output = block.data + (row - rows.begin) * x_.output * block.row_stride;
        const auto find_row = [&](int64_t /*tap_z*/, int64_t tap) {
          return y_.inside(y_.source(row, tap)) ? inputs[y_.source(row, tap)] : nullptr;
        };
        layers_.depthwise.run(depthwise, line, find_row, place.thread);
      }
      layers_.depthwise.epilogue().finish_in(depthwise, block, pixels.begin, slice.column);

      if (layers_.gate) {
        layers_.gate->add(buffers, block, place.item * division_.bands + place.band, slice.column,
                          rows.begin == place.rows.begin, place.thread);
      } else if (layers_.projection) {
        layers_.projection->add(buffers.from_input(projection_input_), block, pixels.begin, place.term, place.thread);
      }
    });
  }

  // Puts those input rows into the ring, from `slot` on.
  void expand(const Buffers& buffers, const Place& place, Range rows, int64_t& slot) const {
    const PanelLayout::Panel& slice = place.term.slice;
    const int64_t row_floats = x_.input * slice.width;
    for (int64_t row = rows.begin; row < rows.end;) {
      const int64_t count = std::min(rows.end - row, ring_rows_ - slot);
      float* first = ring_.in(buffers, place.thread) + slot * row_floats;
      layers_.expansion.run(buffers, {first, slice.width, count * x_.input, slice.columns},
                            (place.item * y_.input + row) * x_.input, slice, place.thread);
      for (int64_t i = 0; i < count; ++i) rows_.in(buffers, place.thread)[row++] = first + i * row_floats;
      slot = slot + count < ring_rows_ ? slot + count : 0;
    }
  }

  void project_kept(const Buffers& buffers, const Place& place) const {
    const PanelLayout::Panel& slice = place.term.slice;
    for_each_step(place, [&](Range /*rows*/, Range pixels, float* kept) {
      const Block block{step_.in(buffers, place.thread), slice.width, pixels.size(), slice.columns};
      layers_.gate->apply(buffers, {kept, slice.width}, place.item, slice.column, block);
      layers_.projection->add(buffers.from_input(projection_input_), block, pixels.begin, place.term, place.thread);
    });
  }

  Layers layers_;
  Division division_;
  dfp::WindowAxis x_;
  dfp::WindowAxis y_;
  PanelLayout layout_;
  int64_t channels_;
  size_t depthwise_input_;  // These three are where a layer's inputs start among all.
  size_t gate_input_;
  size_t projection_input_;
  int64_t ring_rows_;
  int64_t unit_count_;
  int threads_;
  int64_t kept_floats_;  // Of one unit.
  ThreadScratch<float> ring_;
  ThreadScratch<const float*> rows_;  // Where each input row lies in the ring.
  ThreadScratch<float> step_;
  ThreadScratch<float> kept_;
  Tasks units_;
};

}  // namespace

std::optional<Kernel> make_bottleneck_kernel(const Bottleneck& bottleneck, const StageKernels& device, int threads) {
  const std::span<const Stage> stages = bottleneck.stages;
  const Division& division = bottleneck.division;
  Target target = device.target_for(stages[0].calls[0]);
  target.threads = threads;
  Kernel kernel{.name =
                    fmt::format("bottleneck of {} layers{}", stages.size(), division.groups > 1 ? " by channels" : "")};
  std::optional<Expansion> expansion = Expansion::of(stages[0].calls, target, kernel);
  std::optional<DepthwiseLayer> depthwise = DepthwiseLayer::of(stages[1].calls, target, kernel);
  if (!expansion || !depthwise) return std::nullopt;
  const int64_t step_pixels = division.step * depthwise->volume().x.output;
  Layers layers{std::move(*expansion), std::move(*depthwise),
                bottleneck.gate.empty() ? std::nullopt : Gate::of(bottleneck.gate, division, device, target, kernel),
                bottleneck.projects ? Projection::of(stages.back().calls, step_pixels, division.groups, target, kernel)
                                    : std::nullopt};
  if (layers.gate.has_value() == bottleneck.gate.empty() || layers.projection.has_value() != bottleneck.projects) {
    return std::nullopt;
  }
  kernel.run = BottleneckKernel(bottleneck, std::move(layers), target, kernel);
  return kernel;
}

}  // namespace mxflow::runtime::cpu
