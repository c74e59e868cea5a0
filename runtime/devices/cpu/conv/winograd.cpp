// Winograd's convolution: blocks of tiles are transformed, multiplied and transformed back while they are in cache.
#include <numeric>
#include <vector>

#include "runtime/devices/cpu/conv/conv.h"
#include "runtime/devices/cpu/conv/plain_lines.h"
#include "runtime/devices/cpu/weights/winograd_outliers.h"

namespace mxflow::runtime::cpu {
namespace {

constexpr int kMostPoints = 36;
// So many of each tap's weights are transformed on the fly at once. With fewer, reloading the sums costs more than a
// smaller buffer saves.
constexpr int64_t kFlyingWeights = 2048;

// A unit of work is a block of tiles, over a run of output planes, times a run of panels. Each group is such a run,
// since its outliers must be judged against its own inputs alone.
struct Blocking {
  int64_t tile_blocks;
  int64_t most_tiles;  // In a block.
  int64_t plane_blocks;
  int64_t column_blocks;

  int64_t units() const { return tile_blocks * plane_blocks * column_blocks; }
};

Blocking choose_blocking(int64_t tiles, int64_t planes, int64_t tile_floats, const PanelLayout& layout,
                         int64_t weight_groups, const Target& target) {
  constexpr int64_t kFloatBytes = sizeof(float);
  const int64_t rows = target.kernels.tile_rows;
  // Every panel reads the transformed inputs, so they should fit half of the second-level cache. But every block reads
  // all weights, and the larger those are, the further away they lie and the more rows it takes to hide that.
  const int64_t weight_bytes = layout.floats() * kFloatBytes / weight_groups;
  const int64_t fewest = weight_bytes > 4 * target.level2_bytes ? 8 : weight_bytes > target.level2_bytes / 2 ? 4 : 2;
  const int64_t wanted = std::clamp<int64_t>(target.level2_bytes / 2 / (rows * tile_floats * kFloatBytes), fewest, 8);
  const int64_t groups = divide_up(tiles, rows);
  Blocking blocking{.tile_blocks = std::max<int64_t>(1, (groups + wanted / 2) / wanted)};
  // With few blocks, each thread should get as many. Splitting the planes or the columns repeats some input transforms.
  const int64_t threads = target.threads;
  if (blocking.tile_blocks > threads && blocking.tile_blocks < 4 * threads) {
    blocking.tile_blocks = std::min(groups, round_up(blocking.tile_blocks, threads));
  }
  blocking.most_tiles = divide_up(groups, blocking.tile_blocks) * rows;
  blocking.plane_blocks = std::min(planes, divide_up(threads, blocking.tile_blocks));
  blocking.column_blocks =
      weight_groups > 1 ? weight_groups
                        : std::min(layout.panels(), divide_up(threads, blocking.tile_blocks * blocking.plane_blocks));
  return blocking;
}

class WinogradKernel {
 public:
  WinogradKernel(const Convolution& conv, const Tiling& tiling, Epilogue epilogue, const Target& target, Kernel& kernel)
      : kernels_(target.kernels),
        transforms_(kernels_.find_winograd(tiling.size, tiling.is_square)),
        epilogue_(std::move(epilogue)),
        volume_(conv.volume),
        tiling_(tiling),
        along_y_(volume_.y, tiling.is_square ? tiling.outputs() : 1),
        along_x_(volume_.x, tiling.outputs()),
        tiles_(conv.batch * along_y_.count() * along_x_.count()),
        group_channels_(conv.weights.depth / volume_.taps()),
        groups_(conv.weights.groups),
        channels_(groups_ * group_channels_),
        padded_channels_(round_up(group_channels_, kernels_.lanes)),
        columns_(groups_ * conv.weights.columns),
        layout_(tiling.transformed(conv.weights), kernels_),
        weights_(target.weights->transformed(tiling)),
        narrow_(target.narrow),
        transform_taps_(tiling.is_on_the_fly ? target.narrow_kernels.of(narrow_->coding).transform_taps : nullptr),
        plain_(conv, target, kernel),
        plain_layout_(conv.weights, kernels_),
        trusted_{tiling.size, weights_.sensitivity.has_holes ? 1 : tiling.kernel, tiling.is_square},
        probes_(probe_pixels(trusted_)),
        blocking_(choose_blocking(tiles_, volume_.z.output, tiling.points() * tiling.planes * group_channels_, layout_,
                                  groups_, target)),
        input_stride_(odd_lines(blocking_.most_tiles * padded_channels_)),
        product_stride_(odd_lines(blocking_.most_tiles * kernels_.panel_width)),
        flying_stride_(odd_lines(kFlyingWeights)),
        zeros_(group_channels_),
        inputs_(kernel, tiling.planes * tiling.points() * input_stride_, target.threads),
        products_(kernel, tiling.points() * product_stride_, target.threads),
        flying_(kernel, tiling.is_on_the_fly ? tiling.points() * flying_stride_ : 0, target.threads),
        places_(kernel, blocking_.most_tiles, target.threads),
        outputs_(kernel, blocking_.most_tiles, target.threads),
        pointers_(kernel, tiling.planes * blocking_.most_tiles, target.threads),
        plain_tiles_(kernel, blocking_.most_tiles, target.threads),
        has_outlier_(kernel, tiling.planes * blocking_.most_tiles, target.threads),
        units_(blocking_.units(),
               static_cast<double>(tiles_ * volume_.z.output * layout_.floats()) / (2.0 * kernels_.lanes),
               target.threads) {}

  void operator()(const Buffers& buffers) const {
    units_.run(buffers, [&](Range units, int thread) {
      for (int64_t unit = units.begin; unit < units.end; ++unit) run_unit(buffers, unit, thread);
    });
  }

 private:
  // A tile's first output, and how many it has.
  struct Place {
    int64_t batch;
    int64_t y;
    int64_t x;
    int32_t width = 0;
    int32_t height = 0;
  };

  // A tile touches one cache line for each point. An odd number of lines apart, they fall into different sets.
  static int64_t odd_lines(int64_t floats) { return (divide_up(floats, kLineFloats) | 1) * kLineFloats; }

  void run_unit(const Buffers& buffers, int64_t unit, int thread) const {
    const Range panels = part_of(layout_.panels(), blocking_.column_blocks, unit % blocking_.column_blocks);
    const int64_t first_channel = unit % groups_ * group_channels_;
    unit /= blocking_.column_blocks;
    const Range planes = part_of(volume_.z.output, blocking_.plane_blocks, unit % blocking_.plane_blocks);
    const Range groups =
        part_of(divide_up(tiles_, kernels_.tile_rows), blocking_.tile_blocks, unit / blocking_.plane_blocks);
    const Range tiles{groups.begin * kernels_.tile_rows, std::min(tiles_, groups.end * kernels_.tile_rows)};
    const std::span<Place> places(places_.in(buffers, thread), tiles.size());
    find_places(tiles.begin, places);
    // Outputs that lie a dilation apart along z share all input planes but one. Those stay transformed, in a ring.
    const int64_t step = volume_.z.stride == 1 ? volume_.z.dilation : planes.size();
    for (int64_t first = planes.begin; first < std::min(planes.begin + step, planes.end); ++first) {
      for (int64_t z = first, turn = 0; z < planes.end; z += step, ++turn) {
        const float** pointers = pointers_.in(buffers, thread);
        for (int64_t tap = 0; tap < tiling_.planes; ++tap) {
          const int64_t slot = (turn + tap) % tiling_.planes;
          float* plane = inputs_.in(buffers, thread) + slot * tiling_.points() * input_stride_;
          if (turn == 0 || tap + 1 == tiling_.planes) {
            transform_plane(buffers, places, volume_.z.source(z, tap), first_channel, plane,
                            has_outlier_.in(buffers, thread) + slot * tiles.size());
          }
          for (int64_t tile = 0; tile < tiles.size(); ++tile) *pointers++ = plane + tile * padded_channels_;
        }
        make_plane(buffers, places, z, panels, thread);
      }
    }
  }

  // It divides only at the start of a row of tiles, since a small tile takes little longer than a few divisions.
  void find_places(int64_t first_tile, std::span<Place> places) const {
    const int64_t dilation = volume_.x.dilation;
    for (int64_t index = 0; index < std::ssize(places);) {
      const int64_t row = (first_tile + index) / along_x_.count();
      const int64_t column = (first_tile + index) % along_x_.count();
      Place place{row / along_y_.count(), along_y_.first_output(row % along_y_.count()), along_x_.first_output(column)};
      place.height = static_cast<int32_t>(along_y_.outputs_from(place.y));
      const int64_t end = std::min(std::ssize(places), index + along_x_.count() - column);
      for (int64_t phase = column % dilation; index < end; ++index, ++place.x) {
        place.width = static_cast<int32_t>(along_x_.outputs_from(place.x));
        places[index] = place;
        if (++phase < dilation) continue;
        phase = 0;
        place.x += (tiling_.outputs() - 1) * dilation;
      }
    }
  }

  void transform_plane(const Buffers& buffers, std::span<const Place> places, int64_t z, int64_t first_channel,
                       float* result, bool* outliers) const {
    std::array<const float*, kMostPoints> pixels;
    const WinogradInputs layer{.channels = group_channels_,
                               .point_stride = input_stride_,
                               .lookahead = tiling_.outputs() * volume_.x.dilation * channels_,
                               .gains = weights_.sensitivity.channel_gains.data() + first_channel,
                               .probes = probes_.data(),
                               .probe_count = std::ssize(probes_),
                               .most_ratio = kMostEnergyRatio};
    const float* input = buffers.input<float>(0) + first_channel;
    const int64_t size = tiling_.size;
    const int64_t step = volume_.x.dilation * channels_;
    for (const Place& place : places) {
      const int64_t left = volume_.x.source(place.x, 0);
      const bool is_whole = left >= 0 && volume_.x.inside(volume_.x.source(place.x, size - 1));
      for (int64_t row = 0; row * size < tiling_.points(); ++row) {
        const int64_t y = volume_.y.source(place.y, row);
        const float** list = &pixels[row * size];
        if (!volume_.z.inside(z) || !volume_.y.inside(y)) {
          std::fill_n(list, size, zeros_.data());
          continue;
        }
        const int64_t first =
            (((place.batch * volume_.z.input + z) * volume_.y.input + y) * volume_.x.input + left) * channels_;
        if (is_whole) {
          for (int64_t i = 0; i < size; ++i) list[i] = input + (first + i * step);
          continue;
        }
        for (int64_t i = 0; i < size; ++i) {
          list[i] = volume_.x.inside(left + i * volume_.x.dilation) ? input + (first + i * step) : zeros_.data();
        }
      }
      *outliers++ = !transforms_.transform_inputs(layer, pixels.data(), result) && find_outlier(layer, pixels, place);
      result += padded_channels_;
    }
  }

  bool find_outlier(const WinogradInputs& layer, std::span<const float* const> pixels, const Place& place) const {
    std::array<float, kMostPoints> energies;
    transforms_.measure_energies(layer, pixels.data(), energies.data());
    const int64_t more = tiling_.kernel - trusted_.kernel;
    if (more > 0) {
      // Where single pixels count, padding would send every tile at an edge the plain way.
      const float mean =
          std::reduce(energies.begin(), energies.begin() + tiling_.points()) / static_cast<float>(tiling_.points());
      for (int64_t pixel = 0; pixel < tiling_.points(); ++pixel) {
        if (pixels[pixel] == zeros_.data()) energies[pixel] = mean;
      }
    }
    return has_outlier(trusted_, energies.data(), place.width + more, place.height + (tiling_.is_square ? more : 0));
  }

  // The tiles with an outlier in any of their planes.
  std::span<const WinogradTile> list_plain(const Buffers& buffers, std::span<const WinogradTile> tiles,
                                           int thread) const {
    const std::span<const bool> outliers(has_outlier_.in(buffers, thread), tiling_.planes * tiles.size());
    WinogradTile* plain = plain_tiles_.in(buffers, thread);
    size_t count = 0;
    for (size_t tile = 0; tile < tiles.size(); ++tile) {
      bool is_plain = false;
      for (size_t index = tile; index < outliers.size(); index += tiles.size()) is_plain |= outliers[index];
      if (is_plain) plain[count++] = tiles[tile];
    }
    return {plain, count};
  }

  void make_plane(const Buffers& buffers, std::span<const Place> places, int64_t z, Range panels, int thread) const {
    const std::span<WinogradTile> tiles(outputs_.in(buffers, thread), places.size());
    for (size_t index = 0; index < places.size(); ++index) {
      const Place& place = places[index];
      tiles[index] = {
          (((place.batch * volume_.z.output + z) * volume_.y.output + place.y) * volume_.x.output + place.x) * columns_,
          place.width, place.height};
    }
    const std::span<const WinogradTile> plain = list_plain(buffers, tiles, thread);
    Range columns{layout_.panel(panels.begin).column};
    for (int64_t index = panels.begin; index < panels.end; ++index) {
      const PanelLayout::Panel panel = layout_.panel(index);
      if (plain.size() < tiles.size()) make_panel(buffers, tiles, panel, thread);
      const float* weights = plain.empty() ? nullptr : plain_.weights_of(buffers, plain_layout_.panel(index), thread);
      for_each_line(plain, [&](Range pixels) { plain_.run(buffers, epilogue_, pixels, panel, weights, thread); });
      columns.end = panel.column + panel.columns;
    }
    if (!epilogue_.has_steps()) return;
    for_each_line(tiles, [&](Range pixels) { epilogue_.finish(buffers, pixels, columns, volume_.x.dilation); });
  }

  void make_panel(const Buffers& buffers, std::span<const WinogradTile> tiles, const PanelLayout::Panel& panel,
                  int thread) const {
    float* products = products_.in(buffers, thread);
    GemmBlock block{.rows = std::ssize(tiles),
                    .columns = panel.width,
                    .taps = tiling_.planes,
                    .depth = group_channels_,
                    .inputs = pointers_.in(buffers, thread),
                    .tap_stride = std::ssize(tiles),
                    .output = products,
                    .output_stride = panel.width};
    if (tiling_.is_on_the_fly) {
      multiply_on_the_fly(buffers, block, panel, thread);
    } else {
      block.weights = weights_.panels + panel.offset;
      for (int64_t point = 0; point < tiling_.points(); ++point) {
        kernels_.gemm(block);
        block.input_offset += input_stride_;
        block.weights += tiling_.planes * group_channels_ * panel.width;
        block.output += product_stride_;
      }
    }
    const auto from_column = [&](const float* row) { return row != nullptr ? row + panel.column : nullptr; };
    transforms_.transform_products({.products = products,
                                    .point_stride = product_stride_,
                                    .tile_stride = panel.width,
                                    .tiles = tiles.data(),
                                    .tile_count = std::ssize(tiles),
                                    .columns = panel.columns,
                                    .outputs = tiling_.outputs(),
                                    .output = buffers.output<float>() + panel.column,
                                    .y_stride = volume_.y.dilation * volume_.x.output * columns_,
                                    .x_stride = volume_.x.dilation * columns_,
                                    .bias = from_column(epilogue_.bias(buffers)),
                                    .residual = from_column(epilogue_.residual(buffers)),
                                    .clamp = epilogue_.clamp()});
  }

  // `block` is the first point's product, but for its weights.
  void multiply_on_the_fly(const Buffers& buffers, GemmBlock block, const PanelLayout::Panel& panel, int thread) const {
    const std::byte* taps = panel_at(*narrow_, buffers.inputs[1], panel.column, kernels_.panel_width);
    float* const products = block.output;
    float* const weights = flying_.in(buffers, thread);
    const int64_t row_bytes = bits_of(narrow_->coding) / 8 * kernels_.panel_width;
    const std::byte* const rows = taps + (narrow_->scale_bytes + narrow_->zero_point_bytes) * kernels_.panel_width;
    const int64_t chunk = kFlyingWeights / kernels_.panel_width;
    const int64_t share = divide_up(chunk, tiling_.points() / tiling_.taps());
    block.start_stride = block.output_stride;
    for (int64_t first = 0; first < channels_; first += chunk) {
      block.depth = std::min(chunk, channels_ - first);
      transform_taps_(*narrow_, {taps, tiling_.size, first, block.depth, panel.width, weights, flying_stride_});
      for (int64_t point = 0; point < tiling_.points(); ++point) {
        block.input_offset = point * input_stride_ + first;
        block.weights = weights + point * flying_stride_;
        block.output = products + point * product_stride_;
        block.start = first > 0 ? block.output : nullptr;
        // Each point fetches a share of one tap's next channels.
        const int64_t ahead = point % tiling_.taps() * channels_ + first + block.depth + point / tiling_.taps() * share;
        block.upcoming = {rows + std::min(ahead, narrow_->depth) * row_bytes, share * row_bytes};
        kernels_.gemm(block);
      }
    }
  }

  // Calls `visit(pixels)` for each row of outputs, which lie a dilation apart. Tiles that lie side by side go together.
  template <class Visit>
  void for_each_line(std::span<const WinogradTile> tiles, const Visit& visit) const {
    const int64_t step = volume_.x.dilation;
    for (size_t index = 0; index < tiles.size();) {
      const WinogradTile& first = tiles[index];
      int64_t width = 0;
      for (; index < tiles.size() && tiles[index].offset == first.offset + width * step * columns_ &&
             tiles[index].height == first.height;
           ++index) {
        width += tiles[index].width;
      }
      for (int64_t y = 0; y < first.height; ++y) {
        const int64_t pixel = first.offset / columns_ + y * volume_.y.dilation * volume_.x.output;
        visit(Range{pixel, pixel + width});
      }
    }
  }

  const Kernels& kernels_;
  WinogradKernels transforms_;
  Epilogue epilogue_;
  Volume volume_;
  Tiling tiling_;
  TileAxis along_y_;
  TileAxis along_x_;
  int64_t tiles_;  // In one plane of all batches.
  int64_t group_channels_;
  int64_t groups_;
  int64_t channels_;
  int64_t padded_channels_;
  int64_t columns_;
  PanelLayout layout_;
  const NodeWeights::Transformed& weights_;
  const NarrowMatrix* narrow_;
  decltype(CodingKernels::transform_taps) transform_taps_;
  PlainLines plain_;
  PanelLayout plain_layout_;
  Tiling trusted_;  // With a window that every filter surely depends on.
  std::vector<int32_t> probes_;
  Blocking blocking_;
  int64_t input_stride_;    // From one point to the next.
  int64_t product_stride_;  // Likewise.
  int64_t flying_stride_;   // Likewise.
  std::vector<float> zeros_;
  ThreadScratch<float> inputs_;
  ThreadScratch<float> products_;
  ThreadScratch<float> flying_;
  ThreadScratch<Place> places_;
  ThreadScratch<WinogradTile> outputs_;
  ThreadScratch<const float*> pointers_;
  ThreadScratch<WinogradTile> plain_tiles_;
  ThreadScratch<bool> has_outlier_;  // For each plane of the ring, and each tile.
  Tasks units_;
};

}  // namespace

Kernel make_winograd(const Convolution& conv, const Tiling& tiling, Epilogue epilogue, const Target& target) {
  Kernel kernel;
  kernel.run = WinogradKernel(conv, tiling, std::move(epilogue), target, kernel);
  return kernel;
}

}  // namespace mxflow::runtime::cpu
