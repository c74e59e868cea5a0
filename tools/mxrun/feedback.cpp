// Feeding a frame's outputs to the next frame's inputs.
#include "tools/mxrun/feedback.h"

#include <algorithm>

#include "dfp-format/core/tensor_type.h"
#include "runtime/engine/plan/ports.h"
#include "tools/cli/console.h"
#include "tools/cli/port_names.h"

namespace mxflow::tools {
namespace {

bool may_feed(const Port& output, const Port& input) {
  if (output.type != input.type) return false;
  if (!output.shape || !input.shape) return true;
  return std::equal(output.shape->begin(), output.shape->end(), input.shape->begin(), input.shape->end(),
                    [](const Dimension& a, const Dimension& b) { return !a.size || !b.size || a.size == b.size; });
}

[[noreturn]] void refuse(const Port& output, const std::string& type, const Port& input) {
  invalid("--feedback: output {} is {}, and input {} takes {}", quote(output.name), type, quote(input.name),
          describe_type(input));
}

}  // namespace

Feedback::Feedback(ModelInfo model, const std::vector<std::string>& arguments) : model_(std::move(model)) {
  for (const std::string& argument : arguments) {
    const Link link = with_context([&] { return "--feedback " + quote(argument); }, [&] { return parse(argument); });
    const Port& output = model_.outputs[link.output];
    const Port& input = model_.inputs[link.input];
    if (!may_feed(output, input)) refuse(output, describe_type(output), input);
    for (const Link& other : links_) {
      if (other.input == link.input) throw UsageError("--feedback is given twice for input " + quote(input.name));
    }
    links_.push_back(link);
  }
}

// Names may hold '=', so the model's names decide. Backslashes are needed only where two readings fit.
Feedback::Link Feedback::parse(const std::string& argument) const {
  std::vector<Link> readings;
  for (size_t output = 0; output < model_.outputs.size(); ++output) {
    const std::string start = model_.outputs[output].name + '=';
    for (size_t input = 0; argument.starts_with(start) && input < model_.inputs.size(); ++input) {
      if (argument == start + model_.inputs[input].name) readings.push_back({output, input});
    }
  }
  if (readings.size() == 1) return readings[0];
  const std::vector<std::string> names = parse_names(argument, '=');
  if (names.size() != 2) {
    throw UsageError(
        fmt::format("--feedback: {} is not one OUTPUT=INPUT; write \\= for an = in a name", quote(argument)));
  }
  return {find_port(model_.outputs, names[0], "output"), find_port(model_.inputs, names[1], "input")};
}

std::vector<size_t> Feedback::inputs() const {
  std::vector<size_t> indices;
  indices.reserve(links_.size());
  for (const Link& link : links_) indices.push_back(link.input);
  return indices;
}

void Feedback::carry(std::vector<Tensor>& outputs, std::span<TensorView> inputs) {
  previous_.swap(outputs);
  for (const Link& link : links_) {
    const Tensor& state = previous_[link.output];
    if (!runtime::fits(model_.inputs[link.input], state.shape())) {
      refuse(model_.outputs[link.output], dfp::to_string(dfp::TensorType::of(state)), model_.inputs[link.input]);
    }
    inputs[link.input] = state.view();
  }
}

void Feedback::check_start(const Inputs& inputs, const std::vector<Tensor>& outputs) const {
  for (const Link& link : links_) {
    const dfp::Ints& shape = outputs[link.output].shape();
    const std::string& name = model_.inputs[link.input].name;
    for (const size_t axis : inputs.assumed_axes(link.input)) {
      if (axis >= shape.size() || shape[axis] == 1) continue;
      invalid(
          "the state {} changes its size on axis {}, so give its first shape with --input-shape {}, where 0 makes "
          "an empty cache",
          quote(name), axis, quote(name + "=SIZE,SIZE,..."));
    }
  }
}

void Feedback::hint_at_start(const Inputs& inputs, const std::function<void()>& body) const {
  try {
    body();
  } catch (const Error& error) {
    for (const Link& link : links_) {
      if (error.kind() != ErrorKind::kInvalid || inputs.assumed_axes(link.input).empty()) continue;
      const std::string& name = model_.inputs[link.input].name;
      invalid("{}; the state {} started as zeros, with 1 for its open sizes, so try --input-shape {}", error.what(),
              quote(name), quote(name + "=SIZE,SIZE,..."));
    }
    throw;
  }
}

}  // namespace mxflow::tools
