// What int8 learns from the samples: even channels, weights whose errors cancel, and the ranges of the layers' inputs.
#pragma once

#include <map>
#include <set>

#include "compiler/precision/layer_choice.h"
#include "compiler/precision/ranges.h"
#include "compiler/precision/weights.h"

namespace mxflow::precision {

// A layer's number is its place in `layers_of`.
class Calibration {
 public:
  // Evens out the model's channels. The graphs below are copies of what it then is.
  Calibration(ir::Graph& model, const Samples& samples);

  // Rounds the possible layers' weights again, and measures every value that any choice of them would make bytes.
  void measure(ir::Graph& graph, const Choice& possible, RangeMethod method, std::span<NarrowWeights> weights);

  // These need that.
  void make_inputs_bytes(ir::Graph& graph, const Choice& choice) const;
  // Each layer's share of the work or of the weights, whichever is greater.
  const std::vector<double>& costs() const { return costs_; }
  // Why the samples gave a layer's input no range.
  const std::map<size_t, std::string>& input_faults() const { return input_faults_; }

 private:
  std::vector<size_t> byte_layers(const std::vector<ir::Node*>& layers, const Choice& choice) const;

  const Samples& samples_;
  std::set<size_t> lone_rows_;
  std::vector<double> costs_;
  std::map<size_t, std::string> input_faults_;
  std::map<size_t, Range> ranges_;  // By a value's place among the observable ones.
};

}  // namespace mxflow::precision
