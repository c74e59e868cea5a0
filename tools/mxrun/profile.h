// Adding up the time that each layer takes.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "mxflow/runtime.h"

namespace mxflow::tools {

// A layer, or all the layers that use one kind of kernel. The figures are for an average frame. A layer whose kernel
// changes with its shapes has a row for each kernel.
struct ProfileRow {
  std::string name;
  std::string operators;
  std::string kernel;
  std::string device;  // As Layer::device.
  // A size is absent if it differed from run to run, and the whole shape if its rank did.
  std::optional<std::vector<std::optional<int64_t>>> output_shape;
  int64_t layers = 1;
  double runs = 0;
  double flops = 0;
  double bytes = 0;
  double milliseconds = 0;
  double share = 0;  // Of the time in all layers, from 0 to 1.

  double gflops_per_second() const { return milliseconds > 0 ? flops / milliseconds / 1e6 : 0; }
  double gigabytes_per_second() const { return milliseconds > 0 ? bytes / milliseconds / 1e6 : 0; }
};

struct Profile {
  std::vector<ProfileRow> layers;   // Those that ran, in the graph's order.
  std::vector<ProfileRow> kernels;  // The slowest first.
  ProfileRow total;
  std::optional<double> device_share;  // Of the arithmetic, if a device with memory of its own took part.
};

// Each stream's thread may call `add` for that stream at any time.
class Profiler {
 public:
  explicit Profiler(int streams) : streams_(streams) {}

  void add(int stream, const LayerRun& run);
  Profile profile(int64_t frames) const;

 private:
  // By stream, then by the layer's id, with the figures of all frames added up.
  std::vector<std::map<size_t, std::vector<ProfileRow>>> streams_;
};

}  // namespace mxflow::tools
