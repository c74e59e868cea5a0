// The ports of one model or partition, as a driver numbers them.
#pragma once

#include <vector>

#include "dfp-format/accelerator/wire.h"

namespace mxflow::runtime {

struct Flow {
  uint8_t number;
  mxa::WirePort port;

  // Throws unless mxflow can stream it.
  void check() const;
};

struct Flows {
  std::vector<Flow> inputs;
  std::vector<Flow> outputs;

  size_t frame_bytes() const;
};

}  // namespace mxflow::runtime
