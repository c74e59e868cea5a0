// The pictures on mxinspect's page.
#include "tools/mxinspect/drawing.h"

#include <algorithm>
#include <array>

#include "dfp-format/base/fail.h"

namespace mxflow::tools {
namespace {

constexpr int kLaneWidth = 16;

struct Row {
  std::vector<size_t> sources;  // Earlier rows.
  std::string colour;
  size_t last_reader = 0;
  size_t lane = 0;
};

std::vector<Row> rows_of(const ModelReport& model) {
  const size_t inputs = model.info.inputs.size();
  std::vector<Row> rows(inputs, Row{.colour = "var(--text)"});
  for (const LayerReport& layer : model.layers) {
    Row row{layer.from_inputs, colour_of(layer.chip)};
    for (const size_t source : layer.from_layers) row.sources.push_back(inputs + source);
    for (const size_t source : row.sources) rows[source].last_reader = rows.size();
    rows.push_back(std::move(row));
  }
  return rows;
}

// Gives each row the leftmost lane that is free there, and returns how many there are.
size_t assign_lanes(std::vector<Row>& rows) {
  std::vector<size_t> busy_until;
  for (size_t index = 0; index < rows.size(); ++index) {
    const auto free = std::find_if(busy_until.begin(), busy_until.end(), [&](size_t end) { return end <= index; });
    rows[index].lane = free - busy_until.begin();
    if (free == busy_until.end()) busy_until.emplace_back();
    busy_until[rows[index].lane] = rows[index].last_reader;
  }
  return busy_until.size();
}

struct Column {
  std::string name;
  double milliseconds;
  std::string colour;
  bool is_bottleneck;
};

std::vector<Column> columns_of(const ModelReport& model) {
  const Estimate& estimate = *model.estimate;
  std::vector<Column> columns;
  size_t links = 0;
  const auto add_links = [&](size_t end) {
    for (; links < end; ++links) {
      columns.push_back({"link from " + model.links[links].name, model.links[links].stage_ms, "var(--text)",
                         estimate.bottleneck != Bottleneck::kLayer && estimate.bottleneck_index == links});
    }
  };
  for (size_t index = 0; index < model.layers.size(); ++index) {
    const LayerReport& layer = model.layers[index];
    if (!layer.chip) continue;
    add_links(*layer.chip + 1);
    columns.push_back({layer.name, layer.stage_ms, colour_of(layer.chip),
                       estimate.bottleneck == Bottleneck::kLayer && estimate.bottleneck_index == index});
  }
  add_links(model.links.size());
  return columns;
}

}  // namespace

std::string escape_html(std::string_view text) {
  std::string escaped;
  for (const char letter : printable(text)) {
    const bool is_markup = std::string_view("&<>\"'").find(letter) != std::string_view::npos;
    escaped += is_markup ? fmt::format("&#{};", int{letter}) : std::string(1, letter);
  }
  return escaped;
}

// Neighbours differ also for the colour-blind. Red is kept for the bottleneck.
std::string colour_of(std::optional<int> chip) {
  constexpr std::array kColours{"#2f7ed8", "#e69f00", "#009e73", "#9b6bd3", "#56b4e9", "#a67c52", "#84b526", "#d97fb5"};
  return chip ? kColours[*chip % kColours.size()] : "#98a0ab";
}

std::string draw_graph(const ModelReport& model) {
  std::vector<Row> rows = rows_of(model);
  const size_t lanes = assign_lanes(rows);
  const auto x_of = [&](size_t row) { return (rows[row].lane + 1) * kLaneWidth; };
  const auto y_of = [](size_t row) { return row * kRowHeight + kRowHeight / 2; };
  std::string edges;
  std::string nodes;
  for (size_t row = 0; row < rows.size(); ++row) {
    for (const size_t source : rows[row].sources) {
      edges +=
          fmt::format(R"(<path d="M{0} {1}V{2}C{0} {3} {4} {3} {4} {5}" stroke="{6}"/>)", x_of(source), y_of(source),
                      y_of(row - 1), y_of(row) - kRowHeight / 2, x_of(row), y_of(row), rows[source].colour);
    }
    nodes += fmt::format(R"(<circle cx="{}" cy="{}" r="5" fill="{}"/>)", x_of(row), y_of(row), rows[row].colour);
  }
  return fmt::format(R"(<svg class="graph" width="{}" height="{}" role="img" aria-label="The graph">{}{}</svg>)",
                     (lanes + 1) * kLaneWidth, rows.size() * kRowHeight, edges, nodes);
}

std::string draw_stage_times(const ModelReport& model) {
  constexpr double kLeft = 64;
  constexpr double kWidth = 1036;
  constexpr double kTop = 24;
  constexpr double kHeight = 160;
  const std::vector<Column> columns = columns_of(model);
  const double period = 1e3 / model.estimate->fps;
  const double step = std::min(kWidth / static_cast<double>(columns.size()), 48.0);
  std::string svg;
  for (const double share : {0.0, 0.5, 1.0}) {
    svg += fmt::format(
        R"(<path class="grid" d="M{0} {1}h{2}"/><text x="{3}" y="{4}" text-anchor="end">{5:.2g} ms</text>)", kLeft,
        kTop + (1 - share) * kHeight, kWidth, kLeft - 6, kTop + (1 - share) * kHeight + 4, share * period);
  }
  double x = kLeft;
  for (const Column& column : columns) {
    const double height = std::max(1.0, kHeight * column.milliseconds / period);
    svg += fmt::format(
        R"(<rect x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}" fill="{}"><title>{}: {:.3f} ms</title></rect>)",
        x + 0.1 * step, kTop + kHeight - height, 0.8 * step, height, column.colour, escape_html(column.name),
        column.milliseconds);
    if (column.is_bottleneck) {
      const bool is_left = x < kLeft + kWidth / 2;
      svg += fmt::format(
          R"(<g class="slowest"><path d="M{0:.1f} {1}l-6 -10h12z"/><text x="{2:.1f}" y="{3}" text-anchor="{4}">bottleneck</text></g>)",
          x + step / 2, kTop - 3, x + step / 2 + (is_left ? 10 : -10), kTop - 5, is_left ? "start" : "end");
    }
    x += step;
  }
  return fmt::format(R"(<svg class="stages" viewBox="0 0 {} {}" role="img" aria-label="Stage times">{}</svg>)",
                     kLeft + kWidth, kTop + kHeight + 8, svg);
}

}  // namespace mxflow::tools
