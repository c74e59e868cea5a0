// Feeding a frame's outputs to the next frame's inputs, for models with state.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "mxflow/runtime.h"
#include "tools/inputs/inputs.h"

namespace mxflow::tools {

class Feedback {
 public:
  // Each argument is "OUTPUT=INPUT". Throws if a name is unknown, or an output can never suit its input.
  Feedback(ModelInfo model, const std::vector<std::string>& arguments);

  bool empty() const { return links_.empty(); }
  // The indices of the inputs that are fed.
  std::vector<size_t> inputs() const;

  // Takes over the last frame's `outputs`, leaves spare buffers in their place, and points the fed `inputs` at them.
  // Those views are valid until the next call.
  void carry(std::vector<Tensor>& outputs, std::span<TensorView> inputs);

  // Throws if the first frame's outputs show that a state's starting size was wrongly assumed: a cache that grows
  // would otherwise start with an entry of zeros, and every result would be off.
  void check_start(const Inputs& inputs, const std::vector<Tensor>& outputs) const;

  // Calls `body`, which plans or runs the first frame. If that fails as invalid, the message also names a state whose
  // starting size was assumed.
  void hint_at_start(const Inputs& inputs, const std::function<void()>& body) const;

 private:
  struct Link {
    size_t output;
    size_t input;
  };

  Link parse(const std::string& argument) const;

  ModelInfo model_;
  std::vector<Link> links_;
  std::vector<Tensor> previous_;
};

}  // namespace mxflow::tools
