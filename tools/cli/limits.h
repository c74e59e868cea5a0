// The flags --max-memory and --timeout.
#pragma once

#include "mxflow/limits.h"
#include "tools/cli/command_line.h"

namespace mxflow::tools {

// `timed` says what the timeout is for, such as "a frame".
void declare_limits(CommandLine& line, const std::string& timed, Limits& limits);

}  // namespace mxflow::tools
