// A program's report for people.
#include "tools/cli/report_text.h"

#include <algorithm>

#include "dfp-format/base/fail.h"
#include "tools/cli/console.h"
#include "tools/cli/picture_flags.h"
#include "tools/cli/words.h"

namespace mxflow::tools {
namespace {

constexpr size_t kMostNamedNodes = 3;

std::string describe_cpu_nodes(const std::vector<LayerReport>& layers) {
  std::vector<std::pair<std::string_view, std::vector<const LayerReport*>>> groups;
  for (const LayerReport& layer : layers) {
    if (layer.chip) continue;
    auto group =
        std::find_if(groups.begin(), groups.end(), [&](const auto& each) { return each.first == layer.reason; });
    if (group == groups.end()) group = groups.insert(group, {layer.reason, {}});
    group->second.push_back(&layer);
  }
  std::string text;
  for (const auto& [reason, members] : groups) {
    std::vector<std::string> names;
    for (size_t index = 0; index < std::min(members.size(), kMostNamedNodes); ++index) {
      names.push_back(fmt::format("{} {}", members[index]->kind, quote(members[index]->name)));
    }
    if (members.size() > names.size()) names.push_back(fmt::format("and {} more", members.size() - names.size()));
    text += fmt::format("  on the CPU   {}: {}\n", join(names), printable(reason));
  }
  return text;
}

}  // namespace

std::string describe_estimate(const Estimate& estimate) {
  return fmt::format("{:.{}f} FPS, {:.2f} ms on {} at {:g} MHz", estimate.fps, estimate.fps < 100 ? 1 : 0,
                     estimate.latency_ms, counted(estimate.chips, "chip"), estimate.clock_mhz);
}

std::string describe_bottleneck(const Estimate& estimate) {
  return estimate.bottleneck == Bottleneck::kLayer ? "layer " + quote(estimate.bottleneck_name)
                                                   : "the link from " + estimate.bottleneck_name;
}

std::string describe_ports(const ModelInfo& model) {
  std::string text;
  for (const Port& port : model.inputs) {
    text += fmt::format("  input   {}: {}\n", printable(port.name), describe_type(port));
  }
  for (const Port& port : model.outputs) {
    text += fmt::format("  output  {}: {}\n", printable(port.name), describe_type(port));
  }
  if (const auto task = model.metadata.properties.find("mxflow.task"); task != model.metadata.properties.end()) {
    const bool has_labels = model.metadata.properties.contains("mxflow.labels");
    return text + fmt::format("  task    {}, {} labels\n", printable(task->second), has_labels ? "with" : "without");
  }
  if (model.preprocessing) text += fmt::format("  pictures  {}\n", flags_of(*model.preprocessing));
  return text;
}

std::string describe_agreement(const Agreement& top1, const ModelInfo& model) {
  return fmt::format("top-1 agreement{} {} of {}",
                     model.outputs.size() > 1 ? " of " + quote(model.outputs[top1.output].name) : "", top1.kept,
                     top1.answers);
}

std::string describe_mapping(const ModelReport& model) {
  uint64_t layers = 0;
  uint64_t bytes = 0;
  for (const LayerReport& layer : model.layers) {
    layers += layer.chip ? 1 : 0;
    bytes += layer.weight_bytes;
  }
  std::string text = fmt::format("  accelerator  {} in {}, {} of weights", counted(layers, "layer"),
                                 counted(model.partitions.size(), "partition"), format_bytes(bytes));
  if (model.accelerated_share) text += fmt::format(", {:.1f}% of the multiply-adds", 100 * *model.accelerated_share);
  text += fmt::format("\n  estimate     {}; the bottleneck is {}\n", describe_estimate(*model.estimate),
                      describe_bottleneck(*model.estimate));
  return text + describe_cpu_nodes(model.layers);
}

size_t choose_model(const std::vector<ModelInfo>& models, const std::string& choice) {
  std::vector<std::string> entries;
  entries.reserve(models.size());
  for (const ModelInfo& model : models) entries.push_back(fmt::format("{} {}", entries.size(), quote(model.name)));
  if (choice.empty() && models.size() > 1) note(fmt::format("using model 0; --model picks from {}", join(entries)));
  const std::optional<int64_t> number = choice.empty() ? 0 : parse_integer(choice);
  if (number && *number >= 0 && *number < models.size()) return *number;
  for (size_t index = 0; index < models.size(); ++index) {
    if (models[index].name == choice) return index;
  }
  invalid("the program has no model {}; it holds {}", quote(choice), join(entries));
}

}  // namespace mxflow::tools
