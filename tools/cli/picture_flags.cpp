// The flags that say how a picture becomes an input.
#include "tools/cli/picture_flags.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "dfp-format/base/fail.h"
#include "tools/cli/console.h"
#include "tools/cli/words.h"

namespace mxflow::tools {
namespace {

using Values = std::vector<double>;

constexpr double kWhite = 255;
constexpr std::array<std::string_view, 3> kFits{"stretch", "letterbox", "crop"};

Values channel_values(std::string_view text) {
  // As they are copied from a model's code or settings.
  const bool bracketed =
      (text.starts_with('[') && text.ends_with(']')) || (text.starts_with('(') && text.ends_with(')'));
  const std::vector<std::string> words = split(bracketed ? text.substr(1, text.size() - 2) : text);
  Values values;
  for (const std::string& word : words) {
    if (const std::optional<double> value = parse_number(word)) values.push_back(*value);
  }
  if (values.size() != words.size() || (values.size() != 1 && values.size() != 3)) {
    throw UsageError(fmt::format("{} is not a number, or three with commas between them", quote(text)));
  }
  return values;
}

Preprocessing::Fit fit_named(const std::string& name) {
  const auto* found = std::ranges::find(kFits, name);
  if (found == kFits.end()) throw UsageError(fmt::format("{} is not stretch, letterbox or crop", quote(name)));
  return static_cast<Preprocessing::Fit>(found - kFits.begin());
}

// The value of white in a range such as "0..1".
double white_of(const std::string& range) {
  for (const char* separator : {"..", "-", ",", ":"}) {
    if (!range.starts_with(fmt::format("0{}", separator))) continue;
    const double white = parse_number(range.substr(1 + std::string_view(separator).size())).value_or(0);
    if (white == 1 || white == kWhite) return white;
  }
  throw UsageError(quote(range) + " is not 0..1 or 0..255");
}

bool has_fraction(const Values& values) {
  return std::ranges::any_of(values, [](double value) { return value != 0 && std::abs(value) < 1; });
}

bool passes_one(const Values& values) {
  return std::ranges::any_of(values, [](double value) { return std::abs(value) > 1; });
}

bool looks_meant_for_unit_pixels(const Values& values) { return has_fraction(values) && !passes_one(values); }

bool is_ambiguous(const Preprocessing& pictures) {
  return looks_meant_for_unit_pixels(pictures.mean) || looks_meant_for_unit_pixels(pictures.deviation);
}

std::string scale_flags(const Preprocessing& pictures) {
  std::vector<std::string> flags;
  if (!pictures.mean.empty()) flags.push_back(fmt::format("--mean {:.9g}", fmt::join(pictures.mean, ",")));
  if (!pictures.deviation.empty()) flags.push_back(fmt::format("--std {:.9g}", fmt::join(pictures.deviation, ",")));
  return join(flags, " ");
}

// Turns values as they were typed into those for pixels of 0 to 255.
void settle_scale(Preprocessing& given, std::optional<double> white) {
  const bool is_beyond_unit = passes_one(given.mean) || passes_one(given.deviation);
  if (is_ambiguous(given) && is_beyond_unit && white != kWhite) {
    throw UsageError(fmt::format(
        "{} mixes values for pixels of 0 to 1 and of 0 to 255; give both for one range, and name it with --pixel-range",
        scale_flags(given)));
  }
  if (!white && is_ambiguous(given)) {
    throw UsageError(fmt::format(
        "these values look meant for pixels of 0 to 1, so write {} --pixel-range 0..1, or 0..255 if they are not",
        scale_flags(given)));
  }
  if (!white) return;
  if (white == 1 && is_beyond_unit) {
    throw UsageError(
        fmt::format("{} is too large for pixels of 0 to 1; write --pixel-range 0..255", scale_flags(given)));
  }
  if (given.mean.empty()) given.mean = {0};
  if (given.deviation.empty()) given.deviation = {1};
  for (Values* values : {&given.mean, &given.deviation}) {
    for (double& value : *values) value *= kWhite / *white;
  }
}

// Whether each channel's values are `near`, if both have any.
bool agree(const Values& given, const Values& stored, bool (*near)(double, double)) {
  if (given.empty() || stored.empty()) return true;
  for (size_t channel = 0; channel < std::max(given.size(), stored.size()); ++channel) {
    if (!near(given[channel % given.size()], stored[channel % stored.size()])) return false;
  }
  return true;
}

}  // namespace

void declare_pictures(CommandLine& line, Preprocessing& given) {
  const auto white = std::make_shared<std::optional<double>>();
  line.option("--mean", "M", "A pixel becomes (pixel - M) / S; one value or one a channel (default 0)",
              [&](const std::string& value) { given.mean = channel_values(value); });
  line.option("--std", "S", "One value or one a channel (default 255, or 1 with --pixel-range)",
              [&](const std::string& value) {
                given.deviation = channel_values(value);
                if (std::ranges::count(given.deviation, 0.0) > 0) throw UsageError("cannot divide by 0");
              });
  line.option("--pixel-range", "R", "The pixels that M and S are for: 0..255 (the default), or 0..1 as in torchvision",
              [white](const std::string& value) { *white = white_of(value); });
  line.flag("--bgr", "Order a picture's channels blue, green, red", given.bgr);
  line.option("--resize", "HOW", "Fit a picture by stretch (the default), letterbox or crop",
              [&](const std::string& value) { given.fit = fit_named(value); });
  line.after_parsing([&given, white] { settle_scale(given, *white); });
}

Preprocessing with_default_scale(Preprocessing pictures) {
  if (pictures.mean.empty()) pictures.mean = {0};
  if (pictures.deviation.empty()) pictures.deviation = {kWhite};
  return pictures;
}

Preprocessing combine(Preprocessing given, const std::optional<Preprocessing>& stored) {
  if (!stored) return given;
  // People round the same constants differently.
  if (!agree(given.mean, stored->mean, [](double a, double b) { return std::abs(a - b) <= 0.5; }) ||
      !agree(given.deviation, stored->deviation, [](double a, double b) { return std::abs(a / b - 1) <= 0.01; }) ||
      (given.bgr && !stored->bgr) || (given.fit && stored->fit && given.fit != stored->fit)) {
    invalid(
        "the program was compiled for pictures with {}, which {} contradicts; if these flags are right, give them to "
        "mxcc and compile it again, and otherwise leave them out",
        flags_of(*stored), flags_of(given));
  }
  if (given.mean.empty()) given.mean = stored->mean;
  if (given.deviation.empty()) given.deviation = stored->deviation;
  given.bgr = stored->bgr;
  if (!given.fit) given.fit = stored->fit;
  return given;
}

std::string flags_of(const Preprocessing& pictures) {
  std::vector<std::string> flags;
  if (std::string scale = scale_flags(pictures); !scale.empty()) flags.push_back(std::move(scale));
  if (is_ambiguous(pictures)) flags.emplace_back("--pixel-range 0..255");
  if (pictures.bgr) flags.emplace_back("--bgr");
  if (pictures.fit) flags.push_back("--resize " + fit_name(*pictures.fit));
  return flags.empty() ? "no flags" : join(flags, " ");
}

std::string fit_name(Preprocessing::Fit fit) { return std::string(kFits[static_cast<size_t>(fit)]); }

}  // namespace mxflow::tools
