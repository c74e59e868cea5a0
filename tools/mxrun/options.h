// mxrun's command line.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tools/inputs/inputs.h"
#include "tools/mxrun/outputs.h"

namespace mxflow::tools {

// An empty string stands for a flag that was not given.
struct RunOptions {
  std::string program;
  std::string model;
  std::string device = "auto";
  int64_t device_timeout_ms = SessionOptions().device_timeout_ms;
  int chips = 0;
  int64_t threads = 0;
  int64_t streams = 1;
  int64_t frames = 0;  // 0 if it was not given.
  int64_t warmup = 3;
  Limits limits;
  InputOptions inputs;
  std::vector<std::string> feedback;
  OutputOptions outputs;
  std::string trace;
  bool no_winograd = false;
  bool half = false;
  bool tf32 = false;
  bool profile = false;
  bool json = false;
};

// Absent if it printed the help or the version. Throws UsageError.
std::optional<RunOptions> parse_run_options(int argc, const char* const* argv);

}  // namespace mxflow::tools
