// What a graph says of itself, beside its nodes.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "mxflow/metadata.h"
#include "mxflow/preprocessing.h"
#include "mxflow/spatial_axis.h"

namespace mxflow::ir {

struct DeclaredDimension {
  int64_t size = -1;  // Negative if it is open.
  std::string name;
};
// What the ONNX model says of an output's shape, or nothing. It is often stale, so it only describes the port.
using DeclaredShape = std::vector<DeclaredDimension>;

// The ways to compute some layers that were fastest on one kind of CPU. They change no result by more than rounding.
struct Tuning {
  std::string cpu;
  std::map<std::string, std::string> methods;  // By kind of layer. The cpu device gives all three texts their meaning.
};

struct Description {
  std::string name;
  std::vector<std::string> symbols;       // The name of each Dim::symbol, for people. It may be empty or repeat.
  std::vector<std::string> input_names;   // One for each of the body's arguments.
  std::vector<std::string> output_names;  // One for each of the body's results.
  Metadata metadata;
  std::vector<SpatialAxis> spatial_axes;
  std::optional<Preprocessing> preprocessing;
  std::vector<DeclaredShape> declared_outputs;  // None, or one for each of the body's results.
  Tuning tuning;
};

}  // namespace mxflow::ir
