// mxcc's flags for precisions and samples, and what it reports of the losses.
#pragma once

#include "mxflow/compiler.h"
#include "tools/cli/command_line.h"
#include "tools/cli/json.h"

namespace mxflow::tools {

struct PrecisionFlags {
  Precision precision = Precision::kFp32;
  bool narrow_arithmetic = false;
  std::string folder;
  std::optional<RangeMethod> method;
  std::optional<double> max_error;
  Preprocessing picture;
};

void declare_precision(CommandLine& line, PrecisionFlags& flags);
// Throws UsageError if the flags make no sense together.
void apply_precision(const PrecisionFlags& flags, CompileOptions& options);
// Lists the folder of samples, and has `options` read them and keep the pictures' preprocessing.
void add_samples_and_pictures(const PrecisionFlags& flags, CompileOptions& options);

// For a model that has a PrecisionReport: a line for the summary, and notes on what the user should know besides.
std::string describe_precision(const ModelSummary& model, Precision precision);
void note_precision(const ModelSummary& model, const PrecisionFlags& flags);
Json json_of_precision(const ModelSummary& model, Precision precision);

// The same for a model that has a ChosenBitsReport.
std::string describe_chosen_bits(const ModelSummary& model, const ModelReport& report);
void note_chosen_bits(const ModelSummary& model, const ModelReport& report);
Json json_of_chosen_bits(const ModelSummary& model);

}  // namespace mxflow::tools
