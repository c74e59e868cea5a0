// Leaves out the bytes between nodes that compute in floats.
#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "dfp-format/core/ops/movement.h"
#include "dfp-format/core/ops/narrow_products.h"
#include "dfp-format/graph/fusion.h"
#include "dfp-format/graph/quantized.h"
#include "runtime/devices/passes/passes.h"

namespace mxflow::runtime {
namespace {

class FloatKeeper {
 public:
  explicit FloatKeeper(ir::Graph& graph) {
    ir::walk(graph.body(), [&](const ir::Node& node) {
      const ir::Node* group = ir::group_of(node);
      if (group != nullptr && dfp::is_integer_product(ir::head_of(*group).op())) in_integer_layers_.insert(&node);
    });
    ir::dissolve_groups(graph);
    ir::walk(graph.body(), [&](ir::Node& node) { note(node); });
    forget_needed_bytes();
  }

  void rewrite(ir::Graph& graph) {
    std::vector<ir::Node*> replaced;
    ir::walk(graph.body(), [&](ir::Node& node) {
      if (node.as<dfp::Dequantize>() && bytes_.contains(node.input(0))) {
        node.output()->replace_uses_with(bytes_.at(node.input(0)).floats);
      } else if (node.output_count() > 0 && bytes_.contains(node.output())) {
        make_floats(node);
      } else {
        return;
      }
      replaced.push_back(&node);
    });
    std::for_each(replaced.rbegin(), replaced.rend(), [](ir::Node* node) { node->parent()->erase(node); });
  }

 private:
  // What a `quantize` made, or was picked from that.
  struct Bytes {
    ir::Levels levels;
    bool is_optional = false;
    std::vector<const ir::Value*> relatives;  // Those that they were picked from or for.
    ir::Value* floats = nullptr;              // What takes their place.
  };

  // The operands that a node only picks elements from.
  static ir::Values sources_of(const ir::Node& node) {
    return node.as<dfp::Concat>()       ? node.inputs()
           : ir::selects_elements(node) ? ir::Values{node.input(0)}
                                        : ir::Values();
  }

  void note(const ir::Node& node) {
    if (const auto* quantize = node.as<dfp::Quantize>()) {
      const std::optional<ir::Levels> levels = ir::levels_of(node);
      if (levels) bytes_.emplace(node.output(), Bytes{*levels, quantize->is_optional});
      return;
    }
    const ir::Values sources = sources_of(node);
    const auto is_alike = [&](const ir::Value* source) {
      const auto found = bytes_.find(source);
      return found != bytes_.end() && found->second.is_optional && found->second.levels == bytes_.at(sources[0]).levels;
    };
    if (sources.empty() || !std::all_of(sources.begin(), sources.end(), is_alike)) return;
    for (const ir::Value* result : node.outputs()) {
      bytes_.emplace(result, Bytes{bytes_.at(sources[0]).levels, true, {sources.begin(), sources.end()}});
      for (const ir::Value* source : sources) bytes_.at(source).relatives.push_back(result);
    }
  }

  // An integer layer is faster with bytes on both sides.
  bool can_do_without(const ir::Node& node, const Bytes& bytes) const {
    return bytes.is_optional || !in_integer_layers_.contains(&node);
  }

  bool is_needed(const ir::Value& value, const Bytes& bytes) const {
    const auto needs_bytes = [&](const ir::Use& use) {
      const ir::Node* user = use.user();
      if (user == nullptr || user->parent() != value.producer()->parent()) return true;
      if (user->as<dfp::Dequantize>()) return ir::levels_of(*user) != bytes.levels || !can_do_without(*user, bytes);
      return user->output_count() == 0 || !bytes_.contains(user->output());
    };
    return !can_do_without(*value.producer(), bytes) ||
           std::any_of(value.uses().begin(), value.uses().end(), needs_bytes);
  }

  // With all their relatives.
  void forget_needed_bytes() {
    std::vector<const ir::Value*> pending;
    for (const auto& [value, bytes] : bytes_) {
      if (is_needed(*value, bytes)) pending.push_back(value);
    }
    while (!pending.empty()) {
      const auto entry = bytes_.extract(pending.back());
      pending.pop_back();
      if (entry) pending.insert(pending.end(), entry.mapped().relatives.begin(), entry.mapped().relatives.end());
    }
  }

  void make_floats(ir::Node& node) {
    ir::Values inputs = node.inputs();
    dfp::Op op = node.op();
    if (node.as<dfp::Quantize>()) {
      Bytes& made = bytes_.at(node.output());
      made.floats = inputs[0];
      if (made.is_optional) return;
      op = dfp::snap_like(made.levels.type, made.levels.scale, made.levels.zero_point);
      inputs.resize(1);
    } else {
      const size_t sources = sources_of(node).size();
      for (size_t index = 0; index < sources; ++index) inputs[index] = bytes_.at(inputs[index]).floats;
    }
    const ir::Node* added = ir::add_before(node, op, inputs);
    for (size_t index = 0; index < node.output_count(); ++index) {
      added->output(index)->fact.type.shape = node.output(index)->type().shape;
      bytes_.at(node.output(index)).floats = added->output(index);
    }
  }

  std::unordered_set<const ir::Node*> in_integer_layers_;
  std::unordered_map<const ir::Value*, Bytes> bytes_;  // After the constructor, only those that can go.
};

}  // namespace

void keep_floats(ir::Graph& graph) { FloatKeeper(graph).rewrite(graph); }

}  // namespace mxflow::runtime
