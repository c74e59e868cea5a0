// A DFP from MemryX's own compiler.
#pragma once

#include <string>
#include <vector>

#include "dfp-format/base/fail.h"

namespace mxflow::runtime {

// Only its first 8 bytes are ever looked at.
struct VendorDfp {
  std::string name;
  std::string path;              // Absolute.
  std::vector<std::byte> bytes;  // In place of a path.

  // What it is and what can run it, to open a message with.
  std::string needs() const {
    return fmt::format(
        "{} is a DFP from MemryX's own compiler, which only an MX3 can run, through the driver libmemx.so",
        path.empty() ? "the program" : quote(path));
  }
};

}  // namespace mxflow::runtime
