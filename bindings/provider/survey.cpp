// Asking the importer about each node of a graph, in one pass. What a refused node gives becomes a further input.
#include "bindings/provider/survey.h"

#include "compiler/importer/graph_proto.h"
#include "dfp-format/core/ops/attention.h"
#include "dfp-format/core/ops/linear.h"
#include "dfp-format/core/ops/narrow_products.h"
#include "dfp-format/core/ops/packed.h"
#include "dfp-format/core/ops/recurrent.h"
#include "dfp-format/graph/costs.h"

namespace mxflow::provider {
namespace {

// About as long as the few microseconds that entering a partition takes.
constexpr double kLeastHeavyFlops = 2e5;

bool is_product(const ir::Node& node) {
  return node.as<dfp::Conv>() || node.as<dfp::ConvTranspose>() || node.as<dfp::MatMul>() ||
         node.as<dfp::PackedMatMul>() || node.as<dfp::IntegerConv>() || node.as<dfp::IntegerMatMul>() ||
         node.as<dfp::Attention>() || node.as<dfp::Recurrence>();
}

std::vector<size_t> candidates_in(const SourceGraph& graph) {
  std::vector<size_t> candidates;
  for (size_t node = 0; node < graph.nodes().size(); ++node) {
    if (graph.nodes()[node].objection.empty()) candidates.push_back(node);
  }
  return candidates;
}

// Of ONNX Runtime's shape, only the rank is taken on trust.
std::optional<dfp::Dims> sure_shape(const SourceValue& value) {
  return value.is_checked || !value.declared ? value.declared : dfp::Dims(value.declared->size());
}

// ONNX Runtime may compute the value in the end, so a size on which the two differ stays open.
std::optional<dfp::Dims> agreed_shape(const SourceValue& value, const dfp::TensorType& type) {
  if (!type.has_rank()) return sure_shape(value);
  if (value.declared && value.declared->size() != type.shape->size()) return std::nullopt;
  dfp::Dims dims = *type.shape;
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    if (!dims[axis].is_number() || (value.declared && conflict(dims[axis], (*value.declared)[axis]))) dims[axis] = {};
  }
  return dims;
}

class Surveyor {
 public:
  explicit Surveyor(const SourceGraph& source)
      : source_(source),
        excerpt_(source.excerpt(candidates_in(source), Frozen::kConstants)),
        model_(excerpt_.model, importer::ExternalData(excerpt_.weights)),
        reader_(model_, graph_) {
    survey_.shapes.resize(source.values().size());
  }

  Survey run() && {
    for (const onnx::TensorProto& tensor : excerpt_.model.graph().initializer()) add_constant(tensor);
    for (size_t value = 0; value < source_.values().size(); ++value) {
      if (!source_.values()[value].producer && !source_.values()[value].is_constant) add_input(value);
    }
    auto proto = excerpt_.model.graph().node().begin();
    for (const SourceNode& node : source_.nodes()) {
      survey_.objections.push_back(node.objection);
      survey_.is_heavy.push_back(false);
      if (node.objection.empty() && import(node, *proto++)) continue;
      for (const size_t output : node.outputs) add_input(output);
    }
    return std::move(survey_);
  }

 private:
  void add_constant(const onnx::TensorProto& tensor) {
    // Converting the message replaces it.
    const std::string name = tensor.name();  // NOLINT(performance-unnecessary-copy-initialization)
    try {
      reader_.define(name, model_.constant(tensor, graph_));
    } catch (const Error& error) {
      missing_[name] = fmt::format("initializer {}: {}", quote(name), error.what());
    }
  }

  void add_input(size_t index) {
    const SourceValue& value = source_.values()[index];
    std::optional<dfp::Dims> dims = survey_.shapes[index] = sure_shape(value);
    if (!value.port_type() || (dims && std::ssize(*dims) > dfp::kMaxRank)) {
      missing_[value.name] = value.why_no_port();
      return;
    }
    for (size_t axis = 0; dims && axis < dims->size(); ++axis) {
      if (!(*dims)[axis].is_number()) (*dims)[axis] = graph_.add_symbol("");
    }
    reader_.define(value.name, {graph_.body().add_argument({*value.port_type(), std::move(dims)})});
  }

  // Returns whether its outputs are defined.
  bool import(const SourceNode& node, const onnx::NodeProto& proto) {
    for (const std::string& input : proto.input()) {
      if (!missing_.contains(input)) continue;
      survey_.objections.back() = missing_.at(input);
      return false;
    }
    const auto& made = graph_.body().nodes();
    const ir::Node* last = made.empty() ? nullptr : &made.back();
    try {
      reader_.read_nodes({.nodes = {&proto}});
    } catch (const Error& error) {
      survey_.objections.back() = error.what();
      return false;
    }
    for (const ir::Node* part = made.empty() ? nullptr : &made.back(); part != nullptr && part != last;
         part = part->previous()) {
      weigh(*part);
    }
    for (const size_t output : node.outputs) note_result(output);
    return true;
  }

  void weigh(const ir::Node& part) {
    if (part.op().signature().is_random) survey_.objections.back() = "its random numbers would differ";
    if (!is_product(part)) return;
    if (part.output()->type().element == ElementType::kFloat64) {
      survey_.objections.back() = "mxflow's products in float64 are slow";
    }
    if (ir::flops_of(part).value_or(kLeastHeavyFlops) >= kLeastHeavyFlops) survey_.is_heavy.back() = true;
  }

  void note_result(size_t index) {
    const SourceValue& value = source_.values()[index];
    if (!value.port_type()) return;
    const importer::Item item = reader_.find(value.name);
    if (item.tensor != nullptr && item.is_present == nullptr && item.tensor->type().element == value.port_type()) {
      survey_.shapes[index] = agreed_shape(value, item.tensor->type());
    } else {
      survey_.shapes[index] = sure_shape(value);
      survey_.objections.back() = fmt::format("mxflow gives {} another type", quote(value.name));
    }
  }

  const SourceGraph& source_;
  Excerpt excerpt_;
  importer::ModelReader model_;
  ir::Graph graph_;
  importer::GraphReader reader_;
  std::unordered_map<std::string, std::string> missing_;  // Why the reader has no value of that name.
  Survey survey_;
};

}  // namespace

Survey survey_of(const SourceGraph& graph) { return Surveyor(graph).run(); }

}  // namespace mxflow::provider
