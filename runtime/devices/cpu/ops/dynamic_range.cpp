// The levels that span a tensor, in one pass over it on all threads.
#include <cmath>

#include "dfp-format/core/ops/quantization.h"
#include "runtime/devices/cpu/ops/operators.h"

namespace mxflow::runtime::cpu {

std::optional<Kernel> make_dynamic_range(const Call& call, const Target& target) {
  const int64_t count = call.input(0).element_count();
  if (count == 0) return std::nullopt;
  Kernel kernel{.name = "dynamic range"};
  const ThreadScratch<Clamp> found(kernel, 1, target.threads);
  const Tasks tasks(count, 2 * static_cast<double>(divide_up(count, target.kernels.lanes)), target.threads);
  kernel.run = [=, threads = target.threads, widen = target.integer_kernels.widen_range](const Buffers& buffers) {
    for (int thread = 0; thread < threads; ++thread) *found.in(buffers, thread) = {0, 0};
    tasks.run(buffers, [&](Range part, int thread) {
      widen(buffers.input<float>(0) + part.begin, part.size(), *found.in(buffers, thread));
    });
    Clamp& all = *found.in(buffers, 0);
    for (int thread = 1; thread < threads; ++thread) {
      const std::array bounds{found.in(buffers, thread)->low, found.in(buffers, thread)->high};
      widen(bounds.data(), bounds.size(), all);
    }
    std::tie(*buffers.output<float>(0), *buffers.output<uint8_t>(1)) = dfp::DynamicRange::levels(all.low, all.high);
  };
  return kernel;
}

}  // namespace mxflow::runtime::cpu
