// Chains of element-wise steps on floats, and single operators on other types.

// The first step loads.
KERNEL chain(TENSOR(result), int rows, int columns, BY_VALUE(Steps) steps, OPERANDS) {
  const int vectors = divide_up(columns, LANES);
  const int row = (int)get_global_id(0) / vectors;
  const int column = (int)get_global_id(0) % vectors * LANES;
  if (row >= rows) return;
  const Operands operands = OPERAND_LIST;
  store(apply_steps(&steps, &operands, true, 0, row, column, columns - column),
        ELEMENTS(float, result) + row * columns + column, columns - column);
}

// The steps that a library has left of an epilogue. x may be the result.
KERNEL follow(TENSOR(x), TENSOR(result), int kind, int rows, int columns, BY_VALUE(Steps) steps, OPERANDS) {
  const int vectors = divide_up(columns, LANES);
  const int row = (int)get_global_id(0) / vectors;
  const int column = (int)get_global_id(0) % vectors * LANES;
  if (row >= rows) return;
  const Operands operands = OPERAND_LIST;
  finish(&steps, &operands, load_floats(ELEMENTS(uchar, x), kind, row * columns + column, columns - column),
         ELEMENTS(float, result), columns, row, column, columns - column);
}

KERNEL narrow(TENSOR(x), TENSOR(result), int count) {
  if (get_global_id(0) < count)
    vstore_half(ELEMENTS(float, x)[get_global_id(0)], get_global_id(0), ELEMENTS(half, result));
}

// A float comes as the bits of a float32.
INLINE long read_element(GLOBAL const uchar* tensor, int index, struct Element type) {
  if (type.is_float) return as_uint(load_float(tensor, type.float_kind, index));
  // clang-format off
  switch (type.bytes) {
    case 0: return 0;
    case 1: return type.is_signed ? (long)((GLOBAL const signed char*)tensor)[index] : (long)tensor[index];
    case 2: return type.is_signed ? (long)((GLOBAL const short*)tensor)[index] : (long)((GLOBAL const ushort*)tensor)[index];
    case 4: return type.is_signed ? (long)((GLOBAL const int*)tensor)[index] : (long)((GLOBAL const uint*)tensor)[index];
    default: return ((GLOBAL const long*)tensor)[index];
  }
  // clang-format on
}

// To the nearest, with ties to even.
INLINE uint brain_float_of(uint bits) {
  return (bits & 0x7fffffff) > 0x7f800000 ? bits >> 16 | 0x40 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

INLINE void write_element(long value, GLOBAL uchar* tensor, int index, struct Element type) {
  if (type.float_kind == kHalf) {
    vstore_half(as_float((uint)value), index, (GLOBAL half*)tensor);
    return;
  }
  if (type.float_kind == kBrain) value = brain_float_of(value);
  // clang-format off
  switch (type.bytes) {
    case 1: tensor[index] = type.is_bool ? value != 0 : value; break;
    case 2: ((GLOBAL ushort*)tensor)[index] = value; break;
    case 4: ((GLOBAL uint*)tensor)[index] = value; break;
    default: ((GLOBAL long*)tensor)[index] = value;
  }
  // clang-format on
}

INLINE float number_of(long bits) { return as_float((uint)bits); }

INLINE long saturate(long value, struct Element type) {
  const long highest = type.bytes == 8 ? LONG_MAX : (1L << (8 * type.bytes - type.is_signed)) - 1;
  return clamp(value, type.is_signed ? -highest - 1 : 0, highest);
}

// Toward zero, and 0 for NaN.
INLINE long integer_of(float x) { return x != x ? 0 : x >= 0x1p63f ? LONG_MAX : x <= -0x1p63f ? LONG_MIN : (long)x; }

// NaN gives the lowest level.
INLINE long level_of(float x) { return x > -0x1p40f ? (long)rint(min(x, 0x1p40f)) : -(1L << 40); }

// As dfp::Cast defines it, before the result is cut to its width.
INLINE long whole_part(float x, struct Element to) {
  const float limit = to.bytes == 8 ? 0x1p63f : 0x1p31f;
  if (x >= limit && !to.is_signed && to.bytes >= 4) return x < 2 * limit ? (long)(ulong)x : 0;
  return (long)(x >= -limit && x < limit ? x : -limit);
}

INLINE long cast(long x, struct Element from, struct Element to, bool wraps) {
  if (from.is_float == to.is_float) return x;
  if (to.is_float) return as_uint((float)x);
  if (to.is_bool) return number_of(x) != 0;
  return wraps ? whole_part(number_of(x), to) : saturate(integer_of(number_of(x)), to);
}

INLINE long compute(const struct Mixed* mixed, long a, long b, long c) {
  const bool is_float = mixed->operands[0].is_float;
  // clang-format off
  switch (mixed->function) {
    case binary_add: return (ulong)a + (ulong)b;
    case binary_subtract: return (ulong)a - (ulong)b;
    case binary_multiply: return (ulong)a * (ulong)b;
    case binary_minimum: return min(a, b);
    case binary_maximum: return max(a, b);
    case binary_and: return a & b;
    case binary_or: return a | b;
    case binary_xor: return a ^ b;
    case compare_equal: return is_float ? number_of(a) == number_of(b) : a == b;
    case compare_less: return is_float ? number_of(a) < number_of(b) : a < b;
    case compare_less_or_equal: return is_float ? number_of(a) <= number_of(b) : a <= b;
    case kSelect: return a != 0 ? b : c;
    case kQuantize: return saturate(level_of(number_of(a) / number_of(b)) + c, mixed->result);
    case kDequantize: return as_uint((float)(a - c) * number_of(b));
    default: return cast(a, mixed->operands[0], mixed->result, mixed->function == kWrappingCast);
  }
  // clang-format on
}

KERNEL mixed(TENSOR(a), TENSOR(b), TENSOR(c), TENSOR(result), BY_VALUE(Mixed) mixed) {
  if (get_global_id(0) >= mixed.loop.count) return;
  const int3 offsets = offsets_of(&mixed.loop, get_global_id(0));
  const long value = compute(&mixed, read_element(ELEMENTS(uchar, a), offsets.x, mixed.operands[0]),
                             read_element(ELEMENTS(uchar, b), offsets.y, mixed.operands[1]),
                             read_element(ELEMENTS(uchar, c), offsets.z, mixed.operands[2]));
  write_element(value, ELEMENTS(uchar, result), get_global_id(0), mixed.result);
}
