// A model's samples: those that calibrate it, and those that its error is measured on.
#include "compiler/precision/samples.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>

#include "compiler/precision/trial_runs.h"
#include "dfp-format/graph/copier.h"
#include "runtime/engine/plan/ports.h"

namespace mxflow::precision {
namespace {

constexpr size_t kTestEvery = 4;
// Ranking the layers takes a run of these for each.
constexpr size_t kMostEstimateSamples = 4;

bool are_zeros(const std::vector<Tensor>& outputs) {
  return llvm::all_of(outputs, [](const Tensor& output) {
    return llvm::all_of(dfp::to_doubles(output.view()), [](double value) { return value == 0; });
  });
}

// Otherwise the error would come out as 0.
void require_numbers(const ir::Graph& model, const std::vector<Tensor>& outputs, size_t sample) {
  for (size_t port = 0; port < outputs.size(); ++port) {
    const std::vector<double> values = dfp::to_doubles(outputs[port].view());
    if (values.empty() || !llvm::all_of(values, [](double value) { return std::isnan(value); })) continue;
    invalid("sample {}: output {} is NaN throughout, already in float32", sample + 1, quote(model.output_names[port]));
  }
}

}  // namespace

double worst(const Loss& loss) { return loss.errors.empty() ? 0 : std::ranges::max(loss.errors); }

void Samples::Trial::run(Stream& stream, std::vector<Tensor>& outputs) const {
  stream.seed(0);
  with_context([&] { return fmt::format("sample {}", number + 1); }, [&] { stream.run(inputs, outputs); });
}

Samples::Samples(const ir::Graph& model, const CalibrationOptions& options, bool calibrates)
    : samples_(options.samples(runtime::describe_ports(model))) {
  if (samples_.empty()) invalid("there is no sample to calibrate on");
  if (calibrates && options.max_error && samples_.size() == 1) {
    invalid("a bound on the error needs a second sample, to measure it on");
  }
  const std::unique_ptr<Stream> stream = open_trial_stream(model);
  for (size_t number = 0; number < samples_.size(); ++number) {
    const bool is_test = !calibrates || (number > 0 && (number + 1) % std::min(kTestEvery, samples_.size()) == 0);
    std::vector<Trial>& trials = is_test ? tests_ : calibration_;
    Trial& trial = trials.emplace_back(Trial{number});
    for (const Tensor& input : samples_[number]) trial.inputs.push_back(input.view());
  }
  // Those for estimates come first, from all over a folder that may be sorted by class.
  const size_t few = std::min(calibration_.size(), kMostEstimateSamples);
  for (size_t index = 1; index < few; ++index) {
    std::swap(calibration_[index], calibration_[index * calibration_.size() / few]);
  }
  for (const std::span<Trial> trials : {std::span(calibration_).first(few), std::span(tests_)}) {
    for (Trial& trial : trials) {
      trial.run(*stream, trial.exact);
      require_numbers(model, trial.exact, trial.number);
    }
  }
  if (options.max_error && llvm::all_of(tests_, [](const Trial& trial) { return are_zeros(trial.exact); })) {
    invalid("the outputs are 0 for all the samples that the error is measured on, so they cannot show a bound");
  }
}

Loss Samples::measure_on(const ir::Graph& graph, std::span<const Trial> trials) {
  const std::unique_ptr<Stream> stream = open_trial_stream(graph);
  LossMeter meter(graph.output_names.size(), graph.output_names.size());
  std::vector<Tensor> outputs;
  for (const Trial& trial : trials) {
    trial.run(*stream, outputs);
    meter.add(outputs, trial.exact);
  }
  return meter.loss();
}

Loss Samples::measure(const ir::Graph& graph) const {
  return measure_on(graph, tests_.empty() ? calibration_ : tests_);
}

double Samples::estimate(const ir::Graph& graph) const {
  const std::span<const Trial> trials = calibration_.empty() ? tests_ : calibration_;
  return worst(measure_on(graph, trials.first(std::min(trials.size(), kMostEstimateSamples))));
}

void Samples::observe(const ir::Graph& graph, const ir::Values& values, int passes,
                      llvm::function_ref<void(int pass, std::span<const Tensor>)> see) const {
  ir::Graph shown;
  ir::Copier copier(shown);
  static_cast<ir::Description&>(shown) = graph;
  copier.copy(graph.body(), shown.body());
  for (const ir::Value* value : values) shown.body().add_result(copier.copy_of(value));
  shown.declared_outputs.clear();
  shown.output_names.resize(shown.output_names.size() + values.size());
  const std::unique_ptr<Stream> stream = open_trial_stream(shown);
  std::vector<Tensor> outputs;
  for (int pass = 0; pass < passes; ++pass) {
    for (const Trial& trial : calibration_) {
      trial.run(*stream, outputs);
      see(pass, std::span(outputs).last(values.size()));
    }
  }
}

}  // namespace mxflow::precision
