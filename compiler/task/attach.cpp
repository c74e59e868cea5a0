// Joining a task's stages to a network that is compiled already.
#include "compiler/task/attach.h"

#include <fmt/ranges.h>

#include "compiler/passes/passes.h"
#include "compiler/task/stages.h"
#include "dfp-format/core/ops/movement.h"
#include "dfp-format/graph/copier.h"

namespace mxflow::task {
namespace {

ir::Graph optimized(ir::Graph stage) {
  for (const char* pass :
       {"fold_constants", "simplify", "eliminate_duplicates", "eliminate_dead_code", "fuse_epilogues"}) {
    passes::run_pass(passes::find_pass(pass), stage);
  }
  return stage;
}

// The node that puts the input's channels last, as a picture has them anyway. Null if there is none.
const ir::Node* first_transpose(const ir::Graph& network) {
  const ir::Node* node = network.body().arguments()[0]->only_user();
  const auto* transpose = node != nullptr && node->parent() == &network.body() ? node->as<dfp::Transpose>() : nullptr;
  return transpose != nullptr && transpose->permutation == dfp::Ints{0, 2, 3, 1} ? node : nullptr;
}

class Joiner {
 public:
  explicit Joiner(ir::Graph& whole) : whole_(whole), copier_(whole) {}

  // Adds the part's nodes, reading `inputs`, and gives its results. `reason` tells why each stays on the CPU.
  ir::Values add(const ir::Graph& part, const ir::Values& inputs, const std::function<std::string(size_t)>& reason,
                 const ir::Node* skipped = nullptr) {
    const ir::Values arguments = skipped != nullptr ? skipped->outputs() : part.body().arguments();
    for (size_t index = 0; index < inputs.size(); ++index) copier_.substitute(arguments[index], inputs[index]);
    size_t index = 0;
    for (const ir::Node& node : part.body().nodes()) {
      if (&node != skipped) {
        copier_.copy(node, whole_.body());
        reasons.push_back(reason(index));
      }
      ++index;
    }
    ir::Values results;
    for (const ir::Value* result : part.body().results()) results.push_back(copier_.copy_of(result));
    return results;
  }

  std::vector<std::string> reasons;

 private:
  ir::Graph& whole_;
  ir::Copier copier_;
};

// Returns the reasons for the new graph's nodes.
std::vector<std::string> join_stages(const Recipe& recipe, ir::Graph& network,
                                     const std::function<std::string(size_t)>& reason) {
  PictureLayout layout = recipe.input;
  const ir::Node* transpose = layout.channels_last ? nullptr : first_transpose(network);
  layout.channels_last |= transpose != nullptr;
  const ir::Graph front = optimized(front_stage(recipe, layout));
  const ir::Graph back = optimized(back_stage(recipe, network));

  ir::Graph whole;
  static_cast<ir::Description&>(whole) = {.name = network.name,
                                          .symbols = front.symbols,
                                          .input_names = front.input_names,
                                          .output_names = back.output_names,
                                          .metadata = network.metadata,

                                          .tuning = network.tuning};
  whole.metadata.properties["mxflow.task"] = recipe.task.kind == Task::Kind::kDetect ? "detect" : "classify";
  whole.metadata.properties.erase("mxflow.labels");
  if (!recipe.task.labels.empty())
    whole.metadata.properties["mxflow.labels"] = fmt::format("{}", fmt::join(recipe.task.labels, "\n"));

  Joiner joiner(whole);
  const ir::Values prepared = joiner.add(front, {whole.body().add_argument(front.body().arguments()[0]->type())},
                                         [](size_t) { return "it prepares the picture"; });
  ir::Values outputs = joiner.add(network, {prepared[0]}, reason, transpose);
  outputs.push_back(prepared[1]);
  for (ir::Value* result : joiner.add(back, outputs, [](size_t) { return "it makes the answer"; }))
    whole.body().add_result(result);
  network = std::move(whole);
  return std::move(joiner.reasons);
}

}  // namespace

void attach(const Recipe& recipe, ir::Graph& network) {
  join_stages(recipe, network, [](size_t) { return ""; });
}

void attach(const Recipe& recipe, dfp::Host& host) {
  if (host.graph) host.reasons = join_stages(recipe, *host.graph, [&](size_t node) { return host.reasons[node]; });
}

}  // namespace mxflow::task
