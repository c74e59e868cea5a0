// Running a mapped model on the CPU with some of the accelerator's losses.
#include "compiler/mapper/trial.h"

#include "compiler/precision/trial_runs.h"
#include "dfp-format/accelerator/arithmetic.h"
#include "dfp-format/core/ops/accelerator.h"
#include "dfp-format/graph/copier.h"

namespace mxflow::mapper {
namespace {

// Puts a partition's nodes in the place of its `offload`. Results beyond that node's become further ones of the whole.
void splice(const ir::Graph& partition, ir::Node& offload, ir::Graph& whole) {
  ir::Copier copier(whole);
  const ir::Values arguments = partition.body().arguments();
  for (size_t port = 0; port < arguments.size(); ++port) copier.substitute(arguments[port], offload.input(port));
  for (const ir::Node& node : partition.body().nodes()) copier.copy(node, whole.body(), &offload);
  const ir::Values results = partition.body().results();
  for (size_t port = 0; port < results.size(); ++port) {
    ir::Value* result = copier.copy_of(results[port]);
    port < offload.output_count() ? offload.output(port)->replace_uses_with(result) : whole.body().add_result(result);
  }
  whole.body().erase(&offload);
}

}  // namespace

Trials::Trials(const dfp::Mapping& mapping, const mxa::Dataflow& flow, size_t model,
               std::span<const std::vector<TensorView>> samples)
    : mapping_(mapping), flow_(flow), host_(*mapping.hosts[model].graph), samples_(samples) {
  for (size_t index = 0; index < flow.layers.size(); ++index) {
    if (mapping.partitions[flow.layers[index].partition].model == model) layers_.push_back(index);
  }
  const std::unique_ptr<Stream> stream = open({std::vector<int>(flow.layers.size())}, false);
  for (const std::vector<TensorView>& sample : samples) {
    stream->seed(0);
    with_context([&] { return fmt::format("sample {}", exact_.size()); },
                 [&] { stream->run(sample, exact_.emplace_back()); });
  }
}

ir::Graph Trials::join(const Losses& losses, bool gives_layers) const {
  ir::Graph whole = host_;
  ir::walk(whole.body(), [&](ir::Node& node) {
    const auto* offload = node.as<dfp::Offload>();
    if (offload == nullptr) return;
    ir::Graph partition = mapping_.partitions[offload->partition].graph;
    std::vector<int> bits;
    for (const size_t index : layers_) {
      if (flow_.layers[index].partition == offload->partition) bits.push_back(losses.bits[index]);
    }
    const std::vector<ir::Node*> layers = mxa::layers_of(partition);
    for (size_t index = 0; index < layers.size(); ++index) {
      if (bits[index] > 0) mxa::quantize_weights(partition, *layers[index], bits[index]);
      if (gives_layers) partition.body().add_result(layers[index]->output());
    }
    mxa::expand_weights(partition, bits);
    if (losses.rounds_feature_maps) mxa::round_feature_maps(partition);
    splice(partition, node, whole);
  });
  whole.output_names.resize(whole.body().results().size());
  whole.declared_outputs.clear();
  return whole;
}

std::unique_ptr<Stream> Trials::open(const Losses& losses, bool gives_layers) const {
  return open_trial_stream(join(losses, gives_layers));
}

Loss Trials::measure(const Losses& losses, bool of_layers, size_t most_samples) const {
  const std::unique_ptr<Stream> lossy = open(losses, of_layers);
  // All samples' layers would take too much memory to keep.
  const std::unique_ptr<Stream> exact = of_layers ? open({std::vector<int>(flow_.layers.size())}, true) : nullptr;
  const size_t outputs = host_.output_names.size();
  LossMeter meter(outputs + (of_layers ? layers_.size() : 0), outputs);
  std::vector<Tensor> got;
  std::vector<Tensor> wanted;
  const size_t count = std::min(samples_.size(), most_samples);
  for (size_t index = 0; index < count; ++index) {
    const size_t sample = index * samples_.size() / count;
    lossy->seed(0);
    lossy->run(samples_[sample], got);
    if (exact) {
      exact->seed(0);
      exact->run(samples_[sample], wanted);
    }
    meter.add(got, exact ? wanted : exact_[sample]);
  }
  return meter.loss();
}

}  // namespace mxflow::mapper
