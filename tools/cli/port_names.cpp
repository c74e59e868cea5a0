// Finding a model's inputs and outputs by the names on the command line.
#include "tools/cli/port_names.h"

#include "dfp-format/base/fail.h"
#include "dfp-format/platform/files.h"
#include "tools/cli/console.h"

namespace mxflow::tools {
namespace {

bool exists(const std::string& path) { return platform::status_of(path).has_value(); }

std::string list_names(const std::vector<Port>& ports, std::string_view kind) {
  if (ports.empty()) return fmt::format("it has no {}s", kind);
  std::vector<std::string> names;
  names.reserve(ports.size());
  for (const Port& port : ports) names.push_back(quote(port.name));
  return fmt::format("its {}{} {}", kind, ports.size() == 1 ? " is" : "s are", join(names));
}

}  // namespace

size_t find_port(const std::vector<Port>& ports, const std::string& name, std::string_view kind) {
  for (size_t index = 0; index < ports.size(); ++index) {
    if (ports[index].name == name) return index;
  }
  if (!name.empty()) invalid("the model has no {} named {}; {}", kind, quote(name), list_names(ports, kind));
  if (ports.size() != 1) invalid("put NAME= in front to choose the model's {}; {}", kind, list_names(ports, kind));
  return 0;
}

std::pair<size_t, std::string> split_input_path(const std::vector<Port>& inputs, const std::string& argument) {
  std::optional<std::pair<size_t, std::string>> best;
  std::pair<bool, size_t> best_rank;
  const auto consider = [&](size_t index, size_t skipped) {
    std::string path = argument.substr(skipped);
    const std::pair rank{exists(path), skipped};
    if (best && rank <= best_rank) return;
    best = {index, std::move(path)};
    best_rank = rank;
  };
  for (size_t index = 0; index < inputs.size(); ++index) {
    if (argument.starts_with(inputs[index].name + '=')) consider(index, inputs[index].name.size() + 1);
  }
  if (inputs.size() == 1 && exists(argument)) consider(0, 0);
  if (best) return *best;
  const size_t equals = argument.find('=');
  if (equals == std::string::npos) return {find_port(inputs, "", "input"), argument};
  return {find_port(inputs, argument.substr(0, equals), "input"), argument.substr(equals + 1)};
}

}  // namespace mxflow::tools
