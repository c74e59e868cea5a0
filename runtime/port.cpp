// Spelling a port's type for people.
#include "dfp-format/fail.h"
#include "mxflow/runtime.h"

namespace mxflow {

std::string describe_type(const Port& port) {
  std::string text = std::string(name_of(port.type)) + '[';
  if (!port.shape) return text + "*]";
  for (const Dimension& dimension : *port.shape) {
    if (&dimension != port.shape->data()) text += ',';
    text += dimension.size ? std::to_string(*dimension.size) : dimension.name.empty() ? "?" : printable(dimension.name);
  }
  return text + ']';
}

}  // namespace mxflow
