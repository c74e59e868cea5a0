// Following open sizes through reshapes, and writing the constant target of a reshape that has some.
#include "compiler/passes/views.h"

#include <llvm/ADT/STLExtras.h>

#include <algorithm>

#include "dfp-format/core/ops/shape.h"

namespace mxflow::passes {
namespace {

// Whether `to` has the size of one of the model's inputs that `from` has not, though all of `from` is accounted for.
// The reshape then checks that two inputs fit each other, and a -1 in that place would accept any.
bool ties_inputs_together(const Dims& from, const Dims& to) {
  const auto is_input_size = [](Dim size) { return size.is_symbol() && size.symbol_id() >= 0; };
  return llvm::all_of(from, [&](Dim size) { return size.is_number() || is_input_size(size); }) &&
         llvm::any_of(to,
                      [&](Dim size) { return is_input_size(size) && llvm::count(to, size) > llvm::count(from, size); });
}

}  // namespace

Dims labelled(const TensorType& type) {
  Dims dims = *type.shape;
  for (int64_t axis = 0; axis < type.rank(); ++axis) {
    if (dims[axis].is_unknown()) dims[axis] = Dim::symbol(-1 - axis);
  }
  return dims;
}

std::optional<Dims> labelled_result(const Node& node, const Dims& operand) {
  const dfp::Fact first{{node.input(0)->type().element, operand}};
  auto facts = node.input_facts();
  facts[0] = &first;
  return merge(node.op().infer({facts})[0], node.output()->type()).shape;
}

Dims nonzero_sizes(const Node& view, const Dims& result) {
  if (view.as<dfp::Reshape>() == nullptr || view.input(1)->constant() == nullptr) return {};
  const Ints target = dfp::to_ints(view.input(1)->constant()->view());
  const auto rest = std::find(target.begin(), target.end(), -1);
  if (rest == target.end()) return {};
  Dims others = result;
  others.erase(others.begin() + (rest - target.begin()));
  return others;
}

std::optional<Ints> reshape_target(const Dims& from, const Dims& to, const Dims& nonzero) {
  if (ties_inputs_together(from, to)) return std::nullopt;
  Ints target;
  bool may_be_empty = false;
  for (size_t axis = 0; axis < to.size(); ++axis) {
    const Dim size = to[axis];
    if (size.is_number() && size.number() > 0) {
      target.push_back(size.number());
    } else if (axis < from.size() && same(size, from[axis])) {
      target.push_back(0);
      may_be_empty |= std::find(nonzero.begin(), nonzero.end(), size) == nonzero.end();
    } else {
      target.push_back(-1);
    }
  }
  if (std::count(target.begin(), target.end(), -1) > (may_be_empty ? 0 : 1)) return std::nullopt;
  return target;
}

}  // namespace mxflow::passes
