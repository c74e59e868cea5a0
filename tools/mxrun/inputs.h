// Making a model's inputs from the files that the command line names, and from random values.
#pragma once

#include <string>
#include <vector>

#include "mxflow/runtime.h"
#include "tools/mxrun/preprocess.h"

namespace mxflow::tools {

struct InputOptions {
  // "NAME=FILE" and "NAME=1,3,224,224". A model with one input needs no "NAME=".
  std::vector<std::string> files;
  std::vector<std::string> shapes;
  PictureOptions picture;
};

struct Inputs {
  std::vector<Tensor> tensors;     // In the model's order.
  std::vector<std::string> paths;  // Of each tensor's file; empty for a random one.
  std::vector<std::string> notes;  // What the user should know, such as a conversion.
};

// The tensors have the ports' types. Whether their shapes fit is left to Stream::prepare.
Inputs make_inputs(const std::vector<Port>& ports, const InputOptions& options);

}  // namespace mxflow::tools
