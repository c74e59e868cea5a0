// The table of passes, and their usual order.
#include "compiler/passes/passes.h"

#include <array>

#include "compiler/ir/verifier.h"

namespace mxflow::passes {
namespace {

constexpr std::array kPasses{
    Pass{"eliminate_dead_code", eliminate_dead_code},
};

constexpr auto kPipeline = std::to_array<std::string_view>({
    "eliminate_dead_code",
});

}  // namespace

std::span<const Pass> all_passes() { return kPasses; }

const Pass& find_pass(std::string_view name) {
  std::string names;
  for (const Pass& pass : kPasses) {
    if (pass.name == name) return pass;
    names += fmt::format("{}{}", names.empty() ? "" : ", ", pass.name);
  }
  invalid("there is no pass named {}; the passes are {}", quote(name), names);
}

std::span<const std::string_view> default_pipeline() { return kPipeline; }

void run_pass(const Pass& pass, ir::Graph& graph) {
  pass.run(graph);
  graph.drop_unused_constants();
  ir::verify(graph);
}

}  // namespace mxflow::passes
