// A DFP from MemryX's own compiler.
#pragma once

#include <string>
#include <vector>

#include "runtime/devices/mxa/flows.h"

namespace mxflow::runtime {

struct VendorDfp {
  // Reads the header. The driver is told no length and trusts every byte, so this also checks all that it will read.
  VendorDfp(std::string path, std::vector<std::byte> bytes);

  // What it is and what can run it, to open a message with.
  std::string needs() const;

  std::string path;  // Empty if it came from memory.
  std::vector<std::byte> bytes;
  int chips = 0;
  std::vector<Flows> models;
};

}  // namespace mxflow::runtime
