// Settling all that a task leaves open, from the network and its metadata.
#include "compiler/task/recipe.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/SetVector.h>
#include <llvm/ADT/StringRef.h>

#include "compiler/task/families.h"
#include "dfp-format/core/ops/elementwise.h"
#include "dfp-format/core/ops/reduction.h"

namespace mxflow::task {
namespace {

using Fit = Preprocessing::Fit;

bool is_from_ultralytics(const ir::Graph& network) { return property_of(network, "author") == "Ultralytics"; }

// The height and the width, from such as "[640, 480]".
std::array<dfp::Dim, 2> sizes_in_metadata(const ir::Graph& network) {
  const std::string given = property_of(network, "imgsz");
  const auto [height, width] = llvm::StringRef(given).trim("[]() ").split(',');
  std::array<int64_t, 2> sizes{};
  if (height.trim().getAsInteger(10, sizes[0]) || width.trim().getAsInteger(10, sizes[1])) return {};
  return {sizes[0], sizes[1]};
}

// By the properties that ONNX defines for pictures.
std::optional<Preprocessing> colours_in_metadata(const ir::Graph& network) {
  const auto says = [&](const char* key, const char* value) {
    return llvm::StringRef(property_of(network, key)).equals_insensitive(value);
  };
  const bool bgr = says("Image.BitmapPixelFormat", "Bgr8");
  if (says("Image.NominalPixelRange", "NominalRange_0_255")) return Preprocessing{{0}, {1}, bgr};
  if (says("Image.NominalPixelRange", "Normalized_1_1")) return Preprocessing{{127.5}, {127.5}, bgr};
  if (says("Image.NominalPixelRange", "Normalized_0_1") || is_from_ultralytics(network))
    return Preprocessing{{0}, {255}, bgr};
  return std::nullopt;
}

void settle_pictures(Recipe& recipe, const ir::Graph& network) {
  Preprocessing& pictures = recipe.task.pictures;
  const Family* family = recipe.family;
  if (!pictures.fit) pictures.fit = family != nullptr ? family->pictures.fit : Fit::kCrop;
  const bool has_scale = !pictures.mean.empty() || !pictures.deviation.empty();
  if (recipe.input.element == ElementType::kUint8) {
    if (has_scale) invalid("it takes pictures as uint8, so --mean and --std do not apply");
    return;
  }
  if (has_scale) {
    if (pictures.mean.empty()) pictures.mean = {0};
    if (pictures.deviation.empty()) pictures.deviation = {255};
  } else {
    std::optional<Preprocessing> own = colours_in_metadata(network);
    if (!own && family != nullptr) own = family->pictures;
    if (!own) {
      invalid(
          "it does not say how its pixels are scaled; give --pixel-range 0..1 or 0..255, with --mean and --std if it "
          "has "
          "them. ImageNet's are --mean 0.485,0.456,0.406 --std 0.229,0.224,0.225 --pixel-range 0..1");
    }
    pictures = {own->mean, own->deviation, pictures.bgr || own->bgr, pictures.fit};
  }
  for (const std::vector<double>* values : {&pictures.mean, &pictures.deviation}) {
    if (values->size() != 1 && std::ssize(*values) != recipe.input.channels) {
      invalid("--mean or --std has {} values, for pictures of {} channels", values->size(), recipe.input.channels);
    }
  }
}

bool normalizes(const ir::Node* node) {
  if (const auto* softmax = node->as<dfp::Softmax>()) return !softmax->log;
  const auto* binary = node->as<dfp::Binary>();
  if (binary == nullptr || binary->function != dfp::BinaryFunction::kDivide)
    return is_function(node, dfp::UnaryFunction::kSigmoid);
  const std::vector<const ir::Node*> divisors = makers_of(node->input(1));
  return !divisors.empty() && llvm::all_of(divisors, [](const ir::Node* maker) {
    return maker->as<dfp::Reduce>() && maker->as<dfp::Reduce>()->function == dfp::ReduceFunction::kSum;
  });
}

// They stay probabilities if they are clipped, scaled or averaged.
bool are_probabilities(const ir::Value* scores) {
  llvm::SetVector<const ir::Node*> nodes;
  const auto visit = [&](const ir::Value* value) {
    for (const ir::Node* maker : makers_of(value)) nodes.insert(maker);
  };
  visit(scores);
  bool has_found = false;
  for (size_t index = 0; index < nodes.size(); ++index) {
    const ir::Node* node = nodes[index];
    if (normalizes(node)) {
      has_found = true;
    } else if (node->as<dfp::Binary>() || node->as<dfp::Reduce>() || is_function(node, dfp::UnaryFunction::kClamp)) {
      for (const ir::Value* input : node->inputs()) visit(input);
    } else {
      return false;
    }
  }
  return has_found;
}

void settle_classifier(Recipe& recipe, const ir::Graph& network) {
  const ir::Value* scores = network.body().results()[0];
  const dfp::TensorType& type = scores->type();
  if (!dfp::is_float(type.element) || !type.is_static() || type.element_count() == 0 ||
      llvm::count_if(type.sizes(), [](int64_t size) { return size > 1; }) > 1) {
    invalid("a classifier's first output is a list of scores, but this one's is {}", to_string(type));
  }
  recipe.classes = type.element_count();
  recipe.needs_softmax = !are_probabilities(scores);
  if (recipe.needs_softmax && recipe.classes == 1) invalid("it gives one score, which is no probability");
  recipe.task.top = std::min(recipe.task.top.value_or(5), *recipe.classes);
}

void settle_labels(Recipe& recipe) {
  std::vector<std::string>& labels = recipe.task.labels;
  if (labels.empty() || !recipe.classes) return;
  if (recipe.family != nullptr && recipe.family->has_background && std::ssize(labels) + 1 == recipe.classes) {
    labels.insert(labels.begin(), "background");
  }
  if (std::ssize(labels) != recipe.classes)
    invalid("it has {} classes, but there are {} labels", *recipe.classes, labels.size());
}

}  // namespace

dfp::Ints PictureLayout::shape() const {
  dfp::Ints sizes = channels_last ? dfp::Ints{height, width, channels} : dfp::Ints{channels, height, width};
  if (has_batch) sizes.insert(sizes.begin(), 1);
  return sizes;
}

std::string property_of(const ir::Graph& network, const std::string& key) {
  const auto found = network.metadata.properties.find(key);
  return found != network.metadata.properties.end() ? found->second : "";
}

bool is_function(const ir::Node* node, dfp::UnaryFunction function) {
  return node->as<dfp::Unary>() && node->as<dfp::Unary>()->function == function;
}

bool converts(const ir::Node& node) {
  return llvm::is_contained(std::array{"cast", "bit_cast", "quantize", "dequantize"}, node.op().name()) ||
         is_function(&node, dfp::UnaryFunction::kRoundToHalf);
}

std::vector<const ir::Node*> makers_of(const ir::Value* value) {
  constexpr std::array kMoving{"transpose", "slice", "split", "concat", "gather", "require"};
  std::vector<const ir::Node*> makers;
  llvm::SetVector<const ir::Node*> seen;
  seen.insert(value->producer());
  for (size_t index = 0; index < seen.size(); ++index) {
    const ir::Node* node = seen[index];
    if (node == nullptr) continue;
    if (!node->op().signature().is_view && !llvm::is_contained(kMoving, node->op().name()) && !converts(*node)) {
      makers.push_back(node);
      continue;
    }
    for (size_t operand = 0; operand < (node->op().name() == "concat" ? node->input_count() : 1); ++operand) {
      seen.insert(node->input(operand)->producer());
    }
  }
  return makers;
}

void check(const Task& task) {
  if (task.kind == Task::Kind::kClassify &&
      (!task.decoder.empty() || task.min_score || task.max_overlap || task.max_boxes)) {
    invalid("--decoder, --min-score, --max-overlap and --max-boxes are for the task detect");
  }
  if (task.kind == Task::Kind::kDetect && task.top)
    invalid("--top is for the task classify; a detector has --max-boxes");
  if (task.top.value_or(1) < 1 || task.max_boxes.value_or(1) < 1) invalid("--top and --max-boxes must be at least 1");
  for (const double share : {task.min_score.value_or(0), task.max_overlap.value_or(0)}) {
    if (!(share >= 0 && share <= 1)) invalid("--min-score and --max-overlap must be from 0 to 1, not {}", share);
  }
  if (!task.decoder.empty()) family_named(task.decoder);
  if (llvm::is_contained(task.pictures.deviation, 0)) invalid("--std cannot be 0");
  for (const std::string& label : task.labels) {
    if (label.find('\n') != std::string::npos) invalid("the label {} has several lines", quote(label));
  }
}

PictureLayout input_of(const ir::Graph& network) {
  const ir::Values inputs = network.body().arguments();
  if (inputs.size() != 1) unsupported("a task needs a model with one input, and this has {}", inputs.size());
  const dfp::TensorType& type = inputs[0]->type();
  const auto holds_channels = [&](int64_t axis) {
    return type.dim(axis) == dfp::Dim(3) || type.dim(axis) == dfp::Dim(1);
  };
  if ((!dfp::is_float(type.element) && type.element != ElementType::kUint8) || !type.has_rank() || type.rank() < 3 ||
      type.rank() > 4 || holds_channels(-3) == holds_channels(-1)) {
    invalid("a task needs an input of floats or uint8 in NCHW, NHWC, CHW or HWC with 1 or 3 channels, not {}",
            to_string(type));
  }
  PictureLayout layout{type.element, type.rank() == 4, holds_channels(-1)};
  if (layout.has_batch && conflict(type.dim(0), 1)) {
    invalid("a task needs a batch of 1, not {}; export it so, or try --input-shape", type.dim(0).number());
  }
  layout.channels = type.dim(layout.channels_last ? -1 : -3).number();
  std::array sizes{type.dim(layout.channels_last ? -3 : -2), type.dim(layout.channels_last ? -2 : -1)};
  for (const size_t axis : {0, 1}) {
    if (!sizes[axis].is_number()) sizes[axis] = sizes_in_metadata(network)[axis];
    if (!sizes[axis].is_number() || sizes[axis].number() < 1) {
      invalid("its input is {}; give the height and width that it is to see with --input-shape", to_string(type));
    }
  }
  layout.height = sizes[0].number();
  layout.width = sizes[1].number();
  return layout;
}

Recipe settle(const Task& task, const ir::Graph& network) {
  Recipe recipe{task, input_of(network)};
  const std::string names = property_of(network, "names");
  if (task.labels.empty() && !names.empty()) {
    recipe.task.labels = with_context([] { return "its property 'names', which --labels would replace"; },
                                      [&] { return parse_labels(names); });
  }
  task.kind == Task::Kind::kClassify ? settle_classifier(recipe, network) : settle_detector(recipe, network);
  settle_labels(recipe);
  settle_pictures(recipe, network);
  return recipe;
}

}  // namespace mxflow::task
