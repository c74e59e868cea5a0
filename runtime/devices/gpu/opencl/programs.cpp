// The kernels, built for one device and one choice of sizes.
#include "runtime/devices/gpu/opencl/programs.h"

#include <algorithm>
#include <bit>
#include <limits>

#include "dfp-format/core/ops/elementwise.h"
#include "dfp-format/core/ops/movement.h"
#include "dfp-format/core/ops/pool.h"
#include "dfp-format/core/ops/reduction.h"
#include "runtime/devices/gpu/opencl/kernel_sources.h"

namespace mxflow::runtime::opencl {
namespace {

constexpr std::array kShapes{TileShape::kUsual, TileShape::kTall, TileShape::kFlat};

template <class Enum>
std::string macros_for(std::string_view prefix, int first = 0) {
  std::string text;
  for (const char* name : names_of(Enum())) text += fmt::format("#define {}_{} {}\n", prefix, name, first++);
  return text;
}

// The kernels know the operators' enumerators by name, as in `unary_clamp`.
std::string source_of(const std::string& macros, int lanes, std::initializer_list<std::string_view> files) {
  std::string text = fmt::format("{}#define LANES {}\n", macros, lanes) + macros_for<dfp::UnaryFunction>("unary") +
                     macros_for<dfp::BinaryFunction>("binary", kFirstBinary) +
                     macros_for<dfp::Comparison>("compare", kFirstComparison) + macros_for<dfp::PoolFunction>("pool") +
                     macros_for<dfp::ReduceFunction>("reduce") + macros_for<dfp::PadMode>("pad");
  for (const auto& list : {{std::string_view("arguments.h"), {"basics.cl"}, {"steps.cl"}}, files}) {
    for (const std::string_view file : list) text += fmt::format("#line 1 \"{}\"\n{}", file, kernel_source(file));
  }
  return text;
}

std::string source_of_product(const Tile& tile, int lanes, bool in_half) {
  const std::string macros = fmt::format(
      "#define ROWS {}\n#define VECTORS {}\n#define GROUP_ROWS {}\n#define GROUP_COLUMNS {}\n#define DEPTH {}\n#define "
      "HALF {:d}\n",
      tile.rows, tile.vectors, tile.group_rows, tile.group_columns, tile.depth, in_half);
  return source_of(macros, lanes, {"product.cl"});
}

std::string source_of_others(int lanes) {
  return source_of("", lanes, {"elementwise.cl", "movement.cl", "windows.cl", "lines.cl", "attention.cl"});
}

int64_t most_items_of(const Context& context, cl_program program, const char* name) {
  cl_int status = CL_SUCCESS;
  const Owned<cl_kernel> kernel(api().clCreateKernel(program, name, &status));
  check(status, "create a kernel");
  size_t items = 0;
  check(api().clGetKernelWorkGroupInfo(kernel.get(), context.hardware().id, CL_KERNEL_WORK_GROUP_SIZE, sizeof items,
                                       &items, nullptr),
        "ask about a kernel");
  return static_cast<int64_t>(items);
}

}  // namespace

Tile tile_of(const Tuning& tuning, TileShape shape) {
  const Tile& usual = tuning.tile;
  if (shape == TileShape::kUsual) return usual;
  // A flat tile uses each weight once, so staging it gains nothing.
  if (shape == TileShape::kFlat) return {1, usual.depth > 0 ? 1 : usual.vectors, 1, std::min(usual.items(), 32), 0};
  const int group_columns = std::clamp(16 / tuning.lanes, 1, usual.group_columns);
  return {usual.depth > 0 ? std::min(usual.rows, 4) : usual.rows, 1, usual.items() / group_columns, group_columns,
          std::min(usual.depth, 16)};
}

std::string whole_source(const Tuning& tuning) {
  std::string text = source_of_others(tuning.lanes);
  for (const TileShape shape : kShapes) text += source_of_product(tile_of(tuning, shape), tuning.lanes, false);
  return text;
}

void Programs::build_product(TileShape shape, bool in_half) {
  const Tile tile = tile_of(tuning, shape);
  Owned<cl_program> program = context.build(source_of_product(tile, tuning.lanes, in_half));
  if (most_items_of(context, program.get(), "product") < tile.items()) {
    fail(ErrorKind::kResource, "{} has too few registers for the matrix product's work-group",
         quote(context.hardware().name));
  }
  products_[in_half ? 1 : 0][static_cast<size_t>(shape)] = std::move(program);
}

void Programs::build_others() { others_ = context.build(source_of_others(tuning.lanes)); }

void Programs::build_all() {
  for (const TileShape shape : kShapes) build_product(shape, false);
  build_others();
}

std::optional<std::string> Programs::try_to_build_half() {
  try {
    for (const TileShape shape : kShapes) build_product(shape, true);
    return std::nullopt;
  } catch (const Error& error) {
    return error.what();
  }
}

// A tile takes its multiplications, and a load for each of an item's rows and vectors.
Launch Programs::for_product(int64_t slices, int64_t rows, int64_t columns, bool in_half) const {
  Launch best;
  int64_t least = std::numeric_limits<int64_t>::max();
  for (const TileShape shape : kShapes) {
    cl_program program = products_[in_half ? 1 : 0][static_cast<size_t>(shape)].get();
    const Tile tile = tile_of(tuning, shape);
    const int64_t down = divide_up(rows, tile.rows);
    const int64_t across = divide_up(vectors_in(columns), tile.vectors);
    const int64_t groups = divide_up(down, tile.group_rows) * divide_up(across, tile.group_columns);
    // Items with nothing to do still keep pace with the barriers, if there are any.
    const int64_t cost = (tile.depth > 0 ? groups * tile.items() : down * across) *
                         (tile.rows * tile.vectors + tile.rows + 4 * tile.vectors);
    if (program == nullptr || cost >= least) continue;
    least = cost;
    best = {program, "product", slices * groups, tile.items()};
  }
  return best;
}

int64_t Programs::most_group_items() const {
  int64_t most = std::min<int64_t>(kMostGroupItems, context.hardware().most_group_items);
  for (const char* name : {"chain", "mixed", "depthwise", "pool", "resize", "reduce", "softmax", "layer_norm", "attend",
                           "transpose", "pad"}) {
    most = std::min(most, most_items_of(context, others_.get(), name));
  }
  return static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(most)));
}

}  // namespace mxflow::runtime::opencl
