// mxcc's command line.
#pragma once

#include "mxflow/compiler.h"
#include "tools/mxcc/precision.h"
#include "tools/mxcc/task_flags.h"

namespace mxflow::tools {

struct CompilerFlags {
  std::vector<std::string> models;
  std::string output;  // Empty if no DFP is to be written.
  CompileOptions compile;
  PrecisionFlags precision;
  TaskFlags task;
  std::string weight_bits_file;
  bool emit_ir = false;
  bool verbose = false;
  bool json = false;
};

// Nothing if it only asks for the help or the version, which is then printed.
std::optional<CompilerFlags> parse_compiler_flags(int argc, const char* const* argv);

}  // namespace mxflow::tools
