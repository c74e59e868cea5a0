// Estimates for models that share links, and for modules that share a load.
#include "mxflow/estimates.h"

#include <algorithm>

#include "dfp-format/base/fail.h"

namespace mxflow {

// A link that is asked for more than all its time slows each of its models by that factor.
std::vector<std::optional<Estimate>> estimate_together(const ProgramReport& report, std::span<const size_t> models,
                                                       int modules) {
  if (modules < 1) invalid("the number of modules must be 1 or more, not {}", modules);
  std::vector<double> demands(report.chips.size() + 1);
  for (const size_t index : models) {
    if (index >= report.models.size()) invalid("there is no model {}: the report has {}", index, report.models.size());
    const ModelReport& model = report.models[index];
    for (size_t link = 0; model.estimate && link < model.links.size(); ++link) {
      demands.at(link) += model.estimate->fps * model.links[link].stage_ms / 1e3;
    }
  }
  std::vector<std::optional<Estimate>> estimates;
  for (const size_t index : models) {
    const ModelReport& model = report.models[index];
    std::optional<Estimate>& estimate = estimates.emplace_back(model.estimate);
    if (!estimate) continue;
    double slowdown = 1;
    for (size_t link = 0; models.size() > 1 && link < model.links.size(); ++link) {
      if (model.links[link].stage_ms == 0 || demands[link] <= slowdown) continue;
      slowdown = demands[link];
      estimate->bottleneck = link == 0 || link == report.chips.size() ? Bottleneck::kHostLink : Bottleneck::kChipLink;
      estimate->bottleneck_index = link;
      estimate->bottleneck_name = model.links[link].name;
    }
    if (slowdown > 1) estimate->latency_ms = std::max(estimate->latency_ms, 1e3 * slowdown / estimate->fps);
    estimate->fps *= modules / slowdown;
    estimate->chips *= modules;
  }
  return estimates;
}

}  // namespace mxflow
