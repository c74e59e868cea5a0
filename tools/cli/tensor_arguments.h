// Tensors' names and shapes as a command line spells them. Every function throws UsageError on a misspelling.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace mxflow::tools {

// The names between `separator`s, without the spaces around them. A backslash makes the next character, whatever it
// is, part of the name. There is at least one name, and none is empty.
std::vector<std::string> parse_names(std::string_view text, char separator = ',');

struct NamedShape {
  std::string name;                           // Empty if it was left out.
  std::vector<std::optional<int64_t>> sizes;  // An absent size is open.
};

// Such as "image=1,3,?,?", "1x3x224x224" or, for a scalar, "rate=". The name is all that precedes the last '='.
NamedShape parse_named_shape(std::string_view text);

// Adds the shape that `text` spells, unless its input has one already.
void add_named_shape(std::vector<NamedShape>& shapes, std::string_view text);

// Such as "[1,3,?,?]".
std::string describe_sizes(const std::vector<std::optional<int64_t>>& sizes);

}  // namespace mxflow::tools
