// Sorting out the flags that `--for MODEL` gives to one model.
#include "tools/mxcc/model_sections.h"

#include <filesystem>

#include "dfp-format/base/fail.h"
#include "tools/cli/console.h"
#include "tools/cli/words.h"

namespace mxflow::tools {
namespace {

size_t index_of_model(const std::string& name, const std::vector<std::string>& models) {
  std::vector<size_t> found;
  for (size_t index = 0; index < models.size(); ++index) {
    if (name == models[index] || name == std::filesystem::path(models[index]).stem().string() ||
        name == std::to_string(index)) {
      found.push_back(index);
    }
  }
  if (found.size() == 1) return found[0];
  throw UsageError(fmt::format("--for: {} names {} of {}", quote(name), found.empty() ? "none" : "more than one",
                               printable(join(models))));
}

}  // namespace

ModelSections::ModelSections(Words words, const CommandLine& model_flags) {
  for (auto word = words.begin(); word != words.end(); ++word) {
    const std::string text = *word;
    const std::string flag = text.substr(0, text.find('='));
    const bool next_is_value = flag == text && word + 1 != words.end();
    const std::optional<bool> takes_value = flag.starts_with("--") ? model_flags.takes_value(flag) : std::nullopt;
    if (flag == "--for" && (flag != text || next_is_value)) {
      named.emplace_back(next_is_value ? *++word : text.substr(flag.size() + 1), Words());
    } else if (named.empty() || !takes_value) {
      general.push_back(*word);
    } else {
      named.back().second.push_back(*word);
      if (*takes_value && next_is_value) named.back().second.push_back(*++word);
    }
  }
}

std::map<size_t, Words> ModelSections::by_index(const std::vector<std::string>& models) const {
  std::map<size_t, Words> sections;
  for (const auto& [name, words] : named) {
    Words& section = sections[index_of_model(name, models)];
    if (words.empty()) throw UsageError(fmt::format("--for {} is followed by no flag for one model", quote(name)));
    section.insert(section.end(), words.begin(), words.end());
  }
  return sections;
}

}  // namespace mxflow::tools
