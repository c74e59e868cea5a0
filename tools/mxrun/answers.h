// What a program says of a picture: its best classes, or its boxes.
#pragma once

#include <array>
#include <map>

#include "mxflow/runtime.h"
#include "tools/cli/json.h"

namespace mxflow::tools {

bool has_task(const ModelInfo& model);

class Answers {
 public:
  // Nothing unless the model has a task, or its only output is a list of scores.
  static std::optional<Answers> of(const ModelInfo& model);

  // `file` is empty unless the pictures come from a folder.
  void take(size_t index, const std::string& file, const std::vector<Tensor>& outputs);

  std::string text() const;
  Json json() const;

 private:
  struct Finding {
    int64_t number = 0;  // Of its class.
    double score = 0;
    std::optional<std::array<double, 4>> box;
  };
  struct Answer {
    std::string file;
    std::vector<Finding> findings;
  };

  std::vector<Finding> findings_in(const std::vector<Tensor>& outputs) const;
  std::optional<std::string> label_of(const Finding& finding) const;

  bool has_task_ = false;
  std::vector<std::string> labels_;
  std::map<size_t, Answer> answers_;
};

}  // namespace mxflow::tools
