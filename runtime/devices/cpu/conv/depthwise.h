// A depthwise convolution, a line of outputs at a time.
#pragma once

#include "runtime/devices/cpu/gemm/target.h"
#include "runtime/devices/cpu/weights/volume.h"

namespace mxflow::runtime::cpu {

// Whether `make_depthwise` would take it, and each input channel makes one output.
bool is_plain_depthwise(const Call& call, const Kernels& kernels);

// Its input has as many channels as its output.
class DepthwiseLayer {
 public:
  // Takes the convolution's call and then those of its epilogue, and reserves scratch in `kernel`.
  static std::optional<DepthwiseLayer> of(std::span<const Call> calls, const Target& target, Kernel& kernel);

  const Volume& volume() const { return volume_; }
  const Epilogue& epilogue() const { return epilogue_; }

  // Some channels of a span of one output row. Its pointers are to the first of those channels.
  struct Line {
    Range channels;
    Range span;
    int64_t input_pitch = 0;  // From one pixel to the next.
    float* output = nullptr;
    int64_t output_pitch = 0;
  };

  // `find_row(tap_z, tap_y)` gives the input row that those taps read, or null for padding. The epilogue's steps are
  // left to the caller.
  template <class FindRow>
  void run(const Buffers& buffers, const Line& line, const FindRow& find_row, int thread) const {
    DepthwiseSource* sources = lists_.in(buffers, thread);
    size_t count = 0;
    const float* weights = buffers.input<float>(1) + line.channels.begin;
    for (int64_t tap_z = 0; tap_z < volume_.z.kernel; ++tap_z) {
      for (int64_t tap_y = 0; tap_y < volume_.y.kernel; ++tap_y, weights += volume_.x.kernel * channels_) {
        if (const float* row = find_row(tap_z, tap_y)) sources[count++] = {row, weights};
      }
    }
    run_sources(buffers, line, {sources, count});
  }

 private:
  DepthwiseLayer(const Call& call, Epilogue epilogue, const Target& target, Kernel& kernel);
  void run_sources(const Buffers& buffers, const Line& line, std::span<const DepthwiseSource> sources) const;

  Volume volume_;
  int64_t channels_;
  Epilogue epilogue_;
  void (*depthwise_)(const DepthwiseRow&);
  ThreadScratch<DepthwiseSource> lists_;
};

}  // namespace mxflow::runtime::cpu
