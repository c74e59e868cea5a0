// The families of detectors: how to tell each, what pictures it takes, and what its outputs mean.
#include "compiler/task/families.h"

#include <fmt/ranges.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringRef.h>

#include "dfp-format/core/ops/indexing.h"
#include "dfp-format/core/ops/movement.h"

namespace mxflow::task {
namespace {

using dfp::Ints;
using ir::Builder;
using ir::Graph;
using ir::Value;
using ir::Values;

// Past its batch of 1. Empty unless the output is floats of that rank and of a fixed shape.
Ints sizes_of_output(const Graph& network, size_t index, int64_t rank = 3) {
  const Values outputs = network.body().results();
  if (index >= outputs.size()) return {};
  const dfp::TensorType& type = outputs[index]->type();
  if (!dfp::is_float(type.element) || !type.is_static() || type.rank() != rank || type.dim(0) != dfp::Dim(1)) return {};
  const Ints sizes = type.sizes();
  return {sizes.begin() + 1, sizes.end()};
}

int64_t cells_along(int64_t size, int64_t stride) { return (size + stride - 1) / stride; }

// The strides of the grids that have so many cells in all, if any have.
Ints strides_for(int64_t cells, const PictureLayout& input) {
  for (const Ints& strides : {Ints{8, 16, 32}, Ints{8, 16, 32, 64}, Ints{4, 8, 16, 32}, Ints{16, 32}}) {
    int64_t total = 0;
    for (const int64_t stride : strides) total += cells_along(input.height, stride) * cells_along(input.width, stride);
    if (total == cells) return strides;
  }
  return {};
}

bool is_for_each_cell(int64_t boxes, const PictureLayout& input, int64_t anchors = 1) {
  return boxes % anchors == 0 && !strides_for(boxes / anchors, input).empty();
}

// Whether arithmetic follows the layers that make a value, as it must if that holds boxes.
bool is_decoded(const Value* value) {
  return llvm::any_of(makers_of(value),
                      [](const ir::Node* node) { return node->as<dfp::Binary>() || node->as<dfp::ScatterNd>(); });
}

bool has_node(const Graph& network, llvm::function_ref<bool(const ir::Node&)> is_wanted) {
  bool found = false;
  ir::walk(network.body(), [&](const ir::Node& node) { found = found || is_wanted(node); });
  return found;
}

bool has_exponential(const Graph& network) {
  return has_node(network, [](const ir::Node& node) { return is_function(&node, dfp::UnaryFunction::kExp); });
}

bool chooses_boxes(const Graph& network) {
  return has_node(network, [](const ir::Node& node) {
    return node.op().name() == "top_indices" || node.op().name() == "non_max_suppression";
  });
}

Value* rows_of(Builder& builder, Value* output, int64_t width) {
  return builder.reshape(builder.cast(output, ElementType::kFloat32), {-1, width});
}

Value* rows_of(Builder& builder, Value* output) { return rows_of(builder, output, output->type().dim(-1).number()); }

Value* column_of(Builder& builder, Value* rows, int64_t index) { return builder.gather(rows, builder.index(index), 1); }

Value* corners_of(Builder& builder, Value* centres, Value* sizes) {
  Value* half = builder.times(sizes, builder.like(sizes, 0.5));
  return builder.concat({builder.minus(centres, half), builder.plus(centres, half)}, 1);
}

Value* in_pixels(Builder& builder, Value* corners, const PictureLayout& input) {
  return builder.times(corners, builder.cast(builder.ints({input.width, input.height, input.width, input.height}),
                                             ElementType::kFloat32));
}

// How many rows after the boxes come from a sigmoid, if the output is joined from such parts. The rows for masks and
// poses may follow, but one more row would be an angle.
std::optional<int64_t> count_class_rows(const Value* output) {
  const ir::Node* node = output->producer();
  while (node != nullptr && converts(*node)) node = node->input(0)->producer();
  if (node == nullptr || !node->as<dfp::Concat>() || (node->as<dfp::Concat>()->axis + 3) % 3 != 1) return std::nullopt;
  int64_t before = 0;
  for (const Value* part : node->inputs()) {
    const int64_t rows = part->type().dim(1).number();
    if (std::exchange(before, before + rows) != 4) continue;
    const bool are_scores = llvm::all_of(
        makers_of(part), [](const ir::Node* maker) { return is_function(maker, dfp::UnaryFunction::kSigmoid); });
    if (are_scores && before + 1 != output->type().dim(1).number()) return rows;
  }
  return std::nullopt;
}

bool fits_yolov8(const Graph& network, Recipe& recipe) {
  const Ints sizes = sizes_of_output(network, 0);
  if (sizes.empty() || sizes[0] <= 4) return false;
  recipe.classes = count_class_rows(network.body().results()[0]).value_or(sizes[0] - 4);
  return true;
}

// Those that are channels-last came through TensorFlow, and count in other units.
bool is_yolov8(const Graph& network, const Recipe& recipe) {
  const Value* output = network.body().results()[0];
  return !recipe.input.channels_last && is_for_each_cell(sizes_of_output(network, 0)[1], recipe.input) &&
         is_decoded(output) && count_class_rows(output);
}

Proposals read_yolov8(Builder& builder, const Graph& /*network*/, const Values& outputs, const Recipe& recipe) {
  Value* all = rows_of(builder, outputs[0]);
  const auto pairs = [&](int64_t first) { return builder.transpose(builder.slice(all, 0, first, first + 2), {1, 0}); };
  return {corners_of(builder, pairs(0), pairs(2)), builder.slice(all, 0, 4, 4 + *recipe.classes), 0};
}

bool fits_yolov5(const Graph& network, Recipe& recipe) {
  const Ints sizes = sizes_of_output(network, 0);
  if (sizes.empty() || sizes[1] <= 5) return false;
  recipe.classes = sizes[1] - 5;
  return true;
}

bool is_yolov5(const Graph& network, const Recipe& recipe) {
  const int64_t boxes = sizes_of_output(network, 0)[0];
  const bool has_masks = !sizes_of_output(network, 1, 4).empty();
  // A row is joined from a centre, a size and the scores. Landmarks would be further parts.
  const bool has_landmarks = has_node(network, [&](const ir::Node& node) {
    return node.as<dfp::Concat>() && node.input_count() > 3 &&
           node.output()->type().dim(-1) == dfp::Dim(5 + *recipe.classes) &&
           node.input(0)->type().dim(-1) != node.output()->type().dim(-1);
  });
  return !recipe.input.channels_last && !has_masks && !has_landmarks && is_decoded(network.body().results()[0]) &&
         (is_for_each_cell(boxes, recipe.input, 3) ||
          (is_for_each_cell(boxes, recipe.input) && !has_exponential(network)));
}

bool fits_yolox(const Graph& network, Recipe& recipe) {
  recipe.has_offsets = !is_decoded(network.body().results()[0]);
  return fits_yolov5(network, recipe) && is_for_each_cell(sizes_of_output(network, 0)[0], recipe.input);
}

bool is_yolox(const Graph& network, const Recipe& recipe) {
  return network.output_names.size() == 1 && (recipe.has_offsets || has_exponential(network));
}

// Each cell's column and row, and its stride.
std::pair<Value*, Value*> grid_of(Builder& builder, int64_t count, const PictureLayout& input) {
  std::vector<double> cells;
  std::vector<double> strides;
  for (const int64_t stride : strides_for(count, input)) {
    for (int64_t row = 0; row < cells_along(input.height, stride); ++row) {
      for (int64_t column = 0; column < cells_along(input.width, stride); ++column) {
        cells.insert(cells.end(), {static_cast<double>(column), static_cast<double>(row)});
        strides.insert(strides.end(), 2, static_cast<double>(stride));
      }
    }
  }
  return {builder.constant(dfp::tensor_from_doubles(ElementType::kFloat32, {count, 2}, cells)),
          builder.constant(dfp::tensor_from_doubles(ElementType::kFloat32, {count, 2}, strides))};
}

Proposals read_with_objectness(Builder& builder, const Graph& /*network*/, const Values& outputs,
                               const Recipe& recipe) {
  Value* rows = rows_of(builder, outputs[0]);
  Value* centres = builder.slice(rows, 1, 0, 2);
  Value* sizes = builder.slice(rows, 1, 2, 4);
  if (recipe.has_offsets) {
    const auto [cells, strides] = grid_of(builder, rows->type().dim(0).number(), recipe.input);
    centres = builder.times(builder.plus(centres, cells), strides);
    sizes = builder.times(builder.unary(dfp::UnaryFunction::kExp, sizes), strides);
  }
  return {corners_of(builder, centres, sizes), builder.slice(rows, 1, 5, ir::kToTheEnd), 1,
          column_of(builder, rows, 4)};
}

constexpr int64_t kFinishedWidth = 6;  // The corners, the score and the class.

bool fits_yolov10(const Graph& network, Recipe& /*recipe*/) {
  const Ints sizes = sizes_of_output(network, 0);
  return !sizes.empty() && sizes[1] >= kFinishedWidth;
}

// A DETR chooses too, but samples its features and gives other coordinates.
bool is_yolov10(const Graph& network, const Recipe& recipe) {
  const bool is_named =
      property_of(network, "author") == "Ultralytics" || sizes_of_output(network, 0)[1] == kFinishedWidth;
  return is_named && !recipe.input.channels_last &&
         !has_node(network, [](const ir::Node& node) { return node.op().name() == "grid_sample"; });
}

Proposals read_yolov10(Builder& builder, const Graph& /*network*/, const Values& outputs, const Recipe& /*recipe*/) {
  Value* rows = rows_of(builder, outputs[0]);
  return {.corners = builder.slice(rows, 1, 0, 4),
          .scores = column_of(builder, rows, 4),
          .classes = builder.cast(column_of(builder, rows, 5), ElementType::kInt64)};
}

// Of two outputs. With four classes, only their names or a softmax tell them apart.
size_t index_of_boxes(const Graph& network) {
  const auto could_be = [&](size_t index) { return network.body().results()[index]->type().dim(-1) == dfp::Dim(4); };
  if (could_be(0) != could_be(1)) return could_be(0) ? 0 : 1;
  return llvm::StringRef(network.output_names[1]).contains_insensitive("box") ? 1 : 0;
}

template <int64_t kRankOfBoxes>
bool fits_boxes_and_scores(const Graph& network, Recipe& recipe) {
  if (network.output_names.size() != 2) return false;
  const size_t index = index_of_boxes(network);
  const Ints boxes = sizes_of_output(network, index, kRankOfBoxes);
  const Ints scores = sizes_of_output(network, 1 - index);
  if (boxes.empty() || scores.empty() || dfp::element_count(boxes) != 4 * scores[0] || boxes[0] != scores[0])
    return false;
  recipe.classes = scores[1];
  return kRankOfBoxes == 4 || scores[1] > 1;
}

bool has_decoded_boxes(const Graph& network, const Recipe& /*recipe*/) {
  return is_decoded(network.body().results()[index_of_boxes(network)]);
}

bool is_ssd(const Graph& network, const Recipe& recipe) {
  return has_decoded_boxes(network, recipe) &&
         llvm::all_of(makers_of(network.body().results()[1 - index_of_boxes(network)]),
                      [](const ir::Node* node) { return node->as<dfp::Softmax>() != nullptr; });
}

Proposals read_boxes_and_scores(Builder& builder, const Graph& network, const Values& outputs, const Recipe& recipe) {
  const size_t index = index_of_boxes(network);
  return {in_pixels(builder, rows_of(builder, outputs[index]), recipe.input), rows_of(builder, outputs[1 - index])};
}

// The converter adds such as ":0" to a name.
std::optional<size_t> index_of_output(const Graph& network, llvm::StringRef name) {
  const auto found =
      llvm::find_if(network.output_names, [&](llvm::StringRef own) { return own.split(':').first == name; });
  return found != network.output_names.end() ? std::optional(found - network.output_names.begin()) : std::nullopt;
}

bool fits_tensorflow(const Graph& network, Recipe& /*recipe*/) {
  return llvm::all_of(std::array{"detection_boxes", "detection_scores", "detection_classes"},
                      [&](const char* name) { return index_of_output(network, name).has_value(); });
}

// The rows past its detections have a score of 0.
Proposals read_tensorflow(Builder& builder, const Graph& network, const Values& outputs, const Recipe& recipe) {
  const auto output = [&](const char* name, int64_t width) {
    return rows_of(builder, outputs[*index_of_output(network, name)], width);
  };
  return {.corners = in_pixels(builder, builder.gather(output("detection_boxes", 4), builder.ints({1, 0, 3, 2}), 1),
                               recipe.input),
          .scores = column_of(builder, output("detection_scores", 1), 0),
          .classes = builder.cast(column_of(builder, output("detection_classes", 1), 0), ElementType::kInt64)};
}

const std::vector<Family>& all_families() {
  using enum Preprocessing::Fit;
  static const std::vector<Family> families{
      {"yolov8", "[1, 4 + classes, boxes]", fits_yolov8, is_yolov8, read_yolov8, {{0}, {255}, false, kLetterbox}, 0.7},
      {"yolov5",
       "[1, boxes, 5 + classes]",
       fits_yolov5,
       is_yolov5,
       read_with_objectness,
       {{0}, {255}, false, kLetterbox}},
      {.name = "yolox",
       .outputs = "[1, cells, 5 + classes]",
       .fits = fits_yolox,
       .is_evident = is_yolox,
       .read = read_with_objectness,
       .pictures = {{0}, {1}, true, kLetterbox},
       .fills_from_corner = true},
      {"yolov10", "[1, boxes, 6]", fits_yolov10, is_yolov10, read_yolov10, {{0}, {255}, false, kLetterbox}},
      {"yolov4",
       "[1, boxes, 1, 4] and [1, boxes, classes]",
       fits_boxes_and_scores<4>,
       has_decoded_boxes,
       read_boxes_and_scores,
       {{0}, {255}, false, kStretch}},
      {.name = "ssd",
       .outputs = "[1, boxes, 4] and [1, boxes, classes]",
       .fits = fits_boxes_and_scores<3>,
       .is_evident = is_ssd,
       .read = read_boxes_and_scores,
       .pictures = {{127}, {128}, false, kStretch},
       .has_background = true,
       .has_one_class = false},
      {"tensorflow",
       "detection_boxes, detection_scores and detection_classes",
       fits_tensorflow,
       [](const Graph&, const Recipe&) { return true; },
       read_tensorflow,
       {{0}, {1}, false, kStretch}},
  };
  return families;
}

std::string describe_outputs(const Graph& network) {
  std::vector<std::string> types;
  for (const Value* output : network.body().results()) types.push_back(to_string(output->type()));
  return fmt::format("{}", fmt::join(types, ", "));
}

const Family& recognize(const Graph& network, const Recipe& given) {
  const std::string task = property_of(network, "task");
  if (task == "obb" || task == "classify" ||
      llvm::StringRef(property_of(network, "head") + property_of(network, "description"))
          .contains_insensitive("detr")) {
    unsupported("its metadata says that it is no YOLO or SSD detector of upright boxes");
  }
  for (const Family& family : all_families()) {
    Recipe recipe = given;
    if (!family.fits(network, recipe) || !family.is_evident(network, recipe)) continue;
    // The shapes of finished boxes can happen to be those of a grid.
    if (family.name == "tensorflow" || recipe.classes.has_value() != chooses_boxes(network)) return family;
  }
  unsupported(
      "its outputs, {}, are not evidently those of a YOLO or SSD detector that decodes its boxes; if they are, name "
      "one of {} with --decoder",
      describe_outputs(network), fmt::join(decoder_names(), ", "));
}

}  // namespace

const Family& family_named(std::string_view name) {
  const auto found = std::ranges::find(all_families(), name, &Family::name);
  if (found == all_families().end())
    invalid("there is no decoder {}; they are {}", quote(name), fmt::join(decoder_names(), ", "));
  return *found;
}

void settle_detector(Recipe& recipe, const Graph& network) {
  Task& task = recipe.task;
  const Family& family = task.decoder.empty() ? recognize(network, recipe) : family_named(task.decoder);
  if (!family.fits(network, recipe)) {
    invalid("the decoder {} needs the outputs {}, not {}", family.name, family.outputs, describe_outputs(network));
  }
  recipe.family = &family;
  task.decoder = family.name;
  task.min_score = task.min_score.value_or(0.25);
  task.max_boxes = task.max_boxes.value_or(300);
  if (recipe.classes) {
    task.max_overlap = task.max_overlap.value_or(family.max_overlap);
  } else if (task.max_overlap) {
    invalid("it removes overlapping boxes by itself, so --max-overlap does not apply");
  }
}

}  // namespace mxflow::task

std::vector<std::string> mxflow::decoder_names() {
  std::vector<std::string> names;
  for (const task::Family& family : task::all_families()) names.emplace_back(family.name);
  return names;
}
