// mxcc's flags for precisions and samples, and what it reports of the losses.
#include "tools/mxcc/precision.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "dfp-format/accelerator/chip.h"
#include "dfp-format/base/fail.h"
#include "tools/cli/console.h"
#include "tools/cli/picture_flags.h"
#include "tools/cli/progress.h"
#include "tools/cli/report_json.h"
#include "tools/cli/report_text.h"
#include "tools/cli/words.h"
#include "tools/inputs/inputs.h"
#include "tools/mxcc/pictures.h"
#include "tools/mxcc/samples.h"

namespace mxflow::tools {
namespace {

constexpr auto kPrecisions = std::to_array<std::string_view>({"fp32", "fp16", "int8", "bf16", "int8-weights", "int4"});
constexpr auto kMethods = std::to_array<std::string_view>({"minmax", "percentile", "entropy"});
constexpr double kLargeError = 0.1;

template <class Enum>
Enum named(std::span<const std::string_view> names, std::string_view text) {
  const auto found = std::find(names.begin(), names.end(), text);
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

template <class Report>
double worst_error(const Report& report) {
  return report.output_errors.empty() ? 0 : std::ranges::max(report.output_errors);
}

template <class Report>
std::string describe_loss(const Report& report, const ModelInfo& model) {
  const double error = worst_error(report);
  std::string text = fmt::format("error against float32 {:.3g}%", 100 * error);
  if (error > 0) text += fmt::format(" ({:.1f} dB)", -20 * std::log10(error));
  return report.top1 ? fmt::format("{} and {}", text, describe_agreement(*report.top1, model)) : text;
}

// After `members`.
template <class Report>
Json with_loss(std::vector<Json::Member> members, const Report& report) {
  members.insert(members.end(), {{"error", report.output_errors.empty() ? Json() : Json(worst_error(report))},
                                 {"output_errors", Json::array_of(report.output_errors)},
                                 {"top1_agreement", json_of(report.top1)}});
  return Json::object(members);
}

size_t layers_with(int bits, const ModelReport& report) {
  return std::ranges::count(report.layers, bits, &LayerReport::weight_bits);
}

// One note for each reason.
void note_exceptions(const ModelSummary& model, std::vector<PrecisionReport::Exception> left, std::string_view what) {
  while (!left.empty()) {
    const PrecisionReport::Exception first = left[0];
    const size_t others = std::erase_if(left, [&](const auto& each) { return each.reason == first.reason; }) - 1;
    note(fmt::format("{}: layer {} keeps {} in float32, as {}{}", quote(model.info.name), quote(first.layer), what,
                     first.reason, others > 0 ? fmt::format("; likewise {} more", others) : ""));
  }
}

Json json_of_exceptions(const std::vector<PrecisionReport::Exception>& exceptions) {
  return Json::array_of(exceptions, [](const PrecisionReport::Exception& each) {
    return Json::object({{"name", each.layer}, {"reason", each.reason}});
  });
}

}  // namespace

void declare_precision(CommandLine& line, PrecisionFlags& flags) {
  line.option("--precision", "KIND",
              "Weights for the CPU: fp32 (the default), fp16, bf16, int8-weights or int4;\nor int8, which also makes "
              "the layers' inputs 8-bit",
              [&](const std::string& value) { flags.precision = named<Precision>(kPrecisions, value); });
  line.flag(
      "--narrow-arithmetic",
      "Let matrix products round their inputs: to 8 bits for weights of 8 bits\nor fewer, and to bfloat16 for those",
      flags.narrow_arithmetic);
  line.text(
      "--calibration", "DIR",
      "Pictures, .npy or .npz files that are like real inputs\nint8 and --weight-bits auto need them, and the other "
      "precisions measure their error on them",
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
  require(!flags.folder.empty() || !options.weight_bits.is_automatic,
          "--weight-bits auto needs --calibration, a folder of samples");
  require(!flags.max_error || (!flags.folder.empty() && flags.precision != Precision::kFp32),
          "--max-error needs --calibration, and a --precision other than fp32");
  require(flags.folder.empty() || flags.precision != Precision::kFp32 || options.weight_bits.is_automatic,
          "--calibration needs a --precision other than fp32, or --weight-bits auto");
  require(!flags.method || is_int8, "--calibration-method needs --precision int8");
  require(flags.precision == Precision::kFp32 || options.target != Target::kMxa,
          "--precision is for the CPU, which --target mxa leaves out; the accelerator has --weight-bits");
  options.precision = flags.precision;
  options.narrow_arithmetic = flags.narrow_arithmetic;
  options.calibration.method = flags.method.value_or(options.calibration.method);
  options.calibration.max_error = flags.max_error;
  options.calibration.on_progress = [bar = std::make_shared<std::optional<ProgressBar>>()](size_t done, size_t all) {
    if (done == 0) bar->emplace("trying each layer", all);
    (*bar)->advance();
    if (done + 1 == all) bar->reset();
  };
}

void add_samples_and_pictures(const PrecisionFlags& flags, CompileOptions& options) {
  bool takes_pictures = flags.picture != Preprocessing();
  if (!flags.folder.empty()) {
    // Such as val/tabby/, and no deeper, as links may lead in a circle.
    const InputFolder folder = list_input_folder(flags.folder, 2);
    const bool has_picture = holds_picture(folder);
    if (takes_pictures && !has_picture) with_context([&] { return quote(flags.folder); }, refuse_flags_for_arrays);
    takes_pictures = has_picture;
    options.calibration.samples = [folder](const ModelInfo& model) { return read_samples(folder, model); };
  }
  if (!takes_pictures) return;
  options.preprocessing = [given = flags.picture](const ModelInfo& model) { return preprocessing_for(model, given); };
}

std::string describe_precision(const ModelSummary& model, Precision precision) {
  const PrecisionReport& report = *model.precision;
  std::string text =
      fmt::format("  {} in {} of {}", name_of(precision),
                  report.layers - report.float_layers.size() - report.byte_layers, counted(report.layers, "layer"));
  if (report.byte_layers > 0) text += fmt::format(", and 8 bits in {}", report.byte_layers);
  if (report.output_errors.empty()) {
    return text + fmt::format("; error in the weights up to {:.3g}%, and --calibration would measure the outputs'\n",
                              100 * report.weight_error);
  }
  text += "; " + describe_loss(report, model.network());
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
  if (worst_error(report) > kLargeError && !flags.max_error) {
    note(fmt::format("{}: an error of {:.3g}% is large; --max-error {:g}%{} keeps the worst layers in float32",
                     quote(model.info.name), 100 * worst_error(report), 100 * kLargeError,
                     report.test_samples == 0 ? ", with more samples," : ""));
  }
}

Json json_of_precision(const ModelSummary& model, Precision precision) {
  const PrecisionReport& report = *model.precision;
  return with_loss({{"name", std::string(name_of(precision))},
                    {"layers", report.layers},
                    {"weight_error", report.weight_error},
                    {"float_layers", json_of_exceptions(report.float_layers)},
                    {"float_inputs", json_of_exceptions(report.float_inputs)},
                    {"calibration_samples", report.calibration_samples},
                    {"test_samples", report.test_samples}},
                   report);
}

std::string describe_chosen_bits(const ModelSummary& model, const ModelReport& report) {
  return fmt::format("  weight bits  4 in {}, 8 in {}, 16 in {}; {} on {}\n", counted(layers_with(4, report), "layer"),
                     layers_with(8, report), layers_with(16, report),
                     describe_loss(*model.chosen_bits, model.network()), counted(model.chosen_bits->samples, "sample"));
}

void note_chosen_bits(const ModelSummary& model, const ModelReport& report) {
  const double error = worst_error(*model.chosen_bits);
  if (error <= kLargeError) return;
  const bool can_grow = layers_with(4, report) > 0 && report.estimate->chips < mxa::kChains.back().chips;
  note(fmt::format("{}: an error of {:.3g}% on the accelerator is large{}", quote(model.info.name), 100 * error,
                   can_grow ? "; more --chips would leave fewer layers at 4 bits" : ""));
}

Json json_of_chosen_bits(const ModelSummary& model) {
  return with_loss({{"samples", model.chosen_bits->samples}}, *model.chosen_bits);
}

}  // namespace mxflow::tools
