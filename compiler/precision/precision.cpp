// Giving a compiled model narrower weights, and reporting what that loses.
#include "compiler/precision/precision.h"

#include "compiler/ir/reopen.h"
#include "compiler/passes/passes.h"
#include "compiler/precision/calibration.h"

namespace mxflow::precision {
namespace {

std::string name_of_layer(const ir::Node& layer) {
  return layer.origins.empty() || layer.origins[0].name.empty() ? layer.describe() : layer.origins[0].name;
}

class Lowering {
 public:
  Lowering(ir::Graph model, const CompileOptions& all, const CalibrationOptions& options)
      : model_(std::move(model)),
        precision_(all.precision),
        has_narrow_arithmetic_(all.narrow_arithmetic),
        options_(options) {
    if (options.samples) {
      const Samples& samples = samples_.emplace(model_, options, precision_ == Precision::kInt8);
      if (precision_ == Precision::kInt8) calibration_.emplace(model_, samples);
    }
    ir::Graph graph = ir::reopen(model_);
    for (const ir::Node* layer : layers_of(graph, precision_)) {
      names_.push_back(name_of_layer(*layer));
      weights_.push_back(narrow_weights(*layer, precision_));
      possible_.push_back(weights_.back().fault.empty());
    }
    if (calibration_) calibration_->measure(graph, possible_, options.method, weights_);
  }

  Lowered finish() const {
    const Choice choice = choose();
    Lowered lowered{build(choice), {.layers = choice.size()}};
    PrecisionReport& report = lowered.report;
    for (size_t layer = 0; layer < choice.size(); ++layer) {
      if (!choice[layer]) {
        report.float_layers.push_back({names_[layer], possible_[layer] ? "it loses too much" : weights_[layer].fault});
        continue;
      }
      report.weight_error = std::max(report.weight_error, weights_[layer].error);
      if (precision_ == Precision::kInt4 && !weights_[layer].blocks) ++report.byte_layers;
      if (calibration_ && calibration_->input_faults().contains(layer)) {
        report.float_inputs.push_back({names_[layer], calibration_->input_faults().at(layer)});
      }
    }
    if (!samples_) return lowered;
    Loss loss = samples_->measure(lowered.graph);
    report.calibration_samples = samples_->calibration_count();
    report.test_samples = samples_->test_count();
    report.output_errors = std::move(loss.errors);
    report.top1 = loss.top1;
    return lowered;
  }

 private:
  Choice choose() const {
    if (!samples_) return possible_;
    const auto build_with = [this](const Choice& choice) { return build(choice); };
    const LayerChooser chooser{possible_, *samples_, build_with, options_.on_progress};
    if (options_.max_error) return chooser.within(*options_.max_error);
    return calibration_ ? chooser.by_worth(calibration_->costs()) : possible_;
  }

  ir::Graph build(const Choice& choice) const {
    ir::Graph graph = ir::reopen(model_);
    if (calibration_) calibration_->make_inputs_bytes(graph, choice);
    const std::vector<ir::Node*> layers = layers_of(graph, precision_);
    for (size_t layer = 0; layer < layers.size(); ++layer) {
      if (choice[layer]) use_weights(graph, *layers[layer], weights_[layer]);
    }
    if (has_narrow_arithmetic_) allow_narrow_arithmetic(graph);
    for (const char* pass : {"propagate_quantization", "use_integer_products", "merge_roundings",
                             "eliminate_duplicates", "eliminate_dead_code", "fuse_epilogues"}) {
      passes::run_pass(passes::find_pass(pass), graph);
    }
    return graph;
  }

  ir::Graph model_;
  Precision precision_;
  bool has_narrow_arithmetic_;
  const CalibrationOptions& options_;
  std::optional<Samples> samples_;
  std::optional<Calibration> calibration_;
  // For each layer.
  std::vector<std::string> names_;
  std::vector<NarrowWeights> weights_;
  Choice possible_;
};

}  // namespace

void check_options(const CompileOptions& options) {
  const CalibrationOptions& calibration = options.calibration;
  if (options.precision == Precision::kFp32) {
    if (calibration.max_error || (calibration.samples && !options.weight_bits.is_automatic)) {
      invalid("{} for the precisions other than fp32",
              calibration.max_error ? "a bound on the error is" : "calibration is for automatic weight bits, and");
    }
    return;
  }
  if (options.target == Target::kMxa) invalid("a precision is for the CPU, which the target mxa leaves out");
  if (!calibration.samples && (options.precision == Precision::kInt8 || calibration.max_error)) {
    invalid("{} needs samples for calibration", calibration.max_error ? "a bound on the error" : "int8");
  }
  if (!(calibration.max_error.value_or(0) >= 0)) invalid("the bound on the error must be 0 or more");
}

Lowered lower(const ir::Graph& model, const CompileOptions& options, const CalibrationOptions& calibration) {
  return Lowering(options.precision != Precision::kFp16 ? with_float32_weights(model) : model, options, calibration)
      .finish();
}

}  // namespace mxflow::precision
