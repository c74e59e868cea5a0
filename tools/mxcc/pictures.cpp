// The preprocessing that mxcc gives each model.
#include "tools/mxcc/pictures.h"

#include <algorithm>

#include "dfp-format/base/fail.h"
#include "tools/cli/console.h"
#include "tools/cli/picture_flags.h"
#include "tools/inputs/preprocess.h"

namespace mxflow::tools {
namespace {

// 0 if any number will do.
int64_t channels_of(const Preprocessing& given) { return given.mean.size() > 1 || given.deviation.size() > 1 ? 3 : 0; }

}  // namespace

std::optional<Preprocessing> preprocessing_for(const ModelInfo& model, const Preprocessing& given) {
  const auto takes = [&](bool bytes, int64_t channels) {
    return std::ranges::any_of(model.inputs, [&](const Port& port) {
      return (port.type == ElementType::kUint8) == bytes && can_take_picture(port, channels);
    });
  };
  if (takes(false, channels_of(given))) return with_default_scale(given);
  if (takes(true, 0)) {
    if (!given.mean.empty() || !given.deviation.empty()) {
      note(fmt::format("{} takes pictures as uint8, so --mean and --std do not apply", quote(model.name)));
    }
    return Preprocessing{.bgr = given.bgr, .fit = given.fit};
  }
  if (takes(false, 0)) {
    invalid("--mean or --std has 3 values, and its pictures have 1 channel");
  }
  return std::nullopt;
}

void require_use_of(const Preprocessing& given, const std::vector<ModelSummary>& models) {
  const auto keeps_it = [](const ModelSummary& model) { return model.info.preprocessing || model.task; };
  if (given == Preprocessing() || std::ranges::any_of(models, keeps_it)) return;
  invalid("{} are for pictures, and no input is floats or uint8 in NCHW, NHWC, CHW or HWC with 1 or 3 channels",
          kPictureFlags);
}

}  // namespace mxflow::tools
