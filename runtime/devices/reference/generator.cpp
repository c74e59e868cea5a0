// Reference kernels of the operators that make a tensor from a few numbers.
#include "dfp-format/core/ops/generator.h"

#include <xxhash.h>

#include <cmath>
#include <numbers>

#include "runtime/devices/reference/arithmetic.h"
#include "runtime/devices/reference/families.h"

namespace mxflow::runtime::reference {
namespace {

Kernel range(const Call& call) {
  return visit_compute_type(call.output().element, [&]<class Value>(std::type_identity<Value>) -> Kernel {
    return {
        [access = Access<Value>(call.output().element), count = call.output().element_count()](const Buffers& buffers) {
          Value start{};
          Value step{};
          access.load(buffers.inputs[0], 0, 1, &start);
          access.load(buffers.inputs[2], 0, 1, &step);
          for (int64_t index = 0; index < count; ++index) {
            const Value value = Wrapping<Value>(start) + Wrapping<Value>(step) * index;
            access.store(buffers.outputs[0], index, 1, &value);
          }
        }};
  });
}

// The bits of a significand. A uniform number has no more, or storing it could round it up to 1.
int precision_of(ElementType type) {
  return type == ElementType::kFloat64   ? 53
         : type == ElementType::kFloat32 ? 24
         : type == ElementType::kFloat16 ? 11
                                         : 8;
}

double fraction(uint64_t bits, int precision) { return std::ldexp(bits >> (64 - precision), -precision); }

// Each element is a hash of its position and the seeds, so it does not depend on how many others there are.
Kernel random(const Call& call) {
  const dfp::Random op = *call.op->as<dfp::Random>();
  return {[op, access = Access<double>(op.element), count = call.output().element_count()](const Buffers& buffers) {
    for (int64_t index = 0; index < count; ++index) {
      const std::array<uint64_t, 4> key{static_cast<uint64_t>(op.seed), buffers.draw.seed, buffers.draw.number,
                                        static_cast<uint64_t>(index)};
      const XXH128_hash_t bits = XXH3_128bits(key.data(), sizeof key);
      // Box and Muller's transform makes a normal number of two uniform ones.
      const double value = op.distribution == dfp::Distribution::kUniform
                               ? fraction(bits.low64, precision_of(op.element))
                               : std::sqrt(-2 * std::log(1 - fraction(bits.low64, 53))) *
                                     std::cos(2 * std::numbers::pi * fraction(bits.high64, 53));
      access.store(buffers.outputs[0], index, 1, &value);
    }
  }};
}

}  // namespace

std::vector<KernelEntry> generator_kernels() { return {{"range", range}, {"random", random}}; }

}  // namespace mxflow::runtime::reference
