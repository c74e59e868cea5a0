// Depthwise convolution, pooling and resizing. Neighbouring work-items take neighbouring vectors of channels.

// The inputs of those output channels, where each input channel makes `multiplier` of them.
INLINE vec load_repeated(GLOBAL const float* pixel, int channel, int count, int multiplier) {
  if (multiplier == 1) return load(pixel + channel, count);
  float lanes[LANES];
  for (int i = 0; i < LANES; ++i) lanes[i] = i < count ? pixel[(channel + i) / multiplier] : 0;
  return vload(0, lanes);
}

KERNEL depthwise(TENSOR(x), TENSOR(weights), TENSOR(result), BY_VALUE(Window) window, int taps, BY_VALUE(Steps) steps,
                 OPERANDS) {
  const int vectors = divide_up(window.output_channels, LANES);
  const int first_row = (int)get_global_id(0) / vectors * kDepthwiseRun;
  const int channel = (int)get_global_id(0) % vectors * LANES;
  if (first_row >= window.rows) return;
  const int count = window.output_channels - channel;
  const int multiplier = window.output_channels / window.input_channels;
  int4 corners[kDepthwiseRun];
  vec sums[kDepthwiseRun];
#pragma unroll
  for (int i = 0; i < kDepthwiseRun; ++i) {
    corners[i] = corner_of(&window, position_of(&window, min(first_row + i, window.rows - 1)));
    sums[i] = 0;
  }
  for (int number = 0; number < taps; ++number) {
    const int4 tap = tap_of(&window, number);
    const vec weight =
        load(ELEMENTS(float, weights) + weight_tap(&window, tap) * window.output_channels + channel, count);
#pragma unroll
    for (int i = 0; i < kDepthwiseRun; ++i) {
      const int offset = input_offset(&window, corners[i] + reach_of(&window, tap));
      if (offset >= 0) sums[i] += weight * load_repeated(ELEMENTS(float, x) + offset, channel, count, multiplier);
    }
  }
  vec results[kDepthwiseRun];
#pragma unroll
  for (int i = 0; i < kDepthwiseRun; ++i) results[i] = sums[i];
  const Operands operands = OPERAND_LIST;
#pragma unroll 1
  for (int i = 0; i < min((int)kDepthwiseRun, window.rows - first_row); ++i) {
    finish(&steps, &operands, results[i], ELEMENTS(float, result), window.output_channels,
           output_pixel(&window, position_of(&window, first_row + i)), channel, count);
  }
}

KERNEL pool(TENSOR(x), TENSOR(result), BY_VALUE(Window) window, int function, int counts_padding) {
  const int vectors = divide_up(window.output_channels, LANES);
  const int row = (int)get_global_id(0) / vectors;
  const int channel = (int)get_global_id(0) % vectors * LANES;
  if (row >= window.rows) return;
  const int count = window.output_channels - channel;
  const int4 corner = corner_of(&window, position_of(&window, row));
  vec value = function == pool_max ? -INFINITY : 0.0f;
  int inside = 0;
  int padded = 0;
  for (int number = 0; number < tap_count(&window); ++number) {
    const int4 at = corner + reach_of(&window, tap_of(&window, number));
    padded += at.x < window.x.padded_end && at.y < window.y.padded_end && at.z < window.z.padded_end;
    const int offset = input_offset(&window, at);
    if (offset < 0) continue;
    const vec next = load(ELEMENTS(float, x) + offset + channel, count);
    value = function == pool_max ? greatest(value, next) : value + next;
    ++inside;
  }
  if (inside == 0) {
    value = function == pool_max ? -FLT_MAX : 0.0f;
  } else if (function == pool_average) {
    value /= (float)(counts_padding ? padded : inside);
  }
  store(value, ELEMENTS(float, result) + row * window.output_channels + channel, count);
}

// The table has pairs of an index and a weight.
KERNEL resize(TENSOR(x), TENSOR(table), TENSOR(result), BY_VALUE(Resizing) resizing) {
  const int vectors = divide_up(resizing.channels, LANES);
  const int pixel = (int)get_global_id(0) / vectors;
  const int channel = (int)get_global_id(0) % vectors * LANES;
  if (pixel >= resizing.pixels) return;
  const int count = resizing.channels - channel;
  int outer = pixel;
  GLOBAL const int2* along_x =
      ELEMENTS(int2, table) + resizing.x.first_pair + split(&outer, resizing.x.output) * resizing.x.taps;
  GLOBAL const int2* along_y =
      ELEMENTS(int2, table) + resizing.y.first_pair + split(&outer, resizing.y.output) * resizing.y.taps;
  GLOBAL const int2* along_z =
      ELEMENTS(int2, table) + resizing.z.first_pair + split(&outer, resizing.z.output) * resizing.z.taps;
  vec sum = -0.0f;
  for (int z = 0; z < resizing.z.taps; ++z) {
    for (int y = 0; y < resizing.y.taps; ++y) {
      const int line = ((outer * resizing.z.input + along_z[z].x) * resizing.y.input + along_y[y].x) * resizing.x.input;
      const float line_weight = as_float(along_z[z].y) * as_float(along_y[y].y);
      for (int tap = 0; tap < resizing.x.taps; ++tap) {
        const float weight = line_weight * as_float(along_x[tap].y);
        // An infinity that has no weight must make no NaN.
        if (weight != 0)
          sum += weight * load(ELEMENTS(float, x) + (line + along_x[tap].x) * resizing.channels + channel, count);
      }
    }
  }
  store(sum, ELEMENTS(float, result) + pixel * resizing.channels + channel, count);
}
