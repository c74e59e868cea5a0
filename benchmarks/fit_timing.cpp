// Fits the timing model's constants to published speeds, and gives each model's error when it is left out of the fit.
//
// Usage: mxflow_fit_timing (MODEL.onnx CHIPS FPS LATENCY_MS)...
#include <array>
#include <cmath>

#include "compiler/mapper/placer.h"
#include "dfp-format/accelerator/timing.h"
#include "dfp-format/dfp/reader.h"
#include "mxflow/compiler.h"

namespace mxflow {
namespace {

using Constants = mxa::TimingConstants;

constexpr std::array kFields{&Constants::per_mac_step, &Constants::per_element, &Constants::per_function_element,
                             &Constants::per_layer};
// Round first guesses. A slight pull toward them settles a constant that the figures leave open.
constexpr Constants kGuess{.per_mac_step = 1, .per_element = 0.5, .per_function_element = 1, .per_layer = 1000};
constexpr double kPull = 0.002;

struct Published {
  std::string name;
  int chips;
  double fps;
  double latency_ms;
  mxa::Dataflow flow;
  std::vector<int> bits;

  // Estimated over published: the FPS, and the latency.
  std::array<double, 2> ratios(const Constants& constants) const {
    const mxa::Timing timing(flow, mapper::place(flow, bits, chips, constants), chips, 0, constants);
    return {timing.fps() / fps, mxa::milliseconds(timing.latency) / latency_ms};
  }
};

Published read_row(const char* const* words) {
  const int chips = std::stoi(words[1]);
  const Compilation compiled = compile({words[0]}, {.target = Target::kMxa, .chips = chips});
  const dfp::Mapping mapping = *dfp::read_bytes(compiled.bytes()).mapping;
  Published row{compiled.models()[0].info.name, chips, std::stod(words[2]), std::stod(words[3]),
                mxa::Dataflow(mapping.partitions)};
  for (const dfp::Placement& place : mxa::placements_of(mapping.partitions)) row.bits.push_back(place.weight_bits);
  return row;
}

// The squared logarithms of the ratios, with the latency's at half weight.
double misfit(const Constants& constants, const std::vector<Published>& rows, const Published* left_out) {
  double sum = 0;
  for (const auto field : kFields) sum += kPull * std::pow(std::log(constants.*field / kGuess.*field), 2);
  for (const Published& row : rows) {
    if (&row == left_out) continue;
    const auto [fps, latency] = row.ratios(constants);
    sum += std::pow(std::log(fps), 2) + 0.5 * std::pow(std::log(latency), 2);
  }
  return sum;
}

// One constant at a time, in ever smaller steps. No core does more than one step in a cycle.
Constants fit(const std::vector<Published>& rows, const Published* left_out) {
  Constants best = kGuess;
  double least = misfit(best, rows, left_out);
  for (const double step : {2.0, 1.4, 1.2, 1.1, 1.05, 1.02, 1.01}) {
    for (double before = 2 * least; least < before;) {
      before = least;
      for (const auto field : kFields) {
        for (const double factor : {step, 1 / step}) {
          Constants trial = best;
          trial.*field *= factor;
          const double value = trial.per_mac_step < 1 ? least : misfit(trial, rows, left_out);
          if (value >= least) continue;
          least = value;
          best = trial;
        }
      }
    }
  }
  return best;
}

void run(const std::vector<Published>& rows) {
  const Constants all = fit(rows, nullptr);
  fmt::print("per_mac_step {:.3g}, per_element {:.3g}, per_function_element {:.3g}, per_layer {:.3g}\n\n",
             all.per_mac_step, all.per_element, all.per_function_element, all.per_layer);
  fmt::print("Estimated over published, as FPS and latency:\n{:20} {:>13} {:>13} {:>13}\n", "", "built in", "this fit",
             "left out");
  for (const Published& row : rows) {
    fmt::print("{:20}", row.name);
    for (const Constants& constants : {Constants(), all, fit(rows, &row)}) {
      const auto [fps, latency] = row.ratios(constants);
      fmt::print("   {:5.2f} {:5.2f}", fps, latency);
    }
    fmt::print("\n");
  }
}

}  // namespace
}  // namespace mxflow

int main(int count, char** words) {
  if (count < 5 || count % 4 != 1) {
    std::fputs("Usage: mxflow_fit_timing (MODEL.onnx CHIPS FPS LATENCY_MS)...\n", stderr);
    return 2;
  }
  try {
    std::vector<mxflow::Published> rows;
    for (int first = 1; first < count; first += 4) rows.push_back(mxflow::read_row(words + first));
    mxflow::run(rows);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "mxflow_fit_timing: %s\n", error.what());
    return 1;
  }
}
