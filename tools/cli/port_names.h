// Finding a model's inputs and outputs by the names on the command line.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "mxflow/runtime.h"

namespace mxflow::tools {

// The index of the port with that name, or of the only port if the name is empty. Otherwise it throws, and lists the
// names. `kind` is "input" or "output".
size_t find_port(const std::vector<Port>& ports, const std::string& name, std::string_view kind);

// Splits "NAME=PATH" into an input's index and the path. Both may hold '=', so the inputs' names decide: the longest
// that fits, though a reading that gives an existing file comes first.
std::pair<size_t, std::string> split_input_path(const std::vector<Port>& inputs, const std::string& argument);

}  // namespace mxflow::tools
