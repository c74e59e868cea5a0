// A model's samples: those that calibrate it, and those that its error is measured on.
#pragma once

#include <llvm/ADT/STLFunctionalExtras.h>

#include "compiler/precision/loss_meter.h"
#include "dfp-format/graph/graph.h"

namespace mxflow::precision {

double worst(const Loss& loss);

class Samples {
 public:
  // Unless it `calibrates`, all are for measuring. Throws if they cannot serve.
  Samples(const ir::Graph& model, const CalibrationOptions& options, bool calibrates);

  size_t calibration_count() const { return calibration_.size(); }
  size_t test_count() const { return tests_.size(); }

  // Against the model. The first is on those kept for that or, if there are none, on the one that there is. The second
  // is on a few that are not kept, if any.
  Loss measure(const ir::Graph& graph) const;
  double estimate(const ir::Graph& graph) const;

  // Gives `see` those values of the graph in each frame of the calibration, and does all that `passes` times.
  void observe(const ir::Graph& graph, const ir::Values& values, int passes,
               llvm::function_ref<void(int pass, std::span<const Tensor>)> see) const;

 private:
  struct Trial {
    size_t number;  // Among all samples.
    std::vector<TensorView> inputs;
    std::vector<Tensor> exact;

    void run(Stream& stream, std::vector<Tensor>& outputs) const;
  };

  static Loss measure_on(const ir::Graph& graph, std::span<const Trial> trials);

  std::vector<Sample> samples_;
  std::vector<Trial> calibration_;
  std::vector<Trial> tests_;
};

}  // namespace mxflow::precision
