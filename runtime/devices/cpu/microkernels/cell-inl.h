// What a recurrent cell does after its matrix product, with the usual activations.
#if defined(MXFLOW_KERNELS_CELL_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef MXFLOW_KERNELS_CELL_INL_H
#undef MXFLOW_KERNELS_CELL_INL_H
#else
#define MXFLOW_KERNELS_CELL_INL_H
#endif

#include "runtime/devices/cpu/microkernels/functions-inl.h"

HWY_BEFORE_NAMESPACE();
namespace mxflow::runtime::cpu::HWY_NAMESPACE {

inline void lstm_cell(const float* gates, const float* peepholes, int64_t hidden, float* memory, float* state) {
  along_row(hidden, [&](int64_t j, int64_t lanes) MXFLOW_INLINE_LAMBDA {
    Vector c = load(memory + j, lanes);
    const auto open = [&](int64_t gate) MXFLOW_INLINE_LAMBDA {
      const Vector sum = load(gates + gate * hidden + j, lanes);
      return sigmoid(peepholes != nullptr ? hn::MulAdd(load(peepholes + gate * hidden + j, lanes), c, sum) : sum);
    };
    c = hn::MulAdd(open(2), c, hn::Mul(open(0), tanh(load(gates + 3 * hidden + j, lanes))));
    store(c, memory + j, lanes);
    store(hn::Mul(open(1), tanh(c)), state + j, lanes);
  });
}

inline void gru_cell(const float* inputs, const float* products, const float* bias, const float* previous,
                     int64_t hidden, float* state) {
  along_row(hidden, [&](int64_t j, int64_t lanes) MXFLOW_INLINE_LAMBDA {
    const auto at = [&](const float* row, int64_t gate)
                        MXFLOW_INLINE_LAMBDA { return load(row + gate * hidden + j, lanes); };
    const Vector update = sigmoid(hn::Add(at(inputs, 0), at(products, 0)));
    const Vector reset = sigmoid(hn::Add(at(inputs, 1), at(products, 1)));
    const Vector term = bias != nullptr ? hn::Add(at(products, 2), at(bias, 0)) : at(products, 2);
    const Vector candidate = tanh(hn::MulAdd(reset, term, at(inputs, 2)));
    store(hn::MulAdd(update, at(previous, 0), hn::Mul(hn::Sub(splat(1), update), candidate)), state + j, lanes);
  });
}

}  // namespace mxflow::runtime::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
