// Vectors of LANES floats, and finding a work-item's place in a tensor.

#define FOR_TASKS(task, count) for (int task = get_local_id(0); task < (count); task += get_local_size(0))

INLINE int divide_up(int a, int b) { return (a + b - 1) / b; }

// The first `count` lanes, and then `rest`.
INLINE vec load_or(GLOBAL const float* source, int count, float rest) {
  if (count >= LANES) return load_whole(source);
  float lanes[LANES];
  vstore((vec)(rest), 0, lanes);
  for (int i = 0; i < count; ++i) lanes[i] = source[i];
  return vload(0, lanes);
}

INLINE vec load(GLOBAL const float* source, int count) { return load_or(source, count, 0.0f); }

INLINE void store(vec value, GLOBAL float* target, int count) {
  if (count >= LANES) {
    store_whole(value, target);
    return;
  }
  float lanes[LANES];
  vstore(value, 0, lanes);
  for (int i = 0; i < count; ++i) target[i] = lanes[i];
}

// The lanes from `count` on become `rest`.
INLINE vec keep_first(vec value, int count, float rest) {
  float numbers[LANES];
  for (int i = 0; i < LANES; ++i) numbers[i] = i;
  return pick(vload(0, numbers) < (float)count, value, rest);
}

// An element of a tensor of kSingle, kHalf or kBrain floats.
INLINE float load_float(GLOBAL const uchar* tensor, int kind, int index) {
  return kind == kSingle ? ((GLOBAL const float*)tensor)[index]
         : kind == kHalf ? vload_half(index, (GLOBAL const half*)tensor)
                         : as_float((uint)((GLOBAL const ushort*)tensor)[index] << 16);
}

// As `load`, from that element on.
INLINE vec load_floats(GLOBAL const uchar* tensor, int kind, int index, int count) {
  if (kind == kSingle) return load((GLOBAL const float*)tensor + index, count);
  float lanes[LANES];
#pragma unroll
  for (int i = 0; i < LANES; ++i) lanes[i] = i < count ? load_float(tensor, kind, index + i) : 0;
  return vload(0, lanes);
}

// A NaN wins these.
INLINE vec least(vec a, vec b) { return pick((b < a) | (b != b), b, a); }
INLINE vec greatest(vec a, vec b) { return pick((b > a) | (b != b), b, a); }

// Divides `number` in place, and returns the remainder.
INLINE int split(int* number, struct Divisor divisor) {
  const uint whole = *number;
  *number = (mul_hi(whole, divisor.magic) + whole) >> divisor.shift;
  return whole - *number * divisor.size;
}

INLINE int3 offsets_of(const struct Loop* loop, int iteration) {
  int3 offsets = MAKE(int3, loop->firsts[0], loop->firsts[1], loop->firsts[2]);
  for (int axis = 0; axis < loop->rank; ++axis) {
    const int index = split(&iteration, loop->sizes[axis]);
    offsets += index * MAKE(int3, loop->strides[axis][0], loop->strides[axis][1], loop->strides[axis][2]);
  }
  return offsets;
}

// The x, y and z of a row's position, and its item of the batch.
INLINE int4 position_of(const struct Window* window, int row) {
  const int x = split(&row, window->x.positions);
  const int y = split(&row, window->y.positions);
  const int z = split(&row, window->z.positions);
  return MAKE(int4, x, y, z, row);
}

// Where the window of that position starts in the input.
INLINE int4 corner_of(const struct Window* window, int4 position) {
  return position * MAKE(int4, window->x.stride, window->y.stride, window->z.stride, 1) +
         MAKE(int4, window->x.origin, window->y.origin, window->z.origin, 0);
}

// The x, y and z of a tap.
INLINE int4 tap_of(const struct Window* window, int tap) {
  const int x = split(&tap, window->x.taps);
  const int y = split(&tap, window->y.taps);
  return MAKE(int4, x, y, tap, 0);
}

INLINE int tap_count(const struct Window* window) {
  return window->x.taps.size * window->y.taps.size * window->z.taps.size;
}

// How far from the corner a tap reads.
INLINE int4 reach_of(const struct Window* window, int4 tap) {
  return tap * MAKE(int4, window->x.dilation, window->y.dilation, window->z.dilation, 0);
}

// The offset of an input pixel, or -1 for one in the padding.
INLINE int input_offset(const struct Window* window, int4 at) {
  if ((uint)at.x >= window->x.input || (uint)at.y >= window->y.input || (uint)at.z >= window->z.input) return -1;
  return (((at.w * window->z.input + at.z) * window->y.input + at.y) * window->x.input + at.x) * window->input_channels;
}

// A tap's number among all the weights'.
INLINE int weight_tap(const struct Window* window, int4 tap) {
  const int z = window->z.first_tap + tap.z * window->z.tap_step;
  const int y = z * window->y.all_taps + window->y.first_tap + tap.y * window->y.tap_step;
  return y * window->x.all_taps + window->x.first_tap + tap.x * window->x.tap_step;
}

INLINE int output_pixel(const struct Window* window, int4 position) {
  const int z = position.w * window->z.output + window->z.first_output + position.z * window->z.output_step;
  const int y = z * window->y.output + window->y.first_output + position.y * window->y.output_step;
  return y * window->x.output + window->x.first_output + position.x * window->x.output_step;
}
