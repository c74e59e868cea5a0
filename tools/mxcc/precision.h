// mxcc's flags for fp16 and int8, and what it reports of them.
#pragma once

#include "mxflow/compiler.h"
#include "tools/cli/command_line.h"
#include "tools/cli/json.h"
#include "tools/inputs/preprocess.h"

namespace mxflow::tools {

struct PrecisionFlags {
  Precision precision = Precision::kFp32;
  std::string folder;
  std::optional<RangeMethod> method;
  std::optional<double> max_error;
  PictureOptions picture;
};

void declare_precision(CommandLine& line, PrecisionFlags& flags);
// Throws UsageError if the flags make no sense together.
void apply_precision(const PrecisionFlags& flags, CompileOptions& options);

// For a model that has a PrecisionReport: a line for the summary, and notes on what the user should know besides.
std::string describe_precision(const ModelSummary& model, Precision precision);
void note_precision(const ModelSummary& model, const PrecisionFlags& flags);
Json json_of_precision(const ModelSummary& model, Precision precision);

}  // namespace mxflow::tools
