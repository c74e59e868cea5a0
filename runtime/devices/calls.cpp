// What the devices all ask of calls.
#include "runtime/devices/calls.h"

#include <algorithm>

#include "dfp-format/base/limits.h"

namespace mxflow::runtime {

std::optional<size_t> position_in_chain(std::span<const Call> calls, const Call& call, const dfp::Fact* previous) {
  dfp::count_work(std::ssize(calls));
  const auto is_made = [&](const dfp::Fact* value) {
    return std::any_of(calls.begin(), calls.end(), [&](const Call& other) { return other.outputs[0] == value; });
  };
  const size_t position = std::find(call.inputs.begin(), call.inputs.end(), previous) - call.inputs.begin();
  const bool is_step = position < call.inputs.size() && call.output().shape == previous->type.shape &&
                       std::count_if(call.inputs.begin(), call.inputs.end(), is_made) == 1;
  return is_step ? std::optional(position) : std::nullopt;
}

std::string describe_window(const std::vector<dfp::WindowAxis>& axes) {
  std::string text;
  for (const dfp::WindowAxis& axis : axes) text += (text.empty() ? "" : "x") + std::to_string(axis.kernel);
  return axes.back().stride > 1 ? text + "/" + std::to_string(axes.back().stride) : text;
}

}  // namespace mxflow::runtime
