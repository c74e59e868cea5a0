// What the compiler puts around a network, so that the program takes a picture and gives an answer.
//
// Its one input is `picture`: uint8 [height, width, 3], red first, of any size. Its outputs are best first:
//   kClassify  `scores` float32 [k], and `classes` int64 [k].
//   kDetect    `boxes` float32 [n, 4], with the left, top, right and bottom in the picture's pixels; `scores`;
//   `classes`.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "mxflow/export.h"
#include "mxflow/preprocessing.h"

namespace mxflow {

// What it leaves out comes from the model's metadata, or is as the model's family has it.
struct Task {
  enum class Kind : uint8_t { kClassify, kDetect };

  Kind kind = Kind::kDetect;
  // Unless it has a mean or a deviation, those and the order of the channels are the model's own.
  Preprocessing pictures;
  std::vector<std::string> labels;  // By class.

  std::optional<int64_t> top;  // How many classes a classifier gives.

  std::string decoder;  // The layout of a detector's outputs, from `decoder_names`.
  std::optional<double> min_score;
  std::optional<double> max_overlap;  // Of two boxes of one class, as intersection over union.
  std::optional<int64_t> max_boxes;
};

MXFLOW_API std::vector<std::string> decoder_names();

// From UTF-8 with a label on each line, perhaps after its number; or from a list or dictionary of JSON or Python.
MXFLOW_API std::vector<std::string> parse_labels(std::string_view text);

}  // namespace mxflow
