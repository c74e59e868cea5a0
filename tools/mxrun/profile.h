// Adding up the time that each layer takes.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "mxflow/runtime.h"

namespace mxflow::tools {

// A layer, or all the layers that use one kind of kernel. The figures are for an average frame.
struct ProfileRow {
  Layer layer;
  int64_t layers = 1;
  double milliseconds = 0;
  double share = 0;  // Of the time in all layers, from 0 to 1.

  double gflops_per_second() const { return milliseconds > 0 ? layer.flops / milliseconds / 1e6 : 0; }
  double gigabytes_per_second() const { return milliseconds > 0 ? layer.bytes / milliseconds / 1e6 : 0; }
};

struct Profile {
  std::vector<ProfileRow> layers;   // In the frame's order.
  std::vector<ProfileRow> kernels;  // The slowest first.
  ProfileRow total;
};

// Each stream's thread may call `add` for that stream at any time.
class Profiler {
 public:
  explicit Profiler(int streams) : streams_(streams) {}

  void add(int stream, const LayerRun& run);
  Profile profile(int64_t frames) const;

 private:
  // By stream, then by position in the frame, with the times of all frames added up.
  std::vector<std::vector<ProfileRow>> streams_;
};

}  // namespace mxflow::tools
