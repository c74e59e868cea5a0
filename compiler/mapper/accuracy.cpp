// Finding the layers that lose most on the accelerator, and the weight bits that recover the most.
#include "mxflow/accuracy.h"

#include <algorithm>

#include "compiler/mapper/bit_choice.h"
#include "compiler/mapper/extraction.h"
#include "compiler/mapper/placer.h"
#include "dfp-format/accelerator/timing.h"
#include "runtime/api/contents.h"

namespace mxflow {
namespace {

using mapper::overall;

// One step mends a program that lacks its mapping, its float32 weights, or both.
[[noreturn]] void ask_for_both_forms(std::string_view fault) {
  unsupported(
      "{}, so compile the model with --target all --precision fp32 to measure what the accelerator loses; what fp16 "
      "and "
      "int8 lose on the CPU, mxcc reports from --calibration",
      fault);
}

const dfp::Program& require_both_forms(const Program& program, size_t model) {
  const runtime::Contents& contents = runtime::Contents::of(program);
  if (contents.vendor) unsupported("{}; mxflow cannot look into it", contents.vendor->needs());
  contents.require_model(model);
  const dfp::Program& stored = contents.program;
  if (!stored.mapping) ask_for_both_forms("the program is for the CPU alone");
  if (stored.models.empty()) ask_for_both_forms("the program is for the accelerator alone");
  if (stored.models[model].metadata.properties.contains("mxflow.task")) {
    unsupported(
        "the program has a task, so compile the model without --task to measure what its layers lose; mxbench measures "
        "the answers");
  }
  if (!stored.is_mapped(model)) {
    unsupported("the model is not mapped onto the accelerator: {}", printable(stored.mapping->hosts[model].reasons[0]));
  }
  return stored;
}

// The bits that the program gives the layers of `flow`, which were cut from its models anew.
std::vector<int> stored_bits(const dfp::Mapping& stored, const mxa::Dataflow& flow) {
  const std::vector<mxa::Layer> layers = mxa::Dataflow(stored.partitions).layers;
  const auto is_same = [](const mxa::Layer& a, const mxa::Layer& b) {
    return a.name == b.name && a.weight_count == b.weight_count;
  };
  if (!std::equal(layers.begin(), layers.end(), flow.layers.begin(), flow.layers.end(), is_same)) {
    ask_for_both_forms("the program has fp16 or int8 weights for the CPU, or is from another version of mxflow");
  }
  std::vector<int> bits;
  for (const dfp::Placement& place : mxa::placements_of(stored.partitions)) {
    const bool has_weights = layers[bits.size()].weight_count > 0;
    if (has_weights && !mxa::is_weight_width(place.weight_bits)) {
      invalid("a layer has weights of {} bits", place.weight_bits);
    }
    bits.push_back(has_weights ? place.weight_bits : 0);
  }
  if (!mxa::chain_code(stored.chips) || !mapper::fits(flow, bits, stored.chips)) {
    invalid("the program does not fit its chips");
  }
  return bits;
}

}  // namespace

AccuracyReport analyze_accuracy(const Program& program, size_t model, std::span<const std::vector<TensorView>> samples,
                                const std::function<void(size_t, size_t)>& on_progress) {
  const dfp::Program& stored = require_both_forms(program, model);
  if (samples.empty()) invalid("there is no sample to measure the accuracy on");
  const dfp::Mapping mapping = mapper::cut_models(stored.models);
  const mxa::Dataflow flow(mapping.partitions);
  const std::vector<int> bits = stored_bits(*stored.mapping, flow);
  const int chips = stored.mapping->chips;
  const mapper::Trials trials(mapping, flow, model, samples);
  const Loss loss = trials.measure({bits, true}, true);
  const mapper::BitChoice choice = mapper::choose_bits(flow, {&trials, 1}, bits, chips, samples.size(), on_progress);

  AccuracyReport report{.activation_error = choice.activation_error, .top1 = loss.top1, .suggested_top1 = loss.top1};
  report.output_errors.assign(loss.errors.begin(), loss.errors.end() - std::ssize(trials.layers()));
  report.error = report.suggested_error = overall(report.output_errors);
  for (const size_t layer : trials.layers()) {
    report.layers.push_back({flow.layers[layer].name, bits[layer],
                             loss.errors[report.output_errors.size() + report.layers.size()],
                             choice.weight_errors[layer]});
  }

  // Errors do not quite add up, so the suggestion is measured, and the program's own bits stand if they are no worse.
  std::vector<int> best = bits;
  if (choice.bits != bits) {
    if (const Loss left = trials.measure({choice.bits, true}); overall(left.errors) < report.error) {
      best = choice.bits;
      report.suggested_error = overall(left.errors);
      report.suggested_top1 = left.top1;
    }
  }
  for (size_t layer = 0; layer < best.size(); ++layer) {
    if (best[layer] != 0 && best[layer] != report.suggestion.others) {
      report.suggestion.layers[flow.layers[layer].name] = best[layer];
    }
  }
  report.suggested_fps = mxa::Timing(flow, mapper::place(flow, best, chips), chips, model).fps();
  return report;
}

}  // namespace mxflow
