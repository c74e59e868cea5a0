// What becomes of a run's outputs: they are saved, and held against expected ones.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "mxflow/runtime.h"
#include "tools/mxrun/comparison.h"

namespace mxflow::tools {

// An empty string stands for a flag that was not given.
struct OutputOptions {
  std::string folder;
  std::string expect_folder;
  std::optional<double> tolerance;

  bool wanted() const { return !folder.empty() || !expect_folder.empty(); }
};

class Outputs {
 public:
  // With `file_names`, each frame has a subfolder of its name. Throws, before any time is spent on frames, if expected
  // outputs are missing, the folder cannot be written, or one of `sources` would be lost.
  Outputs(std::vector<Port> ports, OutputOptions options, std::vector<std::string> file_names,
          const std::vector<std::string>& sources);

  // Takes the outputs for the file with that index, or with 0 those of a run without files.
  void take(size_t file, const std::vector<Tensor>& outputs);

  // Every failure, and the worst result of each output that never failed. Absent if nothing is expected.
  std::optional<std::vector<Verdict>> verdicts() const;
  void fail_on_mismatch() const;

 private:
  void judge(const std::string& subfolder, const std::vector<Tensor>& outputs);

  std::vector<Port> ports_;
  OutputOptions options_;
  std::vector<std::string> subfolders_;         // A run without files has one, which is empty.
  std::vector<std::vector<Verdict>> verdicts_;  // By output, and then one for the files that no output has.
};

}  // namespace mxflow::tools
