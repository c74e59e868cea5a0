// The result of a run, for people and for scripts.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "mxflow/report.h"
#include "tools/mxrun/answers.h"
#include "tools/mxrun/benchmark.h"
#include "tools/mxrun/comparison.h"
#include "tools/mxrun/profile.h"

namespace mxflow::tools {

struct Report {
  const Session& session;
  const Measurement& measurement;
  double load_ms = 0;
  std::optional<double> peak_memory_mb;
  std::optional<Estimate> estimate;
  std::optional<Profile> profile;
  std::optional<std::vector<Verdict>> verdicts;
  std::optional<Answers> answers;
};

// Its last line gives the FPS.
std::string text_of(const Report& report);
std::string json_of(const Report& report);

}  // namespace mxflow::tools
