// The table of passes, and their usual order.
#include "compiler/passes/passes.h"

#include <fmt/ranges.h>

#include <array>

#include "dfp-format/graph/verifier.h"

namespace mxflow::passes {
namespace {

constexpr std::array kPasses{
    Pass{"eliminate_dead_code", eliminate_dead_code},
    Pass{"eliminate_duplicates", eliminate_duplicates},
    Pass{"fold_batch_norm", fold_batch_norm},
    Pass{"fold_constants", fold_constants},
    Pass{"fold_padding", fold_padding},
    Pass{"fuse_epilogues", ir::fuse_epilogues},
    Pass{"merge_roundings", merge_roundings},
    Pass{"merge_transposes", merge_transposes},
    Pass{"narrow_caches", narrow_caches},
    Pass{"pack_weights", pack_weights},
    Pass{"propagate_layout", propagate_layout},
    Pass{"propagate_quantization", propagate_quantization},
    Pass{"recognize_attention", recognize_attention},
    Pass{"recognize_functions", recognize_functions},
    Pass{"recognize_rotary", recognize_rotary},
    Pass{"share_sizes", share_sizes},
    Pass{"simplify", simplify},
    Pass{"tie_embeddings", tie_embeddings},
    Pass{"use_integer_products", use_integer_products},
};

constexpr auto kPipeline = std::to_array<std::string_view>({
    // Dead and repeated nodes would hide the values that have one user.
    "eliminate_dead_code",
    "fold_constants",
    "eliminate_duplicates",
    "simplify",
    "recognize_functions",
    // A node that only measures a tensor would keep it alive.
    "share_sizes",
    "recognize_rotary",
    "recognize_attention",
    "narrow_caches",
    // This brings pads and scales next to their convolutions, and leaves constants to be transposed.
    "propagate_layout",
    "propagate_quantization",
    "fold_constants",
    "simplify",
    "fold_padding",
    "fold_batch_norm",
    "use_integer_products",
    "merge_roundings",
    "merge_transposes",
    "pack_weights",
    "tie_embeddings",
    "eliminate_duplicates",
    "eliminate_dead_code",
    // Last, since no pattern looks into a group from outside.
    "fuse_epilogues",
});

}  // namespace

std::span<const Pass> all_passes() { return kPasses; }

const Pass& find_pass(std::string_view name) {
  std::vector<std::string_view> names;
  for (const Pass& pass : kPasses) {
    if (pass.name == name) return pass;
    names.push_back(pass.name);
  }
  invalid("there is no pass named {}; the passes are {}", quote(name), fmt::join(names, ", "));
}

std::span<const std::string_view> default_pipeline() { return kPipeline; }

void run_pass(const Pass& pass, ir::Graph& graph) { ir::run_pass(pass.run, graph); }

}  // namespace mxflow::passes
