// Running a mapped model on the CPU with some of the accelerator's losses.
#include "compiler/mapper/trial.h"

#include <map>
#include <numeric>

#include "compiler/precision/trial_runs.h"
#include "dfp-format/accelerator/arithmetic.h"
#include "dfp-format/core/ops/accelerator.h"

namespace mxflow::mapper {
namespace {

void renumber(dfp::Node& node, std::span<const dfp::ValueId> ids) {
  const auto apply = [&](std::vector<dfp::ValueId>& list) {
    for (dfp::ValueId& id : list) id = id == dfp::kNoValue ? id : ids[id];
  };
  apply(node.inputs);
  apply(node.outputs);
  for (dfp::Region& region : node.regions) {
    for (dfp::Node& inner : region.nodes) renumber(inner, ids);
    apply(region.results);
  }
}

// Appends a partition's nodes in the place of its `offload`. Returns the new id of each of its values.
std::vector<dfp::ValueId> splice(dfp::Model partition, const dfp::Node& offload, dfp::Model& whole) {
  std::vector<dfp::ValueId> ids(partition.values.size());
  std::iota(ids.begin(), ids.end(), whole.values.size());
  for (size_t port = 0; port < offload.inputs.size(); ++port) {
    ids[partition.body.arguments[port]] = offload.inputs[port];
  }
  for (size_t port = 0; port < offload.outputs.size(); ++port) {
    ids[partition.body.results[port]] = offload.outputs[port];
  }
  whole.values.insert(whole.values.end(), partition.values.begin(), partition.values.end());
  for (dfp::Node& node : partition.body.nodes) renumber(whole.body.nodes.emplace_back(std::move(node)), ids);
  return ids;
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

dfp::Model Trials::join(const Losses& losses, bool gives_layers) const {
  dfp::Model whole = host_;
  whole.body.nodes.clear();
  for (const dfp::Node& node : host_.body.nodes) {
    const auto* offload = node.op.as<dfp::Offload>();
    if (offload == nullptr) {
      whole.body.nodes.push_back(node);
      continue;
    }
    dfp::Model partition = mapping_.partitions[offload->partition].graph;
    std::map<dfp::ValueId, int> bits;
    std::vector<dfp::ValueId> results;
    for (const size_t index : layers_) {
      const mxa::Layer& layer = flow_.layers[index];
      if (layer.partition != offload->partition) continue;
      if (losses.bits[index] > 0) {
        mxa::quantize_weights(partition, layer.weights, bits[layer.weights] = losses.bits[index]);
      }
      if (gives_layers) results.push_back(flow_.maps[layer.outputs[0]].value);
    }
    mxa::expand_weights(partition, [&](dfp::ValueId id) { return bits[id]; });
    if (losses.rounds_feature_maps) mxa::round_feature_maps(partition);
    const std::vector<dfp::ValueId> ids = splice(std::move(partition), node, whole);
    for (const dfp::ValueId id : results) whole.body.results.push_back(ids[id]);
  }
  whole.output_names.resize(whole.body.results.size());
  return whole;
}

std::unique_ptr<Stream> Trials::open(const Losses& losses, bool gives_layers) const {
  return open_trial_stream(join(losses, gives_layers));
}

Loss Trials::measure(const Losses& losses, bool of_layers, size_t most_samples) const {
  const std::unique_ptr<Stream> lossy = open(losses, of_layers);
  // All samples' layers would take too much memory to keep.
  const std::unique_ptr<Stream> exact = of_layers ? open({std::vector<int>(flow_.layers.size())}, true) : nullptr;
  const size_t outputs = host_.body.results.size();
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
