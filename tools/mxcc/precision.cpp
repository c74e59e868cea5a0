// mxcc's flags for fp16 and int8, and what it reports of them.
#include "tools/mxcc/precision.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "dfp-format/fail.h"
#include "tools/cli/console.h"
#include "tools/cli/progress.h"
#include "tools/cli/words.h"
#include "tools/inputs/flags.h"
#include "tools/mxcc/samples.h"

namespace mxflow::tools {
namespace {

using Names = std::array<std::string_view, 3>;
constexpr Names kPrecisions{"fp32", "fp16", "int8"};
constexpr Names kMethods{"minmax", "percentile", "entropy"};
constexpr double kLargeError = 0.1;

template <class Enum>
Enum named(const Names& names, std::string_view text) {
  const auto* found = std::find(names.begin(), names.end(), text);
  if (found == names.end()) throw UsageError(fmt::format("{} is not one of {}", quote(text), fmt::join(names, ", ")));
  return static_cast<Enum>(found - names.begin());
}

std::string_view name_of(Precision precision) { return kPrecisions[static_cast<size_t>(precision)]; }

double parse_share(std::string_view text) {
  const bool is_percent = text.ends_with('%');
  const double share =
      parse_number(text.substr(0, text.size() - (is_percent ? 1 : 0))).value_or(-1) / (is_percent ? 100 : 1);
  if (share < 0 || share >= 1) throw UsageError(quote(text) + " is not a share below 1, such as 0.02 or 2%");
  return share;
}

double worst_error(const PrecisionReport& report) { return std::ranges::max(report.output_errors); }

// One note for each reason.
void note_exceptions(const ModelSummary& model, std::vector<PrecisionReport::Exception> left, std::string_view what) {
  while (!left.empty()) {
    const PrecisionReport::Exception first = left[0];
    const size_t others = std::erase_if(left, [&](const auto& each) { return each.reason == first.reason; }) - 1;
    note(fmt::format("{}: layer {} keeps {} in float32, as {}{}", quote(model.info.name), quote(first.layer), what,
                     first.reason, others > 0 ? fmt::format("; likewise {} more", others) : ""));
  }
}

Json json_of(const std::vector<PrecisionReport::Exception>& exceptions) {
  return Json::array_of(exceptions, [](const PrecisionReport::Exception& each) {
    return Json::object({{"name", each.layer}, {"reason", each.reason}});
  });
}

}  // namespace

void declare_precision(CommandLine& line, PrecisionFlags& flags) {
  line.option("--precision", "KIND", "Weights for the CPU: fp32 (the default), fp16 or int8",
              [&](const std::string& value) { flags.precision = named<Precision>(kPrecisions, value); });
  line.text(
      "--calibration", "DIR",
      "Pictures, .npy or .npz files that are like real inputs\nint8 needs them, and fp16 measures its error on them",
      flags.folder);
  line.option("--calibration-method", "HOW", "int8's ranges: minmax, percentile (the default) or entropy",
              [&](const std::string& value) {
                flags.method = named<RangeMethod>(kMethods, value == "min-max" ? "minmax" : value);
              });
  line.option("--max-error", "X", "Keep the worst layers in float32 until the error is at most this, as 0.02 or 2%",
              [&](const std::string& value) { flags.max_error = parse_share(value); });
  declare_pictures(line, flags.picture);
}

void apply_precision(const PrecisionFlags& flags, CompileOptions& options) {
  const auto require = [](bool holds, const char* message) {
    if (!holds) throw UsageError(message);
  };
  const bool is_int8 = flags.precision == Precision::kInt8;
  require(!flags.folder.empty() || !is_int8, "--precision int8 needs --calibration, a folder of samples");
  require(!flags.folder.empty() || (!flags.max_error && flags.picture == PictureOptions()),
          "--max-error, --mean, --std, --bgr and --resize need --calibration");
  require(flags.folder.empty() || flags.precision != Precision::kFp32, "--calibration needs --precision int8 or fp16");
  require(!flags.method || is_int8, "--calibration-method needs --precision int8");
  require(flags.precision == Precision::kFp32 || options.target != Target::kMxa,
          "--precision is for the CPU, which --target mxa leaves out; the accelerator has --weight-bits");
  options.precision = flags.precision;
  if (flags.folder.empty()) return;
  options.calibration.samples = [flags](const ModelInfo& model) {
    return read_samples(flags.folder, model, flags.picture);
  };
  options.calibration.method = flags.method.value_or(options.calibration.method);
  options.calibration.max_error = flags.max_error;
  options.calibration.on_progress = [bar = std::make_shared<std::optional<ProgressBar>>()](size_t done, size_t all) {
    if (done == 0) bar->emplace("trying each layer", all);
    (*bar)->advance();
    if (done + 1 == all) bar->reset();
  };
}

std::string describe_precision(const ModelSummary& model, Precision precision) {
  const PrecisionReport& report = *model.precision;
  std::string text = fmt::format("  {} in {} of {}", name_of(precision), report.layers - report.float_layers.size(),
                                 counted(report.layers, "layer"));
  if (report.output_errors.empty()) return text + "; --calibration would measure the error\n";
  const double error = worst_error(report);
  text += fmt::format("; error against float32 {:.3g}%", 100 * error);
  if (error > 0) text += fmt::format(" ({:.1f} dB)", -20 * std::log10(error));
  if (report.test_samples == 0) return text + " on the one sample, which it also calibrated on\n";
  text += " on " + counted(report.test_samples, "sample");
  return text + (report.calibration_samples > 0
                     ? fmt::format(", after calibrating on {} more\n", report.calibration_samples)
                     : "\n");
}

void note_precision(const ModelSummary& model, const PrecisionFlags& flags) {
  const PrecisionReport& report = *model.precision;
  if (report.layers == 0)
    note(fmt::format("{} has no float32 weights for --precision to change", quote(model.info.name)));
  note_exceptions(model, report.float_layers, "its weights");
  note_exceptions(model, report.float_inputs, "its arithmetic");
  if (!report.output_errors.empty() && worst_error(report) > kLargeError && !flags.max_error) {
    note(fmt::format("{}: an error of {:.3g}% is large; --max-error keeps the worst layers in float32",
                     quote(model.info.name), 100 * worst_error(report)));
  }
}

Json json_of_precision(const ModelSummary& model, Precision precision) {
  const PrecisionReport& report = *model.precision;
  return Json::object(
      {{"name", std::string(name_of(precision))},
       {"layers", report.layers},
       {"float_layers", json_of(report.float_layers)},
       {"float_inputs", json_of(report.float_inputs)},
       {"calibration_samples", report.calibration_samples},
       {"test_samples", report.test_samples},
       {"error", report.output_errors.empty() ? Json() : Json(worst_error(report))},
       {"output_errors", Json::array_of(report.output_errors, [](double error) { return Json(error); })}});
}

}  // namespace mxflow::tools
