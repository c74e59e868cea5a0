// Finding the layers that lose most on the accelerator, and the weight bits that recover the most.
#include "mxflow/accuracy.h"

#include <algorithm>
#include <cmath>

#include "compiler/mapper/extraction.h"
#include "compiler/mapper/placer.h"
#include "compiler/mapper/trial.h"
#include "dfp-format/accelerator/timing.h"
#include "runtime/contents.h"

namespace mxflow {
namespace {

// More bits than a layer has cost speed, so they must remove at least this share of the squared error.
constexpr double kLeastGain = 0.001;

double overall(std::span<const double> errors) {
  double sum = 0;
  for (const double error : errors) sum += error * error;
  return errors.empty() ? 0 : std::sqrt(sum / static_cast<double>(errors.size()));
}

// The layers with weights that go by one name, and so have the same bits.
struct Group {
  std::vector<size_t> layers;
  int bits = 0;
  double weights = 0;
  double error = 0;  // Its weight error with those bits.

  // The squared error is taken to go with the square of the step between levels.
  double noise(int width) const { return std::pow(error * mxa::largest_weight(bits) / mxa::largest_weight(width), 2); }
  void set(int width, std::vector<int>& all) const {
    for (const size_t layer : layers) all[layer] = width;
  }
};

// Starts from 4 bits, and takes the steps up that remove the most noise for each byte, as long as the chips have room.
std::vector<int> spend_memory(const std::vector<Group>& groups, const mxa::Dataflow& flow, std::vector<int> bits,
                              int chips, double noise) {
  struct Step {
    const Group* group;
    int from;
    double gain;
  };
  std::vector<Step> steps;
  for (const Group& group : groups) {
    group.set(4, bits);
    for (const int from : {4, 8}) {
      const double gain = group.noise(from) - group.noise(2 * from);
      if (from < group.bits || gain > kLeastGain * noise) {
        steps.push_back({&group, from, gain / (from * group.weights)});
      }
    }
  }
  std::stable_sort(steps.begin(), steps.end(), [](const Step& a, const Step& b) { return a.gain > b.gain; });
  for (const Step& step : steps) {
    if (bits[step.group->layers[0]] != step.from) continue;
    step.group->set(2 * step.from, bits);
    if (!mapper::fits(flow, bits, chips)) step.group->set(step.from, bits);
  }
  return bits;
}

// A name counts for all of a program's models, so a group takes in their layers too.
std::vector<Group> find_groups(const mxa::Dataflow& flow, std::span<const int> bits, std::span<const size_t> own) {
  std::map<std::string_view, size_t> by_name;
  std::vector<Group> groups;
  for (const size_t index : own) {
    if (bits[index] > 0 && by_name.try_emplace(flow.layers[index].name, groups.size()).second) {
      groups.push_back({.bits = bits[index]});
    }
  }
  for (size_t index = 0; index < bits.size(); ++index) {
    const auto found = by_name.find(flow.layers[index].name);
    if (bits[index] == 0 || found == by_name.end()) continue;
    groups[found->second].layers.push_back(index);
    groups[found->second].weights += static_cast<double>(flow.layers[index].weight_count);
  }
  return groups;
}

const dfp::Program& require_both_forms(const Program& program, size_t model) {
  const runtime::Contents& contents = runtime::Contents::of(program);
  if (contents.vendor) unsupported("{}; mxflow cannot look into it", contents.vendor->needs());
  contents.require_model(model);
  const dfp::Program& stored = contents.program;
  if (!stored.mapping || stored.models.empty()) {
    unsupported("the program lacks its {}; compile it again with --target all",
                stored.mapping ? "float32 weights" : "mapping");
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
    unsupported(
        "this program was compiled with another --precision than fp32, or by another version of mxflow; compile it "
        "again");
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
  const std::vector<int> none(bits.size());
  const mapper::Trials trials(mapping, flow, model, samples);

  AccuracyReport report;
  const std::vector<double> errors = trials.errors({bits, true}, true);
  report.output_errors.assign(errors.begin(), errors.end() - std::ssize(trials.layers()));
  report.error = overall(report.output_errors);
  report.activation_error = overall(trials.errors({none, true}));

  std::vector<Group> groups = find_groups(flow, bits, trials.layers());
  std::vector<double> weight_errors(bits.size());
  for (Group& group : groups) {
    if (on_progress) on_progress(&group - groups.data(), groups.size());
    std::vector<int> alone = none;
    group.set(group.bits, alone);
    group.error = overall(trials.errors({alone}));
    for (const size_t layer : group.layers) weight_errors[layer] = group.error;
  }
  for (const size_t layer : trials.layers()) {
    report.layers.push_back({flow.layers[layer].name, bits[layer],
                             errors[report.output_errors.size() + report.layers.size()], weight_errors[layer]});
  }

  // Errors do not quite add up, so the suggestion is measured, and the program's own bits stand if they are no worse.
  const int chips = stored.mapping->chips;
  double least_noise = std::pow(report.activation_error, 2);
  for (const Group& group : groups) least_noise += group.noise(std::max(group.bits, 8));
  std::vector<int> best = spend_memory(groups, flow, bits, chips, least_noise);
  report.suggested_error = best == bits ? report.error : overall(trials.errors({best, true}));
  if (report.suggested_error >= report.error) {
    best = bits;
    report.suggested_error = report.error;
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
