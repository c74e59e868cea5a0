// Tensors' names and shapes as a command line spells them.
#include "tools/cli/tensor_arguments.h"

#include "dfp-format/base/fail.h"
#include "tools/cli/console.h"
#include "tools/cli/words.h"

namespace mxflow::tools {

std::vector<std::string> parse_names(std::string_view text, char separator) {
  std::vector<std::string> names;
  for (size_t next = 0; next <= text.size(); ++next) {
    std::string& name = names.emplace_back();
    size_t length = 0;  // Without the plain spaces at the end.
    for (; next < text.size() && text[next] != separator; ++next) {
      const bool escaped = text[next] == '\\';
      if (escaped && ++next == text.size()) {
        throw UsageError(fmt::format("{} ends in a backslash; write two for one in a name", quote(text)));
      }
      const bool counts = escaped || kWhiteSpace.find(text[next]) == std::string_view::npos;
      if (counts || !name.empty()) name += text[next];
      if (counts) length = name.size();
    }
    if (length == 0) throw UsageError(fmt::format("a name is missing in {}", quote(text)));
    name.resize(length);
  }
  return names;
}

NamedShape parse_named_shape(std::string_view text) {
  NamedShape shape;
  if (const size_t equals = text.rfind('='); equals != std::string_view::npos) {
    shape.name = text.substr(0, equals);
    text.remove_prefix(equals + 1);
  }
  // The tools print shapes in brackets, and so does much else that people copy them from.
  const bool bracketed = text.starts_with('[') && text.ends_with(']');
  for (const std::string& word : split(bracketed ? text.substr(1, text.size() - 2) : text, ",xX")) {
    const std::optional<int64_t> size = parse_integer(word);
    if (word != "?" && size.value_or(-1) < 0) {
      throw UsageError(fmt::format("{} is not a shape such as 1,3,224,224, with ? for an open size", quote(text)));
    }
    shape.sizes.push_back(size);
  }
  return shape;
}

void add_named_shape(std::vector<NamedShape>& shapes, std::string_view text) {
  NamedShape shape = parse_named_shape(text);
  for (const NamedShape& other : shapes) {
    if (other.name.empty() || shape.name.empty()) throw UsageError("with several shapes, each needs NAME= in front");
    if (other.name == shape.name) throw UsageError(quote(shape.name) + " is given twice");
  }
  shapes.push_back(std::move(shape));
}

std::string describe_sizes(const std::vector<std::optional<int64_t>>& sizes) {
  std::vector<std::string> words;
  words.reserve(sizes.size());
  for (const std::optional<int64_t>& size : sizes) words.push_back(size ? std::to_string(*size) : "?");
  return '[' + join(words, ",") + ']';
}

}  // namespace mxflow::tools
