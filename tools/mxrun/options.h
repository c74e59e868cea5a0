// mxrun's command line.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "tools/mxrun/inputs.h"

namespace mxflow::tools {

// An empty string stands for a flag that was not given.
struct RunOptions {
  std::string program;
  std::string model;
  std::string device = "auto";
  int64_t threads = 0;
  int64_t streams = 1;
  int64_t frames = 100;
  int64_t warmup = 3;
  InputOptions inputs;
  std::string output_folder;
  std::string expect_folder;
  std::optional<double> tolerance;
  std::string trace;
  bool profile = false;
  bool json = false;
};

// Absent if it printed the help or the version. Throws UsageError.
std::optional<RunOptions> parse_run_options(int argc, const char* const* argv);

}  // namespace mxflow::tools
