// Running a mapped model on the CPU with some of the accelerator's losses, and holding it against float32.
#pragma once

#include "compiler/precision/loss_meter.h"
#include "dfp-format/accelerator/dataflow.h"
#include "mxflow/runtime.h"

namespace mxflow::mapper {

struct Losses {
  std::vector<int> bits;  // For each layer of the dataflow. 0 leaves its weights in float32.
  bool rounds_feature_maps = false;
};

class Trials {
 public:
  // The partitions have float weights. All arguments must outlive this object.
  Trials(const dfp::Mapping& mapping, const mxa::Dataflow& flow, size_t model,
         std::span<const std::vector<TensorView>> samples);

  // The model's layers, as indices into the dataflow's.
  const std::vector<size_t>& layers() const { return layers_; }

  // The errors are of each output and then, if `of_layers`, of each of the model's layers. Of more than
  // `most_samples`, it takes that many, evenly spread.
  Loss measure(const Losses& losses, bool of_layers = false, size_t most_samples = SIZE_MAX) const;

 private:
  ir::Graph join(const Losses& losses, bool gives_layers) const;
  std::unique_ptr<Stream> open(const Losses& losses, bool gives_layers) const;

  const dfp::Mapping& mapping_;
  const mxa::Dataflow& flow_;
  const ir::Graph& host_;
  std::span<const std::vector<TensorView>> samples_;
  std::vector<size_t> layers_;
  std::vector<std::vector<Tensor>> exact_;  // Each sample's outputs in float32.
};

}  // namespace mxflow::mapper
