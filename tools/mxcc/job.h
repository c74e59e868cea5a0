// Compiling as mxcc's flags ask, and saying what came of it. The Python package calls it too.
#pragma once

#include "tools/mxcc/options.h"

namespace mxflow::tools {

// It reads the files that the flags name. `flags.compile.on_stage` is told the stages too.
Compilation compile_as_asked(const CompilerFlags& flags, const std::vector<ModelSource>& models);

// Notes what stays on the CPU, and what loses much.
void note_outcome(const CompilerFlags& flags, const Compilation& compilation, const ProgramReport& report);

// Some lines for each model.
std::string describe_outcome(const CompilerFlags& flags, const Compilation& compilation, const ProgramReport& report);

}  // namespace mxflow::tools
