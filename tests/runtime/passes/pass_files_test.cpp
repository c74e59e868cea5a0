// The passes that run at load, each on the graphs in the file of its name.
#include "tests/support/pass_files.h"
#include "runtime/devices/passes/passes.h"

namespace mxflow::runtime {
namespace {

TEST(LoadPasses, WidenWeights) { test::check_pass_file(PASS_FILES "/widen_weights.mxir", widen_weights); }

TEST(LoadPasses, UseFloatProducts) {
  const auto prefers_floats = [](const ir::Node& product) { return product.origins.empty(); };
  test::check_pass_file(PASS_FILES "/use_float_products.mxir",
                        [&](ir::Graph& graph) { use_float_products(graph, prefers_floats); });
}

TEST(LoadPasses, KeepFloats) { test::check_pass_file(PASS_FILES "/keep_floats.mxir", keep_floats); }

}  // namespace
}  // namespace mxflow::runtime
