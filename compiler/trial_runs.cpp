// Running a model on the CPU while compiling it.
#include "compiler/trial_runs.h"

#include <cmath>

#include "dfp-format/machine.h"
#include "runtime/devices/cpu/cpu_device.h"

namespace mxflow {

// Without Winograd's method, a model loads faster. Integers lose the most, and the same on every CPU.
std::unique_ptr<Stream> open_trial_stream(const dfp::Model& model) {
  namespace cpu = runtime::cpu;
  const auto device = cpu::make_device(cpu::chosen_isa(), false, cpu::level2_cache_bytes(), cpu::Arithmetic::kIntegers);
  return std::move(device->prepare(model)->open_streams(1, dfp::available_processors())[0]);
}

void RelativeError::add(const Tensor& actual, const Tensor& exact) {
  const std::vector<double> wanted = dfp::to_doubles(exact.view());
  const std::vector<double> got =
      actual.shape() == exact.shape() ? dfp::to_doubles(actual.view()) : std::vector<double>(wanted.size());
  for (size_t i = 0; i < wanted.size(); ++i) {
    if (!std::isfinite(wanted[i])) continue;
    is_broken_ = is_broken_ || !std::isfinite(got[i]);
    const double difference = std::isfinite(got[i]) ? got[i] - wanted[i] : 0;
    noise_ += difference * difference;
    signal_ += wanted[i] * wanted[i];
  }
}

double RelativeError::value() const {
  return std::max(signal_ > 0 ? std::sqrt(noise_ / signal_) : noise_ > 0 ? 1 : 0, is_broken_ ? 1.0 : 0.0);
}

}  // namespace mxflow
