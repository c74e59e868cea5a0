// mxinspect's findings for a terminal.
#include "dfp-format/base/fail.h"
#include "dfp-format/core/tensor_type.h"
#include "tools/cli/console.h"
#include "tools/cli/report_text.h"
#include "tools/mxinspect/findings.h"

namespace mxflow::tools {
namespace {

using Rows = std::vector<std::vector<std::string>>;

std::string wires_text(const std::vector<WireReport>& wires) {
  std::vector<std::string> words;
  words.reserve(wires.size());
  for (const WireReport& wire : wires) words.push_back(dfp::to_string(wire.shape) + ' ' + wire.format);
  return join(words);
}

std::string layers_text(const ModelReport& model) {
  Rows rows{{"layer", "kind", "output", "on", "bits", "weights", "buffers", "MAC", "ALU", "est. ms", "why"}};
  for (const LayerReport& layer : model.layers) {
    auto& row = rows.emplace_back(Rows::value_type{printable(layer.name), layer.kind, layer.output});
    if (layer.chip) {
      row.insert(row.end(),
                 {fmt::format("chip {}", *layer.chip), layer.weight_bits > 0 ? std::to_string(layer.weight_bits) : "",
                  format_bytes(layer.weight_bytes), format_bytes(layer.feature_bytes), std::to_string(layer.mac_cores),
                  std::to_string(layer.alu_cores), fmt::format("{:.3f}", layer.stage_ms)});
    } else {
      row.insert(row.end(), {"CPU", "", "", "", "", "", "", printable(layer.reason)});
    }
  }
  return '\n' + format_table(rows, "<<<<>>>>>><");
}

std::string model_text(const ModelReport& model, bool lists_layers) {
  std::string text = bold(printable(model.info.name));
  if (model.cpu_weight_bytes > 0) {
    text += fmt::format(": {} of weights for the CPU", format_bytes(model.cpu_weight_bytes));
  }
  text += '\n' + describe_ports(model.info);
  text += model.estimate ? describe_mapping(model)
                         : fmt::format("  not mapped onto the accelerator: {}\n", printable(model.refusal));
  for (const PartitionReport& partition : model.partitions) {
    text += fmt::format("  partition {}  {} -> {}\n", &partition - model.partitions.data(),
                        wires_text(partition.inputs), wires_text(partition.outputs));
  }
  for (const LinkReport& link : model.links) {
    text += fmt::format("  link         {}: {} a frame, an estimated {:.3f} ms\n", link.name,
                        format_bytes(static_cast<uint64_t>(link.bytes)), link.stage_ms);
  }
  return lists_layers ? text + layers_text(model) : text;
}

std::string chips_text(const ProgramReport& program) {
  const ChipReport& most = program.capacity;
  const auto memory = [](int64_t used, int64_t all) {
    return fmt::format("{} ({}%)", format_bytes(used), 100 * used / all);
  };
  Rows rows{{"chip", "weights", "feature maps", "MAC cores", "ALU cores", "ports in", "ports out"}};
  const auto add = [&](std::string name, std::string weights, std::string features, const ChipReport& chip) {
    rows.push_back({std::move(name), std::move(weights), std::move(features), std::to_string(chip.mac_cores),
                    std::to_string(chip.alu_cores), std::to_string(chip.input_ports),
                    std::to_string(chip.output_ports)});
  };
  for (const ChipReport& chip : program.chips) {
    add(std::to_string(rows.size() - 1), memory(chip.weight_bytes, most.weight_bytes),
        memory(chip.feature_bytes, most.feature_bytes), chip);
  }
  add("each has", format_bytes(most.weight_bytes), format_bytes(most.feature_bytes), most);
  return format_table(rows, "<>>>>>>");
}

std::string accuracy_text(const Accuracy& accuracy, const ProgramReport& program, bool lists_layers) {
  const AccuracyReport& report = accuracy.report;
  const ModelInfo& model = program.models[accuracy.model].info;
  std::string text = fmt::format("{} against float32 on {}, as RMS error over the spread\n",
                                 bold(printable(model.name)), counted(accuracy.samples, "sample"));
  for (size_t port = 0; port < model.outputs.size(); ++port) {
    text += fmt::format("  output {}: {}\n", printable(model.outputs[port].name), percent(report.output_errors[port]));
  }
  if (report.top1) text += fmt::format("  {}\n", describe_agreement(*report.top1, model));
  text += fmt::format("  in all {}; group BF16 alone costs {}\n\n", percent(report.error),
                      percent(report.activation_error));
  Rows rows{
      {lists_layers ? "layer" : "layers that lose most", "bits", "its weights cost", "error so far", "suggested bits"}};
  const auto add = [&](const LayerAccuracy& layer) {
    const auto if_weighted = [&](const std::string& cell) { return layer.weight_bits > 0 ? cell : ""; };
    rows.push_back({printable(layer.name), if_weighted(std::to_string(layer.weight_bits)),
                    if_weighted(percent(layer.weight_error)), percent(layer.error),
                    if_weighted(std::to_string(accuracy.suggested_bits(layer)))});
  };
  if (lists_layers) {
    for (const LayerAccuracy& layer : report.layers) add(layer);
  } else {
    for (const LayerAccuracy* layer : accuracy.ranking()) {
      if (rows.size() <= Accuracy::kShownLayers) add(*layer);
    }
  }
  return text + format_table(rows, "<>>>>") +
         fmt::format(
             "\nwrote {}: with mxcc --chips {} and that as --weight-bits, the error is {}{}, at an estimated {:.0f} "
             "FPS\n",
             printable(accuracy.file), program.chips.size(), percent(report.suggested_error),
             report.suggested_top1 ? " and " + describe_agreement(*report.suggested_top1, model) : "",
             report.suggested_fps);
}

}  // namespace

std::string text_of(const Findings& findings, bool lists_layers) {
  std::vector<std::string> blocks;
  blocks.reserve(findings.program.models.size() + 2);
  for (const ModelReport& model : findings.program.models) blocks.push_back(model_text(model, lists_layers));
  if (!findings.program.chips.empty()) blocks.push_back(chips_text(findings.program));
  if (findings.accuracy) blocks.push_back(accuracy_text(*findings.accuracy, findings.program, lists_layers));
  return join(blocks, "\n");
}

}  // namespace mxflow::tools
