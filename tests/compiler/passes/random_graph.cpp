// Random valid graphs. Each node is tried on sample inputs first, and left out if it fails or its result grows large.
#include "tests/compiler/passes/random_graph.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <random>

#include "compiler/ir/builder.h"
#include "dfp-format/ops/linear.h"
#include "dfp-format/ops/movement.h"
#include "dfp-format/ops/pool.h"
#include "dfp-format/ops/reduction.h"
#include "dfp-format/ops/resize.h"
#include "dfp-format/ops/shape.h"
#include "runtime/devices/reference/reference.h"

namespace mxflow::test {
namespace {

using dfp::BinaryFunction;
using dfp::Ints;
using ir::Value;

constexpr int64_t kMostElements = 2000;
constexpr double kLargestValue = 30;
constexpr float kInfinity = std::numeric_limits<float>::infinity();

class Generator {
 public:
  explicit Generator(uint32_t seed) : random_(seed), builder_(*result_.graph, result_.graph->body()) {}

  RandomGraph generate() {
    open_percent_ = one_of({0, 0, 25, 60});
    element_ = chance(90) ? ElementType::kFloat32 : one_of({ElementType::kFloat64, ElementType::kInt32});
    Ints first(chance(70) ? 4 : below(6));
    for (int64_t& size : first) size = chance(2) ? 0 : one_of({1, 2, 2, 3, 4, 4, 5, 6});
    pool_.push_back(input(first));
    if (dfp::element_count(first) <= kMostElements && chance(60)) pool_.push_back(transpose(pool_[0]));
    for (int64_t steps = 2 + below(14); steps > 0; --steps) step();

    output(pool_.back());
    for (Value* value : pool_) {
      if (chance(value->is_used() ? 6 : 70)) output(value);
    }
    return std::move(result_);
  }

 private:
  // Thrown to give up a step. The nodes that it has added stay behind as dead code.
  struct Rejected {};

  int64_t below(int64_t count) {
    if (count <= 0) throw Rejected();
    return static_cast<int64_t>(random_() % count);
  }
  bool chance(int percent) { return below(100) < percent; }
  template <class T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[below(std::ssize(choices))];
  }
  template <class Enum>
  Enum any() {
    return static_cast<Enum>(below(std::ssize(names_of(Enum{}))));
  }
  Ints numbers(size_t count, int64_t least, int64_t most) {
    Ints list(count);
    for (int64_t& number : list) number = least + below(most - least + 1);
    return list;
  }

  const Ints& shape(const Value* x) const { return samples_.at(x)->shape(); }
  int64_t rank(const Value* x) const { return std::ssize(shape(x)); }
  int64_t axis(const Value* x) { return below(2 * rank(x)) - rank(x); }
  int64_t size(const Value* x, int64_t axis) const { return shape(x)[dfp::normalize_axis(axis, rank(x))]; }
  Ints order(int64_t rank) {
    Ints axes(rank);
    std::iota(axes.begin(), axes.end(), 0);
    for (int64_t last = rank - 1; last > 0; --last) std::swap(axes[last], axes[below(last + 1)]);
    return axes;
  }
  Ints some_axes(const Value* x) {
    Ints axes = order(rank(x));
    axes.resize(1 + below(std::min<int64_t>(rank(x), 3)));
    for (int64_t& axis : axes) axis -= chance(30) ? rank(x) : 0;
    return axes;
  }

  // Equal sizes share a symbol, so that other sizes have a chance of fitting the graph too.
  Value* input(const Ints& sizes) {
    ir::Graph& graph = *result_.graph;
    dfp::TensorType type = dfp::TensorType::of(element_, sizes);
    Ints others = sizes;
    for (size_t axis = 0; axis < sizes.size(); ++axis) {
      if (!chance(open_percent_)) continue;
      if (!open_.contains(sizes[axis])) open_[sizes[axis]] = {graph.add_symbol(""), below(5)};
      (*type.shape)[axis] = chance(80) ? open_[sizes[axis]].first : dfp::Dim();
      others[axis] = open_[sizes[axis]].second;
    }
    if (chance(2)) type.shape.reset();
    graph.input_names.push_back("x" + std::to_string(graph.input_names.size()));
    result_.inputs.push_back(random_tensor(element_, sizes, random_()));
    result_.other_inputs.push_back(random_tensor(element_, others, random_()));
    Value* value = graph.body().add_argument(type);
    samples_[value] = dfp::share(Tensor(result_.inputs.back().view()));
    return value;
  }

  void output(Value* value) {
    result_.graph->body().add_result(value);
    result_.graph->output_names.push_back("y" + std::to_string(result_.graph->output_names.size()));
  }

  Value* constant(Tensor tensor) {
    Value* value = builder_.constant(std::move(tensor));
    samples_[value] = value->fact.value;
    return value;
  }
  Value* list(const Ints& values) { return constant(ints({std::ssize(values)}, values)); }
  Value* filled(const Ints& sizes, double number) {
    return constant(dfp::tensor_from_doubles(element_, sizes, std::vector(dfp::element_count(sizes), number)));
  }
  // Some are shared, some are equal to others, and some are no constants.
  Value* weights(const Ints& sizes) {
    if (chance(8)) return input(sizes);
    Value*& shared = weights_[sizes];
    if (shared == nullptr || chance(60)) shared = constant(random_tensor(element_, sizes, below(4)));
    return shared;
  }

  ir::Node* node(const dfp::Op& op, const ir::Values& operands) {
    std::vector<dfp::TensorPtr> tensors;
    for (const Value* operand : operands) tensors.push_back(operand != nullptr ? samples_.at(operand) : nullptr);
    try {
      tensors = runtime::reference::evaluate(op, tensors);
    } catch (const Error&) {
      throw Rejected();
    }
    for (const dfp::TensorPtr& tensor : tensors) {
      if (tensor->element_count() > kMostElements || tensor->shape().size() > 6) throw Rejected();
      for (const double number : dfp::to_doubles(tensor->view())) {
        if (dfp::is_float(tensor->type()) && std::abs(number) > kLargestValue) throw Rejected();
      }
    }
    ir::Node* added = builder_.node(op, operands);
    for (size_t index = 0; index < tensors.size(); ++index) samples_[added->output(index)] = tensors[index];
    return added;
  }
  Value* add(const dfp::Op& op, const ir::Values& operands) { return node(op, operands)->output(); }

  Value* pick() { return chance(65) ? pool_.back() : pool_[below(std::ssize(pool_))]; }

  // A value of that shape: one that the graph has already, a transposed one, a constant or an input.
  Value* partner(const Ints& sizes) {
    const Ints start = order(std::ssize(pool_));
    for (const int64_t index : start) {
      if (shape(pool_[index]) == sizes && chance(60)) return pool_[index];
    }
    if (chance(60)) return weights(sizes);
    const Ints axes = order(std::ssize(sizes));
    Ints source(sizes.size());
    for (size_t axis = 0; axis < sizes.size(); ++axis) source[axes[axis]] = sizes[axis];
    return add(dfp::Transpose{axes}, {input(source)});
  }

  Value* transpose(Value* x) {
    if (const auto* last = last_transpose_; last != nullptr && last->permutation.size() == rank(x) && chance(50)) {
      Ints undo(rank(x));
      for (int64_t axis = 0; axis < rank(x); ++axis) undo[last->permutation[axis]] = axis;
      return add(dfp::Transpose{undo}, {x});
    }
    Value* result = add(dfp::Transpose{chance(10) ? Ints() : order(rank(x))}, {x});
    last_transpose_ = result->producer()->as<dfp::Transpose>();
    return result;
  }

  // Square roots and casts to integers are left out: they turn a rounding error into a large one.
  Value* unary(Value* x) {
    using enum dfp::UnaryFunction;
    if (chance(10)) return add(dfp::Cast{element_}, {add(dfp::Cast{one_of({element_, ElementType::kFloat64})}, {x})});
    if (chance(20)) return add(dfp::Binary{BinaryFunction::kMultiply}, {x, add(dfp::Unary{kSigmoid}, {x})});
    if (chance(40)) return add(dfp::Unary{one_of({kExp, kSigmoid, kSilu})}, {x});
    return add(dfp::Unary{kClamp, one_of({0.0F, -0.5F, 0.5F, -kInfinity}), one_of({kInfinity, 0.25F, 6.0F})}, {x});
  }

  Value* binary(Value* x) {
    using enum BinaryFunction;
    Ints sizes = shape(x);
    if (chance(60)) {
      sizes.erase(sizes.begin(), sizes.begin() + below(rank(x) + 1));
      for (int64_t& size : sizes) size = size == 1 && chance(20) ? 3 : chance(50) ? 1 : size;
      if (chance(8)) sizes.insert(sizes.begin(), one_of({1, 2}));
    }
    if (chance(8)) return add(dfp::Binary{kDivide}, {x, filled(sizes, one_of({1.0, 2.0, -3.0}))});
    Value* other = chance(20) ? filled(sizes, one_of({0.0, 1.0, -0.5})) : partner(sizes);
    const dfp::Binary op{one_of({kAdd, kAdd, kSubtract, kMultiply, kMultiply, kMinimum, kMaximum})};
    return chance(50) ? add(op, {x, other}) : add(op, {other, x});
  }

  // As a shape computed from x's own: the sizes that x has on some axis are read from there.
  Value* computed(Value* x, const Ints& sizes) {
    ir::Values parts;
    for (const int64_t wanted : sizes) {
      const int64_t axis = std::find(shape(x).begin(), shape(x).end(), wanted) - shape(x).begin();
      if (axis == rank(x)) {
        parts.push_back(list({wanted}));
      } else if (chance(50)) {
        parts.push_back(add(dfp::Shape{axis, axis + 1}, {x}));
      } else {
        Value* size = add(dfp::Gather{}, {add(dfp::Shape{}, {x}), constant(ints({}, {axis}))});
        parts.push_back(add(dfp::Binary{BinaryFunction::kMultiply}, {size, list({1})}));
      }
    }
    return add(dfp::Concat{}, parts);
  }

  Value* view(Value* x) {
    if (chance(12)) return add(dfp::Flatten{below(rank(x) + 1)}, {x});
    if (chance(12)) return add(dfp::Unsqueeze{}, {x, list({below(rank(x) + 1)})});
    Ints sizes;
    for (const int64_t size : shape(x)) {
      const int64_t factor = one_of({2, 2, 3});
      if (!sizes.empty() && chance(30)) {
        sizes.back() *= size;
      } else {
        sizes.push_back(size);
      }
      if (sizes.back() % factor == 0 && chance(30)) {
        sizes.back() /= factor;
        sizes.insert(sizes.end() - below(2), factor);
      }
      if (chance(8)) sizes.push_back(1);
    }
    for (int64_t axis = 0; axis < std::min(rank(x), std::ssize(sizes)); ++axis) {
      if (sizes[axis] == size(x, axis) && chance(40)) sizes[axis] = 0;
    }
    if (chance(50)) sizes[below(std::ssize(sizes))] = -1;
    return add(dfp::Reshape{chance(10)}, {x, chance(30) ? computed(x, sizes) : list(sizes)});
  }

  Value* concat(Value* x) {
    const int64_t along = axis(x);
    ir::Values parts{x};
    for (int64_t more = below(3); more > 0; --more) {
      Ints sizes = shape(x);
      if (chance(40)) sizes[dfp::normalize_axis(along, rank(x))] = below(3);
      parts.insert(parts.begin() + below(2), partner(sizes));
    }
    return add(dfp::Concat{along}, parts);
  }

  Value* split(Value* x) {
    const int64_t along = axis(x);
    const int64_t first = below(size(x, along) + 1);
    const ir::Node* parts =
        node(dfp::Split{along, 2}, {x, chance(50) ? list({first, size(x, along) - first}) : nullptr});
    pool_.push_back(parts->output(0));
    return parts->output(1);
  }

  Value* slice(Value* x) {
    const Ints axes = some_axes(x);
    const int64_t step = one_of({1, 1, 2, -1});
    const Ints starts = step > 0 ? numbers(axes.size(), 0, 1) : numbers(axes.size(), -2, -1);
    const Ints ends(axes.size(),
                    (step > 0 ? 1 : -1) * one_of({int64_t{3}, int64_t{4}, std::numeric_limits<int64_t>::max()}));
    return add(dfp::Slice{}, {x, list(starts), list(ends), chance(80) ? list(axes) : nullptr,
                              step != 1 ? list(Ints(axes.size(), step)) : nullptr});
  }

  Value* gather(Value* x) {
    const int64_t along = axis(x);
    const Ints sizes = numbers(below(3), 1, 3);
    const Ints indices = numbers(dfp::element_count(sizes), -size(x, along), size(x, along) - 1);
    return add(dfp::Gather{along}, {x, constant(ints(sizes, indices))});
  }

  Value* pad(Value* x) {
    const Ints axes = chance(50) ? some_axes(x) : Ints();
    const Ints pads = numbers(2 * (axes.empty() ? rank(x) : axes.size()), chance(20) ? -1 : 0, chance(85) ? 1 : 0);
    return add(dfp::Pad{any<dfp::PadMode>()},
               {x, list(pads), chance(30) ? filled({}, 1) : nullptr, axes.empty() ? nullptr : list(axes)});
  }

  Value* expand(Value* x) {
    Ints sizes = shape(x);
    for (int64_t& size : sizes) size = size == 1 ? one_of({1, 2}) : chance(50) ? 1 : size;
    return add(dfp::Expand{}, {x, chance(30) ? computed(x, sizes) : list(sizes)});
  }

  Value* resize(Value* x) {
    dfp::Resize op{.mode = dfp::is_float(element_) ? any<dfp::ResizeMode>() : dfp::ResizeMode::kNearest,
                   .coordinates = any<dfp::Coordinates>(),
                   .rounding = any<dfp::Rounding>()};
    if (chance(50)) {
      Ints sizes = shape(x);
      sizes[below(rank(x))] = 1 + below(7);
      return add(op, {x, nullptr, nullptr, chance(50) ? computed(x, sizes) : list(sizes)});
    }
    op.axes = some_axes(x);
    std::vector<double> scales(op.axes.size());
    for (double& scale : scales) scale = one_of({1.0, 2.0, 1.2, 0.5});
    return add(op, {x, nullptr, constant(floats({std::ssize(scales)}, scales))});
  }

  Value* reduce(Value* x) {
    if (chance(30)) return add(dfp::Softmax{axis(x)}, {x});
    return add(dfp::Reduce{.keep_dims = chance(50), .all_if_empty = chance(50)},
               {x, list(chance(10) ? Ints() : some_axes(x))});
  }

  // Nodes that a pass would like to fold or fuse, of which some miss a condition for that.
  Value* epilogue(Value* x) {
    for (int64_t steps = below(4); steps > 0; --steps) {
      if (chance(15)) pool_.push_back(x);
      if (chance(50) && rank(x) > 0) {
        const auto function = one_of({BinaryFunction::kAdd, BinaryFunction::kMultiply, BinaryFunction::kSubtract});
        x = add(dfp::Binary{function}, {x, weights({size(x, -1)})});
      } else {
        x = chance(50) ? unary(x) : binary(x);
      }
    }
    return x;
  }

  Value* matmul(Value* x) {
    if (rank(x) == 0) throw Rejected();
    Ints sizes{size(x, -1)};
    if (chance(90)) sizes.push_back(1 + below(5));
    return epilogue(add(dfp::MatMul{}, {x, weights(sizes)}));
  }

  Value* pad_spatial_axes(Value* x) {
    Ints pads = numbers(2 * rank(x), chance(10) ? -1 : 0, 1);
    if (chance(90)) pads[0] = pads[rank(x) - 1] = pads[rank(x)] = pads.back() = 0;
    return add(dfp::Pad{chance(85) ? dfp::PadMode::kConstant : any<dfp::PadMode>()},
               {x, list(pads), chance(30) ? filled({}, one_of({0, 0, 1})) : nullptr});
  }

  Value* convolve(Value* x, const dfp::Window& window, Ints kernel) {
    const int64_t groups = chance(30) ? std::max<int64_t>(size(x, -1), 1) : 1;
    const int64_t channels = groups * (groups > 1 ? one_of({1, 1, 2}) : 1 + below(5));
    kernel.insert(kernel.end(), {size(x, -1) / groups, channels});
    return add(dfp::Conv{window, groups}, {x, weights(kernel), chance(50) ? weights({channels}) : nullptr});
  }

  // Mostly between transposes, as the importer writes it.
  Value* windowed(Value* x) {
    const int64_t spatial = rank(x) - 2;
    if (spatial < 1 || spatial > 3) throw Rejected();
    Ints inner(rank(x));
    std::iota(inner.begin(), inner.end(), 0);
    Ints outer = inner;
    if (chance(75)) {
      std::rotate(inner.begin() + 1, inner.begin() + 2, inner.end());
      std::rotate(outer.begin() + 1, outer.end() - 1, outer.end());
      x = add(dfp::Transpose{inner}, {x});
    }
    while (chance(30)) x = pad_spatial_axes(x);
    dfp::Window window{.strides = numbers(spatial, 1, 2), .dilations = numbers(spatial, 1, chance(20) ? 2 : 1)};
    if (chance(25)) window.padding = any<dfp::Padding>();
    if (window.padding == dfp::Padding::kExplicit && chance(50)) window.pads = numbers(2 * spatial, 0, 1);
    const Ints kernel = chance(15) ? Ints(shape(x).begin() + 1, shape(x).end() - 1) : numbers(spatial, 1, 3);
    x = chance(70) ? convolve(x, window, kernel)
                   : add(dfp::Pool{any<dfp::PoolFunction>(), kernel, window, chance(30), chance(50)}, {x});
    if (std::is_sorted(inner.begin(), inner.end())) return epilogue(x);
    return chance(50) ? add(dfp::Transpose{outer}, {epilogue(x)}) : epilogue(add(dfp::Transpose{outer}, {x}));
  }

  void step() {
    using G = Generator;
    const auto make =
        one_of({&G::transpose, &G::transpose, &G::transpose, &G::unary,  &G::binary,   &G::binary,   &G::view,
                &G::view,      &G::view,      &G::concat,    &G::split,  &G::slice,    &G::gather,   &G::pad,
                &G::expand,    &G::resize,    &G::reduce,    &G::matmul, &G::windowed, &G::windowed, &G::windowed});
    try {
      pool_.push_back((this->*make)(pick()));
    } catch (const Rejected&) {
      return;
    }
  }

  std::mt19937 random_;
  RandomGraph result_{std::make_unique<ir::Graph>()};
  ir::Builder builder_;
  int open_percent_ = 0;
  ElementType element_ = ElementType::kFloat32;
  std::vector<Value*> pool_;                              // The values that later steps build on.
  std::map<const Value*, dfp::TensorPtr> samples_;        // What each value is for `result_.inputs`.
  std::map<int64_t, std::pair<dfp::Dim, int64_t>> open_;  // For a size: its symbol, and the size in the other inputs.
  std::map<Ints, Value*> weights_;
  const dfp::Transpose* last_transpose_ = nullptr;
};

}  // namespace

RandomGraph random_graph(uint32_t seed) { return Generator(seed).generate(); }

}  // namespace mxflow::test
