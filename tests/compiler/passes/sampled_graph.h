// Building a graph at random, with what each value is for sample inputs. A node is tried on the samples first, and is
// left out if it fails or its result grows large.
#pragma once

#include <functional>
#include <map>
#include <random>

#include "compiler/ir/builder.h"
#include "tests/compiler/passes/random_graph.h"

namespace mxflow::test {

class SampledGraph {
 protected:
  using Ints = dfp::Ints;
  using Value = ir::Value;
  using Regions = std::vector<std::unique_ptr<ir::Region>>;

  static constexpr int64_t kMostElements = 2000;

  explicit SampledGraph(uint32_t seed);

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

  Ints order(int64_t rank);

  const Tensor& sample(const Value* x) const { return *samples_.at(x); }
  const Ints& shape(const Value* x) const { return sample(x).shape(); }
  int64_t rank(const Value* x) const { return std::ssize(shape(x)); }
  int64_t size(const Value* x, int64_t axis) const { return shape(x)[dfp::normalize_axis(axis, rank(x))]; }
  int64_t axis(const Value* x) { return below(2 * rank(x)) - rank(x); }
  Ints some_axes(const Value* x);

  Value* input(const Ints& sizes);
  Value* constant(Tensor tensor);
  Value* list(const Ints& values) { return constant(ints({std::ssize(values)}, values)); }
  Value* filled(const Ints& sizes, double number);
  // Some are shared, some are equal to others, and some are no constants.
  Value* weights(const Ints& sizes);

  ir::Node* node(const dfp::Op& op, const ir::Values& operands, Regions regions = {});
  Value* add(const dfp::Op& op, const ir::Values& operands) { return node(op, operands)->output(); }
  // Has no sample, so it must never run.
  Value* untried(const dfp::Op& op, const ir::Values& operands) { return builder_.add(op, operands); }
  // Nodes go into the new region while `fill` runs.
  std::unique_ptr<ir::Region> region(const std::function<void(ir::Region&)>& fill);
  Value* argument(ir::Region& region, const dfp::TensorType& type, Tensor sample);

  void output(Value* value);
  RandomGraph finish() { return std::move(result_); }

  ElementType element_ = ElementType::kFloat32;

 private:
  using Samples = std::vector<dfp::TensorPtr>;

  Samples samples_of(const ir::Values& values) const;
  // These interpret the IR directly, so the samples owe nothing to the engine.
  Samples evaluate(const dfp::Op& op, const Samples& operands, const Regions& regions);
  Samples evaluate(const ir::Region& region, const Samples& arguments);
  Samples evaluate_loop(const ir::Region& body, const Samples& operands);

  std::mt19937 random_;
  RandomGraph result_{std::make_unique<ir::Graph>()};
  ir::Builder builder_;
  int open_percent_ = 0;
  std::map<const Value*, dfp::TensorPtr> samples_;        // What each value is for `result_.inputs`.
  std::map<int64_t, std::pair<dfp::Dim, int64_t>> open_;  // For a size: its symbol, and the size in the other inputs.
  std::map<Ints, Value*> weights_;
};

}  // namespace mxflow::test
