// Adding up the time that each layer takes.
#include "tools/mxrun/profile.h"

#include <algorithm>

#include "tools/mxrun/benchmark.h"

namespace mxflow::tools {
namespace {

void add_to(ProfileRow& sum, const ProfileRow& row) {
  sum.layers += row.layers;
  sum.milliseconds += row.milliseconds;
  sum.layer.flops += row.layer.flops;
  sum.layer.bytes += row.layer.bytes;
}

ProfileRow& row_for(std::vector<ProfileRow>& kernels, const std::string& kernel) {
  for (ProfileRow& row : kernels) {
    if (row.layer.kernel == kernel) return row;
  }
  return kernels.emplace_back(ProfileRow{.layer = {.kernel = kernel}, .layers = 0});
}

}  // namespace

void Profiler::add(int stream, const LayerRun& run) {
  std::vector<ProfileRow>& rows = streams_[stream];
  if (run.id >= rows.size()) {
    rows.resize(run.id + 1);
    rows.back().layer = run.layer;
  }
  rows[run.id].milliseconds += milliseconds(run.end - run.start);
}

Profile Profiler::profile(int64_t frames) const {
  Profile profile{.total = {.layers = 0}};
  for (const std::vector<ProfileRow>& rows : streams_) {
    for (size_t position = 0; position < rows.size(); ++position) {
      if (position == profile.layers.size()) profile.layers.push_back({.layer = rows[position].layer});
      profile.layers[position].milliseconds += rows[position].milliseconds / static_cast<double>(frames);
    }
  }
  for (const ProfileRow& row : profile.layers) {
    add_to(row_for(profile.kernels, row.layer.kernel), row);
    add_to(profile.total, row);
  }
  std::sort(profile.kernels.begin(), profile.kernels.end(),
            [](const ProfileRow& a, const ProfileRow& b) { return a.milliseconds > b.milliseconds; });
  if (profile.total.milliseconds > 0) {
    for (ProfileRow& row : profile.layers) row.share = row.milliseconds / profile.total.milliseconds;
    for (ProfileRow& row : profile.kernels) row.share = row.milliseconds / profile.total.milliseconds;
    profile.total.share = 1;
  }
  return profile;
}

}  // namespace mxflow::tools
