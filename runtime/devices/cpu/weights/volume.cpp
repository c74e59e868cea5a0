// A sliding window of up to three spatial axes.
#include "runtime/devices/cpu/weights/volume.h"

namespace mxflow::runtime::cpu {

Volume::Volume(std::vector<dfp::WindowAxis> axes) {
  const auto is_trivial = [](const dfp::WindowAxis& axis) {
    return axis.input == 1 && axis.output == 1 && axis.kernel == 1 && axis.pad_begin == 0;
  };
  while (axes.size() > 1 && is_trivial(axes.back())) axes.pop_back();
  x = axes.back();
  if (axes.size() >= 2) y = axes[axes.size() - 2];
  if (axes.size() >= 3) z = axes[axes.size() - 3];
}

}  // namespace mxflow::runtime::cpu
