// Giving a compiled model fp16 or int8 weights: calibrating, measuring the error, and keeping layers in float32.
#include "compiler/precision/precision.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>
#include <map>
#include <numeric>

#include "compiler/ir/reopen.h"
#include "compiler/passes/passes.h"
#include "compiler/precision/activations.h"
#include "compiler/precision/loss_meter.h"
#include "compiler/precision/trial_runs.h"
#include "compiler/precision/weights.h"
#include "runtime/engine/plan/ports.h"

namespace mxflow::precision {
namespace {

constexpr size_t kTestEvery = 4;
// Ranking the layers takes a run of these for each.
constexpr size_t kMostRankingSamples = 4;

// For each layer, whether it gets the narrow weights.
using Choice = std::vector<bool>;

struct Trial {
  size_t number;  // Among all samples.
  std::vector<TensorView> inputs;
  std::vector<Tensor> exact;
};

void run(Stream& stream, const Trial& trial, std::vector<Tensor>& outputs) {
  stream.seed(0);
  with_context([&] { return fmt::format("sample {}", trial.number + 1); }, [&] { stream.run(trial.inputs, outputs); });
}

bool gives_only_zeros(const Trial& trial) {
  return llvm::all_of(trial.exact, [](const Tensor& output) {
    return llvm::all_of(dfp::to_doubles(output.view()), [](double value) { return value == 0; });
  });
}

double worst(const Loss& loss) { return loss.errors.empty() ? 0 : std::ranges::max(loss.errors); }

std::string name_of_layer(const ir::Node& layer) {
  return layer.origins.empty() || layer.origins[0].name.empty() ? layer.describe() : layer.origins[0].name;
}

class Lowering {
 public:
  Lowering(const ir::Graph& model, Precision precision, const CalibrationOptions& options)
      : model_(model), precision_(precision), options_(options) {
    ir::Graph graph = ir::reopen(model);
    const std::vector<ir::Node*> layers = layers_of(graph, precision);
    for (const ir::Node* layer : layers) {
      names_.push_back(name_of_layer(*layer));
      weights_.push_back(narrow_weights(*layer, precision));
      possible_.push_back(weights_.back().fault.empty());
    }
    if (options.samples) read_samples();
    if (precision == Precision::kInt8) calibrate(graph, layers);
  }

  Lowered finish() {
    const Choice choice = options_.max_error ? choose_within(*options_.max_error) : possible_;
    Lowered lowered{
        build(choice),
        {.layers = choice.size(), .calibration_samples = calibration_.size(), .test_samples = tests_.size()}};
    for (size_t layer = 0; layer < choice.size(); ++layer) {
      if (!choice[layer]) {
        lowered.report.float_layers.push_back(
            {names_[layer], possible_[layer] ? "it loses too much" : weights_[layer].fault});
      } else if (input_faults_.contains(layer)) {
        lowered.report.float_inputs.push_back({names_[layer], input_faults_.at(layer)});
      }
    }
    if (samples_.empty()) return lowered;
    Loss loss = measure(lowered.graph, tests_.empty() ? calibration_ : tests_);
    lowered.report.output_errors = std::move(loss.errors);
    lowered.report.top1 = loss.top1;
    return lowered;
  }

 private:
  void read_samples() {
    samples_ = options_.samples(runtime::describe_ports(model_));
    if (samples_.empty()) invalid("there is no sample to calibrate on");
    const bool calibrates = precision_ == Precision::kInt8;
    if (calibrates && options_.max_error && samples_.size() == 1) {
      invalid("a bound on the error needs a second sample, to measure it on");
    }
    const std::unique_ptr<Stream> stream = open_trial_stream(model_);
    for (size_t number = 0; number < samples_.size(); ++number) {
      const bool is_test = !calibrates || (number > 0 && (number + 1) % std::min(kTestEvery, samples_.size()) == 0);
      std::vector<Trial>& trials = is_test ? tests_ : calibration_;
      Trial& trial = trials.emplace_back(Trial{number});
      for (const Tensor& input : samples_[number]) trial.inputs.push_back(input.view());
      if (!is_test && trials.size() > kMostRankingSamples) continue;
      run(*stream, trial, trial.exact);
      require_numbers(trial);
    }
    if (options_.max_error && llvm::all_of(tests_, gives_only_zeros)) {
      invalid("the outputs are 0 for all the samples that the error is measured on, so they cannot show a bound");
    }
  }

  // Otherwise the error would come out as 0.
  void require_numbers(const Trial& trial) const {
    for (size_t port = 0; port < trial.exact.size(); ++port) {
      const std::vector<double> values = dfp::to_doubles(trial.exact[port].view());
      if (values.empty() || !llvm::all_of(values, [](double value) { return std::isnan(value); })) continue;
      invalid("sample {}: output {} is NaN throughout, already in float32", trial.number + 1,
              quote(model_.output_names[port]));
    }
  }

  std::vector<ir::Node*> byte_layers(const std::vector<ir::Node*>& layers, const Choice& choice) const {
    std::vector<ir::Node*> chosen;
    for (size_t layer = 0; layer < layers.size(); ++layer) {
      if (choice[layer] && can_take_bytes(*layers[layer]) && !input_faults_.contains(layer))
        chosen.push_back(layers[layer]);
    }
    return chosen;
  }

  static llvm::DenseMap<const ir::Value*, size_t> numbers_of_values(const ir::Graph& graph) {
    llvm::DenseMap<const ir::Value*, size_t> numbers;
    for (const ir::Value* value : observable_values(graph)) numbers.try_emplace(value, numbers.size());
    return numbers;
  }

  // Measures every value that any choice of layers would make bytes.
  void calibrate(ir::Graph& graph, const std::vector<ir::Node*>& layers) {
    const BytePlan plan(graph, byte_layers(layers, possible_));
    const ir::Values measured = plan.values();
    for (ir::Value* value : measured) graph.body().add_result(value);
    graph.declared_outputs.clear();
    graph.output_names.resize(graph.output_names.size() + measured.size());
    const std::unique_ptr<Stream> stream = open_trial_stream(graph);
    std::vector<RangeFinder> finders(measured.size());
    std::vector<Tensor> outputs;
    const auto observe = [&](void (RangeFinder::*see)(std::span<const float>)) {
      for (const Trial& trial : calibration_) {
        run(*stream, trial, outputs);
        for (size_t index = 0; index < finders.size(); ++index) {
          (finders[index].*see)(outputs[model_.output_names.size() + index].elements<float>());
        }
      }
    };
    observe(&RangeFinder::widen);
    if (options_.method != RangeMethod::kMinMax) observe(&RangeFinder::count);

    const auto numbers = numbers_of_values(graph);
    llvm::DenseMap<const ir::Value*, std::string> faults;
    for (size_t index = 0; index < finders.size(); ++index) {
      faults[measured[index]] = finders[index].fault();
      if (faults[measured[index]].empty()) {
        ranges_[numbers.lookup(measured[index])] = finders[index].range(options_.method);
      }
    }
    for (size_t layer = 0; layer < layers.size(); ++layer) {
      const std::string fault =
          can_take_bytes(*layers[layer]) ? faults.lookup(plan.owner_of(layers[layer]->input(0))) : "";
      if (!fault.empty()) input_faults_[layer] = fault;
    }
  }

  ir::Graph build(const Choice& choice) const {
    ir::Graph graph = ir::reopen(model_);
    const std::vector<ir::Node*> layers = layers_of(graph, precision_);
    if (precision_ == Precision::kInt8) {
      const auto numbers = numbers_of_values(graph);
      BytePlan(graph, byte_layers(layers, choice)).apply([&](const ir::Value* value) {
        const auto found = ranges_.find(numbers.lookup(value));
        return found != ranges_.end() ? std::optional(found->second) : std::nullopt;
      });
    }
    for (size_t layer = 0; layer < layers.size(); ++layer) {
      if (choice[layer]) use_weights(graph, *layers[layer], weights_[layer]);
    }
    for (const char* pass : {"propagate_quantization", "use_integer_products", "merge_roundings",
                             "eliminate_duplicates", "eliminate_dead_code", "fuse_epilogues"}) {
      passes::run_pass(passes::find_pass(pass), graph);
    }
    return graph;
  }

  Loss measure(const ir::Graph& graph, std::span<const Trial> trials) const {
    const std::unique_ptr<Stream> stream = open_trial_stream(graph);
    LossMeter meter(model_.output_names.size(), model_.output_names.size());
    std::vector<Tensor> outputs;
    for (const Trial& trial : trials) {
      run(*stream, trial, outputs);
      meter.add(outputs, trial.exact);
    }
    return meter.loss();
  }

  // The layers by what each loses alone, the worst first.
  std::vector<size_t> rank_layers() const {
    const std::span<const Trial> trials = calibration_.empty() ? tests_ : calibration_;
    std::vector<double> losses(possible_.size());
    for (size_t layer = 0; layer < losses.size(); ++layer) {
      if (options_.on_progress) options_.on_progress(layer, losses.size());
      Choice alone(losses.size());
      alone[layer] = possible_[layer];
      losses[layer] = worst(measure(build(alone), trials.first(std::min(trials.size(), kMostRankingSamples))));
    }
    std::vector<size_t> order(losses.size());
    std::iota(order.begin(), order.end(), 0);
    llvm::stable_sort(order, [&](size_t a, size_t b) { return losses[a] > losses[b]; });
    return order;
  }

  // Bisects the number of layers that stay float32. The error need not fall steadily with it, but the number that comes
  // out has been measured, unless it is all of them.
  Choice choose_within(double bound) const {
    const auto holds = [&](const Choice& choice) { return worst(measure(build(choice), tests_)) <= bound; };
    if (holds(possible_)) return possible_;
    const std::vector<size_t> order = rank_layers();
    const auto without_worst = [&](size_t count) {
      Choice choice = possible_;
      for (size_t rank = 0; rank < count; ++rank) choice[order[rank]] = false;
      return choice;
    };
    size_t too_few = 0;
    size_t enough = order.size();
    while (too_few + 1 < enough) {
      const size_t middle = std::midpoint(too_few, enough);
      (holds(without_worst(middle)) ? enough : too_few) = middle;
    }
    return without_worst(enough);
  }

  const ir::Graph& model_;
  Precision precision_;
  const CalibrationOptions& options_;
  // For each layer.
  std::vector<std::string> names_;
  std::vector<NarrowWeights> weights_;
  Choice possible_;
  std::map<size_t, std::string> input_faults_;

  std::vector<Sample> samples_;
  std::vector<Trial> calibration_;
  std::vector<Trial> tests_;
  std::map<size_t, Range> ranges_;  // By a value's place among the observable ones.
};

}  // namespace

void check_options(const CompileOptions& options) {
  const CalibrationOptions& calibration = options.calibration;
  if (options.precision == Precision::kFp32) {
    if (calibration.max_error || (calibration.samples && !options.weight_bits.is_automatic)) {
      invalid("{} for the precisions fp16 and int8",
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

Lowered lower(const ir::Graph& model, Precision precision, const CalibrationOptions& calibration) {
  const ir::Graph source = precision == Precision::kInt8 ? with_float32_weights(model) : model;
  return Lowering(source, precision, calibration).finish();
}

}  // namespace mxflow::precision
