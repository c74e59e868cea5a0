// Adding up the time that each layer takes.
#include "tools/mxrun/profile.h"

#include <algorithm>

#include "tools/mxrun/benchmark.h"

namespace mxflow::tools {
namespace {

void add_figures(ProfileRow& sum, const ProfileRow& row) {
  sum.runs += row.runs;
  sum.flops += row.flops;
  sum.bytes += row.bytes;
  sum.milliseconds += row.milliseconds;
}

// Leaves open whatever the row's shape and `sizes` disagree on.
template <class Size>
void merge_shape(ProfileRow& row, const std::vector<Size>& sizes) {
  if (row.output_shape && row.output_shape->size() != sizes.size()) row.output_shape.reset();
  for (size_t axis = 0; row.output_shape && axis < sizes.size(); ++axis) {
    if ((*row.output_shape)[axis] != sizes[axis]) (*row.output_shape)[axis].reset();
  }
}

// The row for the kernel and the device of `like`, which `make` gives if there is none yet.
template <class Like, class Make>
ProfileRow& row_for(std::vector<ProfileRow>& rows, const Like& like, const Make& make) {
  for (ProfileRow& row : rows) {
    if (row.kernel == like.kernel && row.device == like.device) return row;
  }
  return rows.emplace_back(make());
}

void merge(std::vector<ProfileRow>& rows, const ProfileRow& row) {
  ProfileRow& sum =
      row_for(rows, row, [&] { return ProfileRow{row.name, row.operators, row.kernel, row.device, row.output_shape}; });
  add_figures(sum, row);
  if (row.output_shape) {
    merge_shape(sum, *row.output_shape);
  } else {
    sum.output_shape.reset();
  }
}

}  // namespace

void Profiler::add(int stream, const LayerRun& run) {
  const Layer& layer = run.layer;
  ProfileRow& row = row_for(streams_[stream][run.id], layer, [&] {
    ProfileRow first{layer.name, layer.operators, layer.kernel, layer.device};
    first.output_shape.emplace(layer.output_shape.begin(), layer.output_shape.end());
    return first;
  });
  merge_shape(row, layer.output_shape);
  row.runs += 1;
  row.flops += layer.flops;
  row.bytes += layer.bytes;
  row.milliseconds += milliseconds(run.end - run.start);
}

Profile Profiler::profile(int64_t frames) const {
  std::map<size_t, std::vector<ProfileRow>> layers;
  for (const auto& stream : streams_) {
    for (const auto& [id, rows] : stream) {
      for (const ProfileRow& row : rows) merge(layers[id], row);
    }
  }
  Profile profile{.total = {.layers = std::ssize(layers)}};
  for (auto& [id, rows] : layers) {
    for (ProfileRow& row : rows) {
      for (double* figure : {&row.runs, &row.flops, &row.bytes, &row.milliseconds}) {
        *figure /= static_cast<double>(frames);
      }
      ProfileRow& kernel = row_for(profile.kernels, row,
                                   [&] { return ProfileRow{.kernel = row.kernel, .device = row.device, .layers = 0}; });
      ++kernel.layers;
      add_figures(kernel, row);
      add_figures(profile.total, row);
      profile.layers.push_back(std::move(row));
    }
  }
  std::sort(profile.kernels.begin(), profile.kernels.end(),
            [](const ProfileRow& a, const ProfileRow& b) { return a.milliseconds > b.milliseconds; });
  for (const ProfileRow& row : profile.kernels) {
    if (!row.device.empty())
      profile.device_share = profile.device_share.value_or(0) + row.flops / std::max(profile.total.flops, 1.0);
  }
  if (profile.total.milliseconds > 0) {
    for (ProfileRow& row : profile.layers) row.share = row.milliseconds / profile.total.milliseconds;
    for (ProfileRow& row : profile.kernels) row.share = row.milliseconds / profile.total.milliseconds;
    profile.total.share = 1;
  }
  return profile;
}

}  // namespace mxflow::tools
