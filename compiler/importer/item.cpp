// What a name in an ONNX graph stands for.
#include "compiler/importer/item.h"

#include "compiler/importer/sequence.h"

namespace mxflow::importer {

ElementKind Item::kind() const {
  if (map) unsupported("a map is not supported here");
  return {sequence ? sequence->element() : tensor->type().element, narrow, text != nullptr};
}

void Item::require_tensor(std::string_view role) const {
  if (!sequence && !map && is_present == nullptr) return;
  invalid("{} must be a tensor, not {}", role, is_present != nullptr ? "an optional" : map ? "a map" : "a sequence");
}

ir::Value* Item::plain_tensor(std::string_view role) const {
  require_tensor(role);
  if (tensor != nullptr && !kind().is_plain()) refuse(kind());
  return tensor;
}

Item Item::with_same_kind(Item other) const {
  other.narrow = narrow;
  other.text = text;
  return other;
}

}  // namespace mxflow::importer
