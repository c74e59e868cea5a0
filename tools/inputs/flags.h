// The flags that name and prepare inputs.
#pragma once

#include "tools/cli/command_line.h"
#include "tools/inputs/inputs.h"

namespace mxflow::tools {

// --mean, --std, --bgr and --resize.
void declare_pictures(CommandLine& line, PictureOptions& options);
// Those, --input and --input-shape.
void declare_inputs(CommandLine& line, InputOptions& options);

}  // namespace mxflow::tools
