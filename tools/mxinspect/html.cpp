// mxinspect's findings as one page, which has no script and loads nothing.
#include <algorithm>
#include <set>

#include "dfp-format/base/fail.h"
#include "tools/cli/console.h"
#include "tools/cli/picture_flags.h"
#include "tools/cli/report_text.h"
#include "tools/mxinspect/drawing.h"
#include "tools/mxinspect/findings.h"

namespace mxflow::tools {
namespace {

constexpr std::string_view kStyle = R"(
:root { --text: #1f2630; --dim: #5d6774; --line: #dde1e7; --panel: #f4f6f9; --alarm: #c8281e; color-scheme: light dark; }
@media (prefers-color-scheme: dark) {
  :root { --text: #e3e7ec; --dim: #9aa4b1; --line: #363c45; --panel: #20252c; --alarm: #ff7a70; }
}
body { font: 14px/1.45 system-ui, sans-serif; color: var(--text); max-width: 1120px; margin: 24px auto; padding: 0 16px; }
h1, h2, p, .card, .ports td { overflow-wrap: anywhere; }
h1 { font-size: 24px; margin: 0; } h2 { font-size: 19px; margin: 32px 0 8px; } h3 { font-size: 15px; margin: 24px 0 6px; }
p, th, .dim { color: var(--dim); } p { margin: 4px 0; }
.cards { display: flex; flex-wrap: wrap; gap: 12px; margin: 12px 0; }
.card { background: var(--panel); border-radius: 8px; padding: 10px 16px; flex: 1 1 auto; }
.card b { display: block; font-size: 20px; }
.wide { overflow-x: auto; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
th { text-align: left; font-weight: 500; } th, td { padding: 0 14px 0 0; }
.chips { width: 100%; min-width: 720px; table-layout: fixed; } .chips td { padding-bottom: 6px; }
.bar { height: 8px; background: var(--panel); border-radius: 2px; overflow: hidden; } .bar i { display: block; height: 100%; }
.key { display: inline-block; width: 10px; height: 10px; border-radius: 5px; margin-right: 5px; }
.legend span { margin-right: 14px; white-space: nowrap; }
.stages { width: 100%; min-width: 720px; } .stages text { font-size: 12px; fill: var(--dim); } .grid { stroke: var(--line); }
.stages .slowest * { fill: var(--alarm); } tr.slowest { color: var(--alarm); font-weight: 600; }
.layers { display: flex; align-items: flex-start; }
.graph { flex: none; margin-top: var(--row); } .graph path { fill: none; stroke-width: 2; }
.layers table { flex: 1; width: 100%; min-width: 940px; table-layout: fixed; font-size: 13px; }
.layers tr { height: var(--row); } .layers tbody tr:nth-child(odd) { background: var(--panel); }
.layers td, .layers th { white-space: nowrap; overflow: hidden; text-overflow: ellipsis; padding: 0 6px; }
.layers .bar { background: var(--line); } .number { text-align: right; }
)";

std::string key_of(const std::string& colour) {
  return fmt::format(R"(<i class="key" style="background:{}"></i>)", colour);
}

std::string place_of(std::optional<int> chip) {
  return key_of(colour_of(chip)) + (chip ? fmt::format("chip {}", *chip) : "CPU");
}

std::string bar(double share, const std::string& colour) {
  return fmt::format(R"(<div class="bar"><i style="width:{:.1f}%;background:{}"></i></div>)",
                     100 * std::min(share, 1.0), colour);
}

// A cell may be cut short, so its whole text is its tooltip too.
std::string cell(std::string_view text, std::string_view attributes = "") {
  return fmt::format(R"(<td title="{0}"{1}>{0}</td>)", escape_html(text), attributes);
}

std::string number_cell(const std::string& text) { return fmt::format(R"(<td class="number">{}</td>)", text); }

std::string card(std::string_view value, std::string_view label) {
  return fmt::format(R"(<div class="card"><b>{}</b><span class="dim">{}</span></div>)", escape_html(value), label);
}

std::string chips_html(const ProgramReport& program) {
  const ChipReport& most = program.capacity;
  std::string html =
      R"(<h2>Chips</h2><div class="wide"><table class="chips"><tr><th width="70"></th><th>Weight memory</th>)"
      R"(<th>Feature-map memory</th><th>MAC cores</th><th>ALU cores</th><th width="100">Ports in, out</th></tr>)";
  for (int index = 0; index < std::ssize(program.chips); ++index) {
    const ChipReport& chip = program.chips[index];
    const auto use = [&](int64_t ChipReport::* field, bool is_memory) {
      const auto text = [&](int64_t value) { return is_memory ? format_bytes(value) : std::to_string(value); };
      return fmt::format(R"(<td>{} <span class="dim">of {}</span>{}</td>)", text(chip.*field), text(most.*field),
                         bar(static_cast<double>(chip.*field) / static_cast<double>(most.*field), colour_of(index)));
    };
    html += fmt::format(R"(<tr><td>{}</td>{}{}{}{}<td>{}, {} <span class="dim">of {}</span></td></tr>)",
                        place_of(index), use(&ChipReport::weight_bytes, true), use(&ChipReport::feature_bytes, true),
                        use(&ChipReport::mac_cores, false), use(&ChipReport::alu_cores, false), chip.input_ports,
                        chip.output_ports, most.input_ports);
  }
  return html + "</table></div>";
}

std::string summary_html(const ModelReport& model) {
  std::string html;
  if (const std::optional<Estimate>& estimate = model.estimate) {
    html += R"(<div class="cards">)" + card(fmt::format("{:.0f} FPS", estimate->fps), "estimated throughput") +
            card(fmt::format("{:.2f} ms", estimate->latency_ms), "estimated latency") +
            card(counted(estimate->chips, "chip"), fmt::format("at {:g} MHz", estimate->clock_mhz));
    if (model.accelerated_share) {
      html += card(fmt::format("{:.1f}%", 100 * *model.accelerated_share), "of the multiply-adds accelerated");
    }
    html += card(describe_bottleneck(*estimate), "is the bottleneck") + "</div>";
  } else {
    html += fmt::format("<p>It is not mapped onto the accelerator: {}.</p>", escape_html(model.refusal));
  }
  html += R"(<table class="ports">)";
  for (const auto& [label, ports] : {std::pair{"Input", &model.info.inputs}, {"Output", &model.info.outputs}}) {
    for (const Port& port : *ports) {
      html += fmt::format("<tr><th>{}</th>{}{}</tr>", label, cell(port.name), cell(describe_type(port)));
    }
  }
  if (const std::optional<Preprocessing>& pictures = model.info.preprocessing) {
    html += fmt::format("<tr><th>Pictures</th>{}</tr>", cell(flags_of(*pictures), R"( colspan="2")"));
  }
  return html + "</table>";
}

std::string stages_html(const ModelReport& model) {
  std::set<int> chips;
  for (const LayerReport& layer : model.layers) {
    if (layer.chip) chips.insert(*layer.chip);
  }
  std::string legend;
  for (const int chip : chips) legend += "<span>" + place_of(chip) + "</span>";
  return fmt::format(
      R"(<h3>Estimated time of each stage</h3><p>All stages work at once, so the slowest sets the pace.</p>)"
      R"(<div class="wide">{}</div><div class="legend">{}<span>{}link</span></div>)",
      draw_stage_times(model), legend, key_of("var(--text)"));
}

std::string layer_row(const ModelReport& model, size_t index) {
  const LayerReport& layer = model.layers[index];
  const bool is_slowest =
      model.estimate && model.estimate->bottleneck == Bottleneck::kLayer && model.estimate->bottleneck_index == index;
  const std::string_view shape = std::string_view(layer.output).substr(layer.output.starts_with("float32") ? 7 : 0);
  std::string html =
      fmt::format(R"(<tr{}><td title="{}">{}</td><td title="{}">{}</td>{}<td>{}</td>)",
                  is_slowest ? R"( class="slowest")" : "", escape_html(layer.name), escape_html(shortened(layer.name)),
                  escape_html(layer.operators), escape_html(layer.kind), cell(shape), place_of(layer.chip));
  if (!layer.chip) return html + cell(layer.reason, R"( colspan="6" class="dim")") + "</tr>";
  return html + number_cell(layer.weight_bits > 0 ? std::to_string(layer.weight_bits) : "") +
         number_cell(layer.weight_bytes > 0 ? format_bytes(layer.weight_bytes) : "") +
         number_cell(format_bytes(layer.feature_bytes)) +
         number_cell(fmt::format("{} + {}", layer.mac_cores, layer.alu_cores)) +
         number_cell(fmt::format("{:.3f}", layer.stage_ms)) + "<td>" +
         bar(layer.stage_ms * model.estimate->fps / 1e3, is_slowest ? "var(--alarm)" : colour_of(layer.chip)) +
         "</td></tr>";
}

std::string graph_html(const ModelReport& model) {
  std::string rows;
  for (const Port& port : model.info.inputs) {
    rows += "<tr>" + cell(port.name) + cell("input") + cell(describe_type(port), R"( colspan="8")") + "</tr>";
  }
  for (size_t index = 0; index < model.layers.size(); ++index) rows += layer_row(model, index);
  return fmt::format(
      R"(<h3>Graph</h3><div class="wide"><div class="layers" style="--row:{}px">{}<table><thead><tr><th>Layer</th>)"
      R"(<th width="80">Kind</th><th width="125">Output</th><th width="65">On</th><th width="28" class="number">Bits</th>)"
      R"(<th width="62" class="number">Weights</th><th width="62" class="number">Buffers</th><th width="76" class="number">MAC + ALU</th>)"
      R"(<th width="50" class="number">Est. ms</th><th width="90"></th></tr></thead><tbody>{}</tbody></table></div></div>)",
      kRowHeight, draw_graph(model), rows);
}

std::string accuracy_html(const Accuracy& accuracy) {
  const AccuracyReport& report = accuracy.report;
  const auto with_top1 = [](std::string_view label, const std::optional<Agreement>& top1) {
    return top1 ? fmt::format("{}; top-1 agreement {} of {}", label, top1->kept, top1->answers) : std::string(label);
  };
  std::string html = fmt::format(
      R"(<h3>Accuracy</h3><p>RMS error against float32, over the outputs' spread, on {}.</p><div class="cards">{}{}{}</div>)",
      counted(accuracy.samples, "sample"), card(percent(report.error), with_top1("as compiled", report.top1)),
      card(percent(report.suggested_error), with_top1("with the suggested bits", report.suggested_top1)),
      card(percent(report.activation_error), "from group BF16 alone"));
  html +=
      R"(<div class="wide"><table><tr><th>Layers that lose most</th><th>Bits</th><th>Its weights cost</th><th>Suggested bits</th></tr>)";
  const std::vector<const LayerAccuracy*> ranking = accuracy.ranking();
  for (const LayerAccuracy* layer : std::span(ranking).first(std::min(ranking.size(), Accuracy::kShownLayers))) {
    html += "<tr>" + cell(layer->name) + number_cell(std::to_string(layer->weight_bits)) +
            number_cell(percent(layer->weight_error)) + number_cell(std::to_string(accuracy.suggested_bits(*layer))) +
            "</tr>";
  }
  return html + "</table></div>";
}

}  // namespace

std::string html_of(const Findings& findings) {
  const ProgramReport& program = findings.program;
  std::string body;
  if (!program.chips.empty()) {
    body = "<p>Times and rates are a timing model's estimates for the accelerator's part. None is measured.</p>" +
           chips_html(program);
  }
  for (size_t index = 0; index < program.models.size(); ++index) {
    const ModelReport& model = program.models[index];
    body += fmt::format("\n<h2>Model {}: {}</h2>", index, escape_html(model.info.name)) + summary_html(model);
    if (model.estimate) body += stages_html(model);
    if (findings.accuracy && findings.accuracy->model == index) body += accuracy_html(*findings.accuracy);
    body += graph_html(model);
  }
  return fmt::format(R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<title>{0}</title><style>{1}</style></head>
<body><h1>{0}</h1>{2}
</body></html>
)",
                     escape_html(findings.name), kStyle, body);
}

}  // namespace mxflow::tools
