// Element-wise steps on a vector in registers. They are data, so that a new model compiles nothing. All work-items take
// the same branches.

#define OPERANDS \
  TENSOR(operand0), TENSOR(operand1), TENSOR(operand2), TENSOR(operand3), TENSOR(operand4), TENSOR(operand5)
#define OPERAND_LIST                                                                \
  {ELEMENTS(float, operand0), ELEMENTS(float, operand1), ELEMENTS(float, operand2), \
   ELEMENTS(float, operand3), ELEMENTS(float, operand4), ELEMENTS(float, operand5)}

typedef struct {
  GLOBAL const float *a, *b, *c, *d, *e, *f;
} Operands;

INLINE GLOBAL const float* operand_of(const Operands* all, int index) {
  return index == 0   ? all->a
         : index == 1 ? all->b
         : index == 2 ? all->c
         : index == 3 ? all->d
         : index == 4 ? all->e
                      : all->f;
}

INLINE vec clamp_between(vec x, float low, float high) {
  x = pick(x < low, low, x);
  return pick(x > high, high, x);
}

INLINE vec sigmoid(vec x) { return 1 / (1 + exp(-x)); }

INLINE vec snap(vec x, float step, float lowest) {
  const vec steps = x / step;
  return clamp_between(pick(steps != steps, lowest, rint(steps)), lowest, lowest + 255) * step;
}

INLINE vec round_to_half(vec x) {
  const vec size = fmin(fmax(fabs(x), 0x1p-14f), 65520);
  return pick(fabs(x) < 65520, ldexp(rint(ldexp(x, 10 - ilogb(size))), ilogb(size) - 10), x);
}

INLINE vec modulo(vec x, vec y) {
  const vec rest = fmod(x, y);
  return pick(signbit(rest) == signbit(y), rest, pick(rest == 0, -rest, rest + y));
}

// What epilogues can do. `y` is a binary function's second operand.
INLINE vec usual_function(int function, vec x, vec y, float alpha, float beta) {
  // clang-format off
  switch (function) {
    case unary_clamp: return clamp_between(x, alpha, beta);
    case unary_exp: return exp(x);
    case unary_sigmoid: return sigmoid(x);
    case unary_silu: return x * sigmoid(x);
    case unary_sqrt: return sqrt(x);
    case unary_abs: return fabs(x);
    case unary_negate: return -x;
    case unary_tanh: return tanh(x);
    case unary_gelu: return x * (0.5f * erfc(-x * M_SQRT1_2_F));
    case unary_gelu_tanh: return x * sigmoid(M_SQRT2_F * M_2_SQRTPI_F * (x + 0.044715f * x * x * x));
    case unary_leaky_relu: return pick(x < 0, alpha * x, x);
    case unary_hard_sigmoid: return clamp_between(alpha * x + beta, 0, 1);
    case unary_hard_swish: return x * clamp_between(x * (1.0f / 6) + 0.5f, 0, 1);
    case unary_snap: return snap(x, alpha, beta);
    case binary_add: return x + y;
    case binary_subtract: return x - y;
    case binary_multiply: return x * y;
    case binary_divide: return x / y;
    case binary_minimum: return least(x, y);
    case binary_maximum: return greatest(x, y);
    case binary_leaky_relu: return pick(x < 0, x * y, x);
    default: return y;  // kLoad
  }
  // clang-format on
}

// The others would only take registers from the kernels that have epilogues.
INLINE vec any_function(int function, vec x, vec y, float alpha, float beta) {
  // clang-format off
  switch (function) {
    case unary_sign: return pick(x > 0, 1, pick(x < 0, -1, x));
    case unary_floor: return floor(x);
    case unary_ceil: return ceil(x);
    case unary_round: return rint(x);
    case unary_round_to_half: return round_to_half(x);
    case unary_log: return log(x);
    case unary_sin: return sin(x);
    case unary_cos: return cos(x);
    case unary_tan: return tan(x);
    case unary_asin: return asin(x);
    case unary_acos: return acos(x);
    case unary_atan: return atan(x);
    case unary_sinh: return sinh(x);
    case unary_cosh: return cosh(x);
    case unary_asinh: return asinh(x);
    case unary_acosh: return acosh(x);
    case unary_atanh: return atanh(x);
    case unary_erf: return erf(x);
    case unary_softplus: return greatest(x, 0) + log1p(exp(-fabs(x)));
    case unary_elu: return pick(x < 0, alpha * expm1(x), x);
    case binary_power: return pow(x, y);
    case binary_remainder: return fmod(x, y);
    case binary_modulo: return modulo(x, y);
    default: return usual_function(function, x, y, alpha, beta);
  }
  // clang-format on
}

// `x` has `count` elements of that row, from that column on.
INLINE vec apply_steps(const struct Steps* steps, const Operands* operands, bool has_any_function, vec x, int row,
                       int column, int count) {
  const int inner = split(&row, steps->row_sizes[0]);
  const int middle = split(&row, steps->row_sizes[1]);
  for (int index = 0; index < steps->count; ++index) {
    const struct ElementStep* step = &steps->steps[index];
    vec y = step->alpha;
    if (step->operand >= 0) {
      GLOBAL const float* source = operand_of(operands, step->operand) + inner * step->row_strides[0] +
                                   middle * step->row_strides[1] + row * step->row_strides[2];
      y = step->column_stride != 0 ? load(source + column, count) : (vec)(*source);
    }
    const vec a = step->is_operand_first ? y : x;
    const vec b = step->is_operand_first ? x : y;
    x = has_any_function ? any_function(step->function, a, b, step->alpha, step->beta)
                         : usual_function(step->function, a, b, step->alpha, step->beta);
  }
  return x;
}

// Takes a vector through an epilogue to its place in a matrix of `columns` columns.
INLINE void finish(const struct Steps* steps, const Operands* operands, vec x, GLOBAL float* matrix, int columns,
                   int row, int column, int count) {
  store(apply_steps(steps, operands, false, x, row, column, count), matrix + row * columns + column, count);
}
