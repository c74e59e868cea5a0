// How the floats of a program for MemryX's SDK stand to the tensor at a port.
#pragma once

#include "mxflow/runtime.h"

namespace mxflow::memryx {

template <class... Parts>
[[noreturn]] void refuse(const Parts&... parts) {
  std::string message;
  (message.append(parts), ...);
  throw Error(ErrorKind::kInvalid, message);
}

// By the axes along which its windows slide, or else by the framework that it comes from. Rows of tokens have them
// last.
bool has_channels_first(const ModelInfo& model);
// The same of its outputs, which it may have transposed.
bool gives_channels_first(const ModelInfo& model);

struct Wire {
  // An open batch is 1, and other open sizes are 0. `is_a_chips` is false beyond a pre- or post-processing model.
  Wire(const Port& port, bool channels_first, bool use_model_shape, bool is_a_chips);

  // As a chip would have it, or the port's own if no chip could.
  std::vector<int64_t> reported_shape() const;

  std::string name;
  ElementType type;
  std::vector<int64_t> shape;
  size_t size = 1;  // Of the caller's buffer.
  bool is_feature_map;
  bool has_channels_first;
  bool gives_channels_first;  // Unless a call says otherwise.
};

}  // namespace mxflow::memryx
