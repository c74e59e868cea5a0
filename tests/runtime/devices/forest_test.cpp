// The tuned kernel of decision trees against the reference, on seeded forests.
#include "dfp-format/core/ops/estimators.h"
#include "tests/runtime/devices/cpu_kernels.h"

namespace mxflow::runtime::cpu {
namespace {

class Forests : public KernelTest {
 protected:
  std::unique_ptr<Device> device() const override { return make_device(Isa::kPortable, true, kSmallCache); }

  // Few values, so that rows often meet a threshold exactly.
  double number() {
    if (between(0, 7) == 0) return one_of<double>({kNan, kInf, -kInf, -0.0, 1e-40, -1e-40});
    return static_cast<double>(between(-spread_, spread_)) / 2;
  }

  int64_t add_leaf(int64_t only_target) {
    for (int64_t count = only_target >= 0 ? between(0, 1) : between(0, 3); count > 0; --count) {
      targets_.push_back(only_target >= 0 ? only_target : between(0, target_count_ - 1));
      weights_.push_back(static_cast<double>(between(-4, 4)));
    }
    leaves_.push_back(std::ssize(targets_));
    return ~(std::ssize(leaves_) - 2);
  }

  int64_t add_tree(int64_t depth, int64_t only_target) {
    if (depth == 0 || between(0, 5) == 0) return add_leaf(only_target);
    const int64_t yes = add_tree(depth - 1, only_target);
    const int64_t no = between(0, 9) == 0 ? yes : add_tree(depth - 1, only_target);
    const auto members = one_of<int64_t>({0, 0, 0, 1, 40});
    branches_.insert(branches_.end(),
                     {between(0, kFeatures - 1), yes, no, between(0, 1), std::ssize(values_), members});
    for (int64_t count = std::max<int64_t>(members, 1); count > 0; --count) values_.push_back(number());
    return std::ssize(branches_) / dfp::Forest::kBranchWidth - 1;
  }

  ir::Graph graph(ElementType type) const {
    ir::Graph made;
    const auto indices = [&](const Ints& list, const Ints& shape) {
      return made.add_constant(dfp::share(dfp::tensor_from_ints(ElementType::kInt32, shape, list)));
    };
    const auto numbers = [&](const std::vector<double>& list) {
      return made.add_constant(dfp::share(dfp::tensor_from_doubles(type, {std::ssize(list)}, list)));
    };
    constexpr int64_t kWidth = dfp::Forest::kBranchWidth;
    const ir::Values operands{made.body().add_argument({type, dfp::Dims{made.add_symbol(""), made.add_symbol("")}}),
                              indices(roots_, {std::ssize(roots_)}),
                              indices(branches_, {std::ssize(branches_) / kWidth, kWidth}),
                              numbers(values_),
                              indices(leaves_, {std::ssize(leaves_)}),
                              indices(targets_, {std::ssize(targets_)}),
                              numbers(weights_)};
    made.body().add_result(
        made.body().insert(std::make_unique<ir::Node>(dfp::Forest{target_count_}, operands))->output());
    made.input_names = {"x"};
    made.output_names = {"y"};
    return made;
  }

  Tensors rows(ElementType type, int64_t count, int64_t features = kFeatures) {
    std::vector<double> all(count * features);
    for (double& element : all) element = number();
    Tensors inputs;
    inputs.push_back(dfp::tensor_from_doubles(type, {count, features}, all));
    return inputs;
  }

  void plant(int64_t trees, bool has_plain_leaves) {
    roots_ = branches_ = targets_ = {};
    values_ = weights_ = {};
    leaves_ = {0};
    for (; trees > 0; --trees)
      roots_.push_back(add_tree(between(0, 7), has_plain_leaves ? between(0, target_count_ - 1) : -1));
  }

  static constexpr int64_t kFeatures = 5;
  static constexpr int64_t kSmallCache = 32 << 10;  // So that the rows take several blocks.
  int64_t spread_ = 3;
  int64_t target_count_ = 1;
  Ints roots_, branches_, leaves_, targets_;
  std::vector<double> values_, weights_;
};

TEST_F(Forests, GiveTheReferencesSums) {
  for (int round = 0; round < 120; ++round) {
    SCOPED_TRACE(round);
    spread_ = one_of({3, 80});
    target_count_ = between(1, 4);
    plant(between(1, 19), between(0, 1) == 0);
    const ElementType type = one_of({ElementType::kFloat32, ElementType::kFloat64});
    const Tensors inputs = rows(type, one_of<int64_t>({1, 2, 7, 24, 25, 301}));
    EXPECT_TRUE(test::near(run(graph(type), inputs, kernels_), test::run(graph(type), inputs), 0));
    EXPECT_TRUE(kernels_[0].starts_with("forest, by ")) << kernels_[0];
  }
}

TEST_F(Forests, RefuseWhatWouldReadOutsideThem) {
  plant(9, true);
  const auto fails = [&](const std::string& message, int64_t features = kFeatures) {
    return test::fails_with(
        message, [&] { run(graph(ElementType::kFloat32), rows(ElementType::kFloat32, 2, features), kernels_); });
  };
  EXPECT_TRUE(fails("but a row has 1", 1));
  roots_[0] = 1 << 20;
  EXPECT_TRUE(fails("does not exist"));
  branches_[1] = 0;
  EXPECT_TRUE(fails("leads to a later one"));
  targets_[0] = 1;
  EXPECT_TRUE(fails("names target 1 of 1"));
}

}  // namespace
}  // namespace mxflow::runtime::cpu
