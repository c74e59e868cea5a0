// Chains of element-wise steps on floats, and single operators on other types.

// The first step loads.
kernel void chain(TENSOR(result), int rows, int columns, struct Steps steps, OPERANDS) {
  const int vectors = divide_up(columns, LANES);
  const int row = (int)get_global_id(0) / vectors;
  const int column = (int)get_global_id(0) % vectors * LANES;
  if (row >= rows) return;
  const Operands operands = OPERAND_LIST;
  store(apply_steps(&steps, &operands, true, 0, row, column, columns - column),
        ELEMENTS(float, result) + row * columns + column, columns - column);
}

// A float comes as its bits.
INLINE long read_element(global const uchar* tensor, int index, struct Element type) {
  // clang-format off
  switch (type.bytes) {
    case 0: return 0;
    case 1: return type.is_signed ? (long)((global const char*)tensor)[index] : (long)tensor[index];
    case 2: return type.is_signed ? (long)((global const short*)tensor)[index] : (long)((global const ushort*)tensor)[index];
    case 4: return type.is_signed ? (long)((global const int*)tensor)[index] : (long)((global const uint*)tensor)[index];
    default: return ((global const long*)tensor)[index];
  }
  // clang-format on
}

INLINE void write_element(long value, global uchar* tensor, int index, struct Element type) {
  // clang-format off
  switch (type.bytes) {
    case 1: tensor[index] = type.is_bool ? value != 0 : value; break;
    case 2: ((global ushort*)tensor)[index] = value; break;
    case 4: ((global uint*)tensor)[index] = value; break;
    default: ((global long*)tensor)[index] = value;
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

kernel void mixed(TENSOR(a), TENSOR(b), TENSOR(c), TENSOR(result), struct Mixed mixed) {
  if (get_global_id(0) >= mixed.loop.count) return;
  const int3 offsets = offsets_of(&mixed.loop, get_global_id(0));
  const long value = compute(&mixed, read_element(ELEMENTS(uchar, a), offsets.x, mixed.operands[0]),
                             read_element(ELEMENTS(uchar, b), offsets.y, mixed.operands[1]),
                             read_element(ELEMENTS(uchar, c), offsets.z, mixed.operands[2]));
  write_element(value, ELEMENTS(uchar, result), get_global_id(0), mixed.result);
}
