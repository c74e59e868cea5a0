// Choosing the sizes of tiles and work-groups.
#include "runtime/devices/gpu/opencl/tuning.h"

#include <algorithm>
#include <bit>
#include <exception>
#include <sstream>

#include "dfp-format/cache/cache.h"
#include "dfp-format/core/ops/linear.h"
#include "runtime/devices/gpu/command_queue.h"
#include "runtime/devices/gpu/operators.h"

namespace mxflow::runtime::opencl {
namespace {

using gpu::Programs;
using gpu::Tile;
using gpu::TileShape;
using gpu::Tuning;
using Duration = std::chrono::nanoseconds;

constexpr int kRuns = 4;

bool fits(const Tuning& tuning, const Hardware& hardware) {
  const auto fits_as = [&](TileShape shape) {
    const Tile tile = tile_of(tuning, shape);
    const uint64_t rows = tile.rows * tile.group_rows;
    const uint64_t floats = tile.depth * (rows + 4 + tile.vectors * tile.group_columns * tuning.lanes) + 4 * rows;
    return tile.items() <= hardware.most_group_items && floats * sizeof(float) <= hardware.local_bytes;
  };
  return fits_as(TileShape::kUsual) && fits_as(TileShape::kTall);
}

// The least time of a convolution such as those in the middle of a network, on a picture that fills the device.
Duration time_convolution(const Context& context, const Programs& programs, int64_t kernel, int64_t channels,
                          int64_t groups) {
  const int64_t height = 7 * std::clamp<int64_t>(context.hardware().compute_units, 4, 128);
  const dfp::Op op = dfp::Conv{{.padding = dfp::Padding::kSameUpper}, groups};
  const dfp::Fact x{dfp::TensorType::of(ElementType::kFloat32, dfp::Ints{1, height, 28, channels})};
  const dfp::Fact weights{
      dfp::TensorType::of(ElementType::kFloat32, dfp::Ints{kernel, kernel, channels / groups, channels})};
  const Call call{&op, {&x, &weights}, {&x}};
  const RemoteKernel convolution = gpu::make_conv({&call, 1}, {programs}).value();

  const std::vector<float> ones(std::max(x.type.element_count(), weights.type.element_count()), 1);
  const auto operands = context.allocate(ones.size() * sizeof(float), "the tuning run's tensors", ones.data());
  const auto result = context.allocate(x.type.byte_size(), "the tuning run's tensors", nullptr);
  const std::array inputs{RemotePlace{operands->handle, 0, x.type.byte_size()},
                          RemotePlace{operands->handle, 0, weights.type.byte_size()}};
  const std::array outputs{RemotePlace{result->handle, 0, result->bytes}};
  gpu::CommandQueue queue(context);
  Duration least = Duration::max();
  for (int run = 0; run < kRuns; ++run)
    least = std::min(least, queue.time([&] { convolution.enqueue(queue, {inputs, outputs}); }));
  return least;
}

// The fastest that builds in all its shapes. Any may want more registers than the device has.
size_t race_tiles(const Context& context, const std::vector<Tuning>& candidates) {
  std::exception_ptr failure;
  const auto works = [&](size_t index, const std::function<void(Programs&)>& attempt) {
    try {
      Programs programs(context, candidates[index]);
      attempt(programs);
      return true;
    } catch (const Error&) {
      if (!failure) failure = std::current_exception();
      return false;
    }
  };
  std::vector<std::pair<Duration, size_t>> times;
  for (size_t index = 0; index < candidates.size(); ++index) {
    works(index, [&](Programs& programs) {
      programs.build_product(TileShape::kUsual, false);
      times.emplace_back(
          time_convolution(context, programs, 3, 128, 1) + time_convolution(context, programs, 1, 256, 1), index);
    });
  }
  std::sort(times.begin(), times.end());
  for (const auto& [time, index] : times) {
    if (works(index, [&](Programs& programs) { programs.build_all(); })) return index;
  }
  std::rethrow_exception(failure);
}

int race_groups(const Context& context, const Tuning& tuning) {
  Programs programs(context, tuning);
  programs.build_others();
  const auto most = static_cast<int>(
      std::bit_floor<uint64_t>(std::min(programs.most_group_items(), context.hardware().most_group_items)));
  std::pair best(Duration::max(), most);
  for (int items = std::min(most, 64); items <= most; items *= 2) {
    programs.tuning.group_items = items;
    best = std::min(best, {time_convolution(context, programs, 3, 256, 256), items});
  }
  return best.second;
}

}  // namespace

std::vector<Tuning> candidates_for(const Hardware& hardware) {
  std::vector<Tuning> candidates;
  const auto offer = [&](int lanes, const Tile& tile) {
    const Tuning tuning{.lanes = lanes, .has_teams = hardware.kind != "CPU", .tile = tile, .sums_in_half = true};
    if (fits(tuning, hardware)) candidates.push_back(tuning);
  };
  if (hardware.kind == "CPU") {
    // A work-item is a whole core, with all of its vector registers.
    const int lanes = hardware.float_lanes >= 16 ? 16 : hardware.float_lanes >= 8 ? 8 : 4;
    offer(lanes, {6, 2, 8, 1, 0});
    if (lanes != 8) offer(lanes, {6, 4, 8, 1, 0});
  } else {
    if (hardware.has_local_memory) {
      for (const Tile& tile :
           {Tile{4, 1, 16, 16, 16}, Tile{8, 1, 8, 16, 16}, Tile{8, 2, 16, 8, 16}, Tile{4, 2, 8, 8, 8}})
        offer(4, tile);
    }
    for (const Tile& tile : {Tile{4, 1, 4, 16, 0}, Tile{4, 2, 8, 8, 0}}) offer(4, tile);
  }
  if (candidates.empty()) offer(4, {4, 1, 1, 1, 0});
  return candidates;
}

std::string tuning_key(const Hardware& hardware) {
  std::string key = fmt::format("tuning\n{}\n{}\n", hardware.identity, hardware.most_group_items);
  for (const Tuning& candidate : candidates_for(hardware)) {
    for (const std::string& source : sources_of("opencl", candidate)) key += source;
  }
  return key;
}

Tuning tune(const Context& context) {
  const std::vector<Tuning> candidates = candidates_for(context.hardware());
  const std::string key = tuning_key(context.hardware());
  size_t index = 0;
  int group_items = 0;
  std::istringstream cached(cache::read_note("opencl", key).value_or(""));
  if (!(cached >> index >> group_items) || index >= candidates.size() || group_items < 1 ||
      group_items > gpu::kMostGroupItems) {
    index = race_tiles(context, candidates);
    group_items = race_groups(context, candidates[index]);
    cache::write_note("opencl", key, fmt::format("{} {}\n", index, group_items));
  }
  Tuning tuning = candidates[index];
  tuning.group_items = group_items;
  return tuning;
}

}  // namespace mxflow::runtime::opencl
