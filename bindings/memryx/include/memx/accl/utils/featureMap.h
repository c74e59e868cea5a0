// One input or output of a frame, as a callback gets it.
#pragma once

#include <functional>

#include "memx/accl/utils/mxTypes.h"

namespace MX::Utils {

// Failures are thrown, so there is no other.
enum MX_status { MX_STATUS_OK = 0 };

}  // namespace MX::Utils

namespace mxflow {
class Tensor;
}

namespace mxflow::memryx {

struct Wire;

// It is valid until its callback returns. The data is floats, whatever the port's type, and in the order that
// `use_model_shape` chose. `channel_first` overrides that, except beyond a pre- or post-processing model.
class __attribute__((visibility("default"))) FeatureMap {
 public:
  FeatureMap(const Wire& wire, Tensor& tensor) : wire_(&wire), tensor_(&tensor) {}

  MX::Utils::MX_status set_data(const float* data) const;
  MX::Utils::MX_status set_data(const float* data, bool channel_first) const;
  // It fills all of the port's size: an output that came out smaller is followed by zeros.
  MX::Utils::MX_status get_data(float* data) const;
  MX::Utils::MX_status get_data(float* data, bool channel_first) const;
  // As in MxModelInfo's `featuremap_shapes`.
  std::vector<int64_t> shape() const;

 private:
  const Wire* wire_;
  Tensor* tensor_;
};

using Callback = std::function<bool(std::vector<const FeatureMap*>, int stream_id)>;

}  // namespace mxflow::memryx

namespace MX::Types {

using callback_t = mxflow::memryx::Callback;

// SDK 1 spelt it FeatureMap<float>, and no name can be both.
#ifdef MXFLOW_MEMRYX_SDK1
template <class Element>
using FeatureMap = std::enable_if_t<std::is_same_v<Element, float>, mxflow::memryx::FeatureMap>;
#else
using FeatureMap = mxflow::memryx::FeatureMap;
#endif

}  // namespace MX::Types
