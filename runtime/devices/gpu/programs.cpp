// The kernels, built for one device and one choice of sizes.
#include "runtime/devices/gpu/programs.h"

#include <algorithm>
#include <limits>

#include "dfp-format/cache/cache.h"
#include "dfp-format/core/ops/attention.h"
#include "dfp-format/core/ops/elementwise.h"
#include "dfp-format/core/ops/movement.h"
#include "dfp-format/core/ops/pool.h"
#include "dfp-format/core/ops/reduction.h"
#include "runtime/devices/gpu/kernel_sources.h"

namespace mxflow::runtime::gpu {
namespace {

constexpr std::array kShapes{TileShape::kUsual, TileShape::kTall, TileShape::kFlat};

template <class Enum>
std::string macros_for(std::string_view prefix, int first = 0) {
  std::string text;
  for (const char* name : names_of(Enum())) text += fmt::format("#define {}_{} {}\n", prefix, name, first++);
  return text;
}

// The kernels know the operators' enumerators by name, as in `unary_clamp`.
std::string source_of(std::string_view device, const std::string& macros, int lanes,
                      std::initializer_list<std::string_view> files) {
  std::string text = fmt::format("{}#define LANES {}\n", macros, lanes) + macros_for<dfp::UnaryFunction>("unary") +
                     macros_for<dfp::BinaryFunction>("binary", kFirstBinary) +
                     macros_for<dfp::Comparison>("compare", kFirstComparison) + macros_for<dfp::PoolFunction>("pool") +
                     macros_for<dfp::ReduceFunction>("reduce") + macros_for<dfp::PadMode>("pad") +
                     macros_for<dfp::ZeroedQueries>("zeroed");
  const std::string dialect = std::string(device) + ".cl";
  for (const auto& list : {{std::string_view("arguments.h"), {dialect}, {"basics.cl"}, {"steps.cl"}}, files}) {
    for (const std::string_view file : list) text += fmt::format("#line 1 \"{}\"\n{}", file, kernel_source(file));
  }
  return text + "END_OF_KERNELS\n";
}

std::string source_of_product(std::string_view device, const Tuning& tuning, TileShape shape, bool in_half) {
  const Tile tile = tile_of(tuning, shape);
  const std::string macros = fmt::format(
      "#define ROWS {}\n#define VECTORS {}\n#define GROUP_ROWS {}\n#define GROUP_COLUMNS {}\n#define DEPTH {}\n"
      "#define HALF {:d}\n#define SUMS_IN_HALF {:d}\n",
      tile.rows, tile.vectors, tile.group_rows, tile.group_columns, tile.depth, in_half,
      in_half && tuning.sums_in_half);
  return source_of(device, macros, tuning.lanes, {"product.cl"});
}

std::string source_of_others(std::string_view device, int lanes) {
  return source_of(device, "", lanes,
                   {"elementwise.cl", "movement.cl", "windows.cl", "lines.cl", "attention.cl", "packed.cl"});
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

std::vector<std::string> sources_of(std::string_view device, const Tuning& tuning, bool with_half) {
  std::vector sources{source_of_others(device, tuning.lanes)};
  for (const TileShape shape : kShapes) {
    sources.push_back(source_of_product(device, tuning, shape, false));
    if (with_half) sources.push_back(source_of_product(device, tuning, shape, true));
  }
  return sources;
}

std::unique_ptr<Module> Programs::build(const std::string& source) const {
  const Backend::Traits& traits = backend.traits();
  const std::string key = traits.identity + source;
  if (const std::optional<std::string> binary = cache::read_note(traits.device, key)) {
    if (std::unique_ptr<Module> module = backend.load(*binary)) return module;
  }
  std::unique_ptr<Module> module = backend.compile(source);
  if (const std::string binary = module->binary(); !binary.empty()) cache::write_note(traits.device, key, binary);
  return module;
}

void Programs::build_product(TileShape shape, bool in_half) {
  std::unique_ptr<Module> module = build(source_of_product(backend.traits().device, tuning, shape, in_half));
  if (module->most_group_items("product") < tile_of(tuning, shape).items()) {
    fail(ErrorKind::kResource, "{} has too few registers for the matrix product's work-group",
         quote(backend.traits().name));
  }
  products_[in_half ? 1 : 0][static_cast<size_t>(shape)] = std::move(module);
}

void Programs::build_others() { others_ = build(source_of_others(backend.traits().device, tuning.lanes)); }

void Programs::build_all() {
  for (const TileShape shape : kShapes) build_product(shape, false);
  build_others();
}

void Programs::build_half() {
  for (const TileShape shape : kShapes) build_product(shape, true);
}

// A tile takes its multiplications, and a load for each of an item's rows and vectors.
Launch Programs::for_product(int64_t slices, int64_t rows, int64_t columns, bool in_half) const {
  Launch best;
  int64_t least = std::numeric_limits<int64_t>::max();
  for (const TileShape shape : kShapes) {
    const Module* program = products_[in_half ? 1 : 0][static_cast<size_t>(shape)].get();
    const Tile tile = tile_of(tuning, shape);
    const int64_t down = divide_up(rows, tile.rows);
    const int64_t across = divide_up(vectors_in(columns), tile.vectors);
    const int64_t groups = divide_up(down, tile.group_rows) * divide_up(across, tile.group_columns);
    // Items with nothing to do still keep pace with the barriers, if there are any.
    const int64_t cost = (tile.depth > 0 ? groups * tile.items() : down * across) *
                         (tile.rows * tile.vectors + tile.rows + 4 * tile.vectors);
    if (program == nullptr || cost >= least) continue;
    least = cost;
    best = {{program, "product", slices * groups, tile.items()}};
  }
  return best;
}

int64_t Programs::most_group_items() const {
  int64_t most = kMostGroupItems;
  for (const char* name : {"chain", "mixed", "depthwise", "pool", "resize", "reduce", "softmax", "layer_norm", "attend",
                           "transpose", "pad", "packed_product"}) {
    most = std::min(most, others_->most_group_items(name));
  }
  return most;
}

}  // namespace mxflow::runtime::gpu
