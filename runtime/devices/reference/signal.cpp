// Reference kernels of the Fourier transform.
#include "dfp-format/core/ops/signal.h"

#include <algorithm>

#include "runtime/devices/reference/arithmetic.h"
#include "runtime/devices/reference/families.h"
#include "runtime/devices/reference/fourier.h"
#include "runtime/devices/reference/scratch.h"

namespace mxflow::runtime::reference {
namespace {

// A tensor as [outer, size, inner, parts].
struct SignalLines {
  int64_t size;
  int64_t inner;
  int64_t parts;

  SignalLines(const dfp::TensorType& type, int64_t axis) : size(type.dim(axis).number()), parts(type.dim(-1).number()) {
    const dfp::Ints sizes = type.sizes();
    inner = dfp::element_count(std::span(sizes).subspan(axis + 1)) / parts;
  }
  int64_t start(int64_t line) const { return (line / inner * size * inner + line % inner) * parts; }
  int64_t stride() const { return inner * parts; }
};

// Between two conjugations, the forward transform is the inverse one.
void transform_back(const Fourier& fourier, int64_t n, bool one_sided, Complex* values) {
  if (one_sided) {
    for (int64_t k = 1; k < n - k; ++k) values[n - k] = std::conj(values[k]);
    // These add nothing to the real parts, other than rounding errors.
    values[0].imag(0);
    if (n % 2 == 0) values[n / 2].imag(0);
  }
  for (int64_t k = 0; k < n; ++k) values[k] = std::conj(values[k]);
  fourier.transform(values);
  for (int64_t k = 0; k < n; ++k) values[k] = std::conj(values[k]) / static_cast<double>(n);
}

Kernel dft(const Call& call) {
  const auto& op = *call.op->as<dfp::Dft>();
  const int64_t axis = *dfp::Dft::axis(call.operands());
  const int64_t n = op.length(call.operands()).number();
  const SignalLines x(call.input(0), axis);
  const SignalLines y(call.output(), axis);
  const int64_t line_count = call.output().element_count() / (y.size * y.parts);
  const int64_t taken = std::min(x.size, n);
  const Access<double> access(call.output().element);
  const auto fourier = std::make_shared<const Fourier>(n);

  Kernel kernel;
  const ScratchArray<double> value_array(kernel, 2 * fourier->room());
  const ScratchArray<double> part_array(kernel, 2 * n);
  kernel.run = [=](const Buffers& buffers) {
    auto* values = reinterpret_cast<Complex*>(value_array.in(buffers));
    double* parts = part_array.in(buffers);
    for (int64_t line = 0; line < line_count; ++line) {
      std::fill_n(parts, 2 * n, 0.0);
      for (int64_t part = 0; part < x.parts; ++part) {
        access.load(buffers.inputs[0], x.start(line) + part, taken, parts + part * n, x.stride());
      }
      for (int64_t k = 0; k < n; ++k) values[k] = {parts[k], parts[n + k]};
      if (op.inverse) {
        transform_back(*fourier, n, op.one_sided, values);
      } else {
        fourier->transform(values);
      }
      for (int64_t k = 0; k < y.size; ++k) {
        parts[k] = values[k].real();
        parts[n + k] = values[k].imag();
      }
      for (int64_t part = 0; part < y.parts; ++part) {
        access.store(buffers.outputs[0], y.start(line) + part, y.size, parts + part * n, y.stride());
      }
    }
  };
  return kernel;
}

}  // namespace

std::vector<KernelEntry> signal_kernels() { return {{"dft", dft}}; }

}  // namespace mxflow::runtime::reference
