// The flags that name and prepare inputs.
#include "tools/inputs/flags.h"

#include <algorithm>

#include "dfp-format/fail.h"
#include "tools/cli/console.h"
#include "tools/cli/words.h"

namespace mxflow::tools {
namespace {

std::vector<double> channel_values(const std::string& text) {
  const std::vector<std::string> words = split(text);
  std::vector<double> values;
  for (const std::string& word : words) {
    if (const std::optional<double> value = parse_number(word)) values.push_back(*value);
  }
  if (values.empty() || values.size() != words.size()) {
    throw UsageError(fmt::format("{} is not a number, or numbers with commas between them", quote(text)));
  }
  return values;
}

Fit fit_named(const std::string& name) {
  if (name == "stretch") return Fit::kStretch;
  if (name == "letterbox") return Fit::kLetterbox;
  if (name == "crop") return Fit::kCrop;
  throw UsageError(fmt::format("{} is not stretch, letterbox or crop", quote(name)));
}

}  // namespace

void declare_pictures(CommandLine& line, PictureOptions& options) {
  line.option("--mean", "M", "A pixel becomes (pixel - M) / S; one value or one a channel (default 0)",
              [&](const std::string& value) { options.mean = channel_values(value); });
  line.option("--std", "S", "One value or one a channel (default 255)", [&](const std::string& value) {
    const std::vector<double>& values = options.deviation = channel_values(value);
    if (std::find(values.begin(), values.end(), 0.0) != values.end()) throw UsageError("cannot divide by 0");
  });
  line.flag("--bgr", "Order a picture's channels blue, green, red", options.bgr);
  line.option("--resize", "HOW", "Fit a picture by stretch (the default), letterbox or crop",
              [&](const std::string& value) { options.fit = fit_named(value); });
}

void declare_inputs(CommandLine& line, InputOptions& options) {
  line.option("--input", "NAME=FILE",
              "A .npy file, a picture, or a folder with one for each frame\nA single input needs no NAME=; inputs not "
              "given get seeded random values",
              [&](const std::string& value) { options.files.push_back(value); });
  line.option("--input-shape", "NAME=SHAPE", "Sizes for open dimensions, as 1,3,224,224 or 1x3x224x224",
              [&](const std::string& value) { add_named_shape(options.shapes, value); });
  declare_pictures(line, options.picture);
}

}  // namespace mxflow::tools
