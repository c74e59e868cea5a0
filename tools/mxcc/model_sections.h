// Sorting out the flags that `--for MODEL` gives to one model.
#pragma once

#include <map>

#include "tools/cli/command_line.h"

namespace mxflow::tools {

using Words = std::vector<const char*>;

struct ModelSections {
  // After a --for, the flags that `model_flags` declares are that model's. All other words are general.
  ModelSections(Words words, const CommandLine& model_flags);

  // By index into `models`, each of which goes by that index, by its path, or by its file's name without the suffix.
  std::map<size_t, Words> by_index(const std::vector<std::string>& models) const;

  Words general;
  std::vector<std::pair<std::string, Words>> named;
};

}  // namespace mxflow::tools
