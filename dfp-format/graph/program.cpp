// Checking that a program's graphs agree with each other.
#include "dfp-format/graph/program.h"

#include <algorithm>

#include "dfp-format/core/ops/accelerator.h"
#include "dfp-format/core/ops/quantization.h"
#include "dfp-format/graph/verifier.h"

namespace mxflow::dfp {
namespace {

void verify_host(const Mapping& mapping, size_t model) {
  const Host& host = mapping.hosts[model];
  if (host.reasons.size() != (host.graph ? host.graph->body().nodes().size() : 1)) {
    invalid("the CPU's nodes and their reasons differ in number");
  }
  if (!host.graph) return;
  verify(*host.graph);
  for (const ir::Node& node : host.graph->body().nodes()) {
    const auto* offload = node.as<Offload>();
    if (offload == nullptr) continue;
    if (offload->partition >= std::ssize(mapping.partitions) || mapping.partitions[offload->partition].model != model) {
      invalid("model {} has no partition {}", model, offload->partition);
    }
    const ir::Graph& graph = mapping.partitions[offload->partition].graph;
    if (types_of(node.inputs()) != types_of(graph.body().arguments()) ||
        types_of(node.outputs()) != types_of(graph.body().results())) {
      invalid("partition {} has other ports than its model uses", offload->partition);
    }
  }
}

}  // namespace

void verify(const Program& program) {
  if (program.model_count() == 0) invalid("it holds no model");
  if (!program.models.empty() && program.models.size() != program.model_count()) {
    invalid("its mapping is for another number of models");
  }
  for (const ir::Graph& model : program.models) verify(model);
  if (!program.mapping) return;
  verify_partitions(*program.mapping);
  for (const Partition& partition : program.mapping->partitions) {
    if (partition.model >= program.model_count() || !program.is_mapped(partition.model)) {
      invalid("a partition belongs to no mapped model");
    }
  }
  for (size_t model = 0; model < program.model_count(); ++model) {
    verify_host(*program.mapping, model);
    if (program.models.empty() && !program.is_mapped(model)) invalid("model {} has no graph", model);
  }
}

void verify_partitions(const Mapping& mapping) {
  for (const Partition& partition : mapping.partitions) {
    verify(partition.graph);
    const auto& nodes = partition.graph.body().nodes();
    const auto is_layer = [](const ir::Node& node) { return node.as<Dequantize>() == nullptr; };
    if (std::count_if(nodes.begin(), nodes.end(), is_layer) != std::ssize(partition.placements)) {
      invalid("a partition's layers and their placements differ in number");
    }
    for (const Placement& place : partition.placements) {
      if (place.chip >= mapping.chips) invalid("a layer lies on chip {} of {}", place.chip, mapping.chips);
    }
  }
}

}  // namespace mxflow::dfp
