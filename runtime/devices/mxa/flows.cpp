// The ports of one model or partition.
#include "runtime/devices/mxa/flows.h"

#include <algorithm>

#include "dfp-format/accelerator/chip.h"
#include "dfp-format/base/fail.h"

namespace mxflow::runtime {

void Flow::check() const {
  if (number >= mxa::kChip.ports) invalid("a chip has no port {}", number);
  const dfp::Ints& dummies = port.dummy_channels;
  const int64_t channels = port.channels + std::ssize(dummies);
  const double elements = 1.0 * port.height * port.width * port.depth * channels;
  if (std::min({port.height, port.width, port.depth, port.channels}) < 1 || elements > INT32_MAX) {
    invalid("port {} has the size {}x{}x{}x{}", number, port.height, port.width, port.depth, port.channels);
  }
  if (name_of(port.format).empty()) {
    unsupported("port {} has the wire format {}, which mxflow does not know", number, static_cast<int>(port.format));
  }
  if (dummies.empty()) return;
  if (!port.is_grouped()) unsupported("port {} has dummy channels in {}", number, name_of(port.format));
  if (dummies.front() < 0 || dummies.back() >= channels ||
      std::ranges::adjacent_find(dummies, std::greater_equal()) != dummies.end()) {
    invalid("port {} has dummy channels that are out of range or order", number);
  }
}

size_t Flows::frame_bytes() const {
  size_t bytes = 0;
  for (const auto* side : {&inputs, &outputs}) {
    for (const Flow& flow : *side) bytes += flow.port.bytes();
  }
  return bytes;
}

}  // namespace mxflow::runtime
