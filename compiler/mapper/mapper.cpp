// The mapper from end to end: partitions, placement, quantisation.
#include "compiler/mapper/mapper.h"

#include <set>

#include "compiler/mapper/bit_choice.h"
#include "compiler/mapper/extraction.h"
#include "compiler/mapper/placer.h"
#include "dfp-format/accelerator/arithmetic.h"

namespace mxflow::mapper {
namespace {

// Each is run once for each layer, and more would hardly change their ranking.
constexpr size_t kMostBitRankingSamples = 16;

std::vector<int> given_bits(const mxa::Dataflow& flow, const WeightBits& wanted) {
  std::vector<int> bits;
  std::set<std::string_view> names;
  for (const mxa::Layer& layer : flow.layers) {
    const auto own = wanted.layers.find(layer.name);
    bits.push_back(layer.weight_count == 0 ? 0 : own != wanted.layers.end() ? own->second : wanted.others);
    if (layer.weight_count > 0) names.insert(layer.name);
  }
  for (const auto& [name, width] : wanted.layers) {
    if (names.contains(name)) continue;
    invalid(
        "weight bits are given for {}, but no layer of that name has weights on the accelerator; mxinspect --layers "
        "lists them",
        quote(name));
  }
  return bits;
}

// Replaces `bits`, which fit the chips, and measures the new ones on all samples.
void choose_by_trial(Mapped& mapped, const mxa::Dataflow& flow, std::vector<int>& bits, const CompileOptions& options,
                     const std::function<std::span<const Sample>(size_t)>& samples_of) {
  const dfp::Mapping& mapping = mapped.mapping;
  std::vector<std::vector<std::vector<TensorView>>> views(mapping.hosts.size());
  std::vector<Trials> trials;
  for (size_t model = 0; model < mapping.hosts.size(); ++model) {
    if (!mapping.hosts[model].graph) continue;
    const auto prepare = [&] {
      for (const Sample& sample : samples_of(model)) {
        std::vector<TensorView>& inputs = views[model].emplace_back();
        for (const Tensor& input : sample) inputs.push_back(input.view());
      }
      if (views[model].empty()) invalid("there is no sample to choose the weight bits on");
      trials.emplace_back(mapping, flow, model, views[model]);
    };
    with_context([&] { return quote(mapping.hosts[model].graph->name); }, prepare);
    mapped.chosen_bits[model].samples = views[model].size();
  }
  bits = choose_bits(flow, trials, bits, mapping.chips, kMostBitRankingSamples, options.calibration.on_progress).bits;
  auto model = trials.begin();
  for (auto& [index, report] : mapped.chosen_bits) {
    Loss loss = (model++)->measure({bits, true});
    report.output_errors = std::move(loss.errors);
    report.top1 = loss.top1;
  }
}

}  // namespace

void check_options(const CompileOptions& options) {
  if (options.chips != 0 && !mxa::chain_code(options.chips)) {
    invalid("the accelerator chains 1, 2, 3, 4, 8, 12 or 16 chips, not {}", options.chips);
  }
  if (!mxa::is_weight_width(options.weight_bits.others)) {
    invalid("weights have 4, 8 or 16 bits, not {}", options.weight_bits.others);
  }
  for (const auto& [name, bits] : options.weight_bits.layers) {
    if (!mxa::is_weight_width(bits)) invalid("layer {}: weights have 4, 8 or 16 bits, not {}", quote(name), bits);
  }
  if (!options.weight_bits.is_automatic) return;
  if (!options.calibration.samples) invalid("automatic weight bits need samples for calibration");
  if (!options.weight_bits.layers.empty()) invalid("automatic weight bits leave no layer's bits to be given");
}

Mapped map_models(std::span<const ir::Graph> models, const CompileOptions& options,
                  const std::function<std::span<const Sample>(size_t)>& samples_of) {
  Mapped mapped{cut_models(models)};
  dfp::Mapping& mapping = mapped.mapping;
  if (mapping.partitions.empty()) return mapped;
  const mxa::Dataflow flow(mapping.partitions);
  std::vector<int> bits = given_bits(flow, options.weight_bits);
  const int chips = options.chips > 0 ? options.chips : fewest_chips(flow, bits).value_or(mxa::kChains.back().chips);
  if (options.weight_bits.is_automatic) bits = given_bits(flow, {4});
  if (!fits(flow, bits, chips)) {
    const bool is_shared = mapping.partitions.front().model != mapping.partitions.back().model;
    const std::string reason =
        (is_shared ? "together with the other models, " : "") + explain_misfit(flow, bits, chips);
    for (dfp::Host& host : mapping.hosts) {
      if (host.graph) host = {.reasons = {reason}};
    }
    mapping.partitions.clear();
    return mapped;
  }
  mapping.chips = chips;
  if (options.weight_bits.is_automatic) choose_by_trial(mapped, flow, bits, options, samples_of);
  const std::vector<dfp::Placement> placements = place(flow, bits, chips);
  for (size_t index = 0; index < placements.size(); ++index) {
    mapping.partitions[flow.layers[index].partition].placements.push_back(placements[index]);
  }
  for (dfp::Partition& partition : mapping.partitions) {
    const std::vector<ir::Node*> layers = mxa::layers_of(partition.graph);
    for (size_t index = 0; index < layers.size(); ++index) {
      const int width = partition.placements[index].weight_bits;
      if (width > 0) mxa::quantize_weights(partition.graph, *layers[index], width);
    }
    partition.graph.drop_unused_constants();
  }
  return mapped;
}

}  // namespace mxflow::mapper
