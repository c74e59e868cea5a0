// Matrix products, and convolutions as products whose left matrix is never written out.
//
// A work-group of GROUP_ROWS by GROUP_COLUMNS items makes a tile, of which each item holds ROWS by VECTORS vectors in
// registers. With a DEPTH, the operands pass through local memory in blocks of that many. Without, the items read them
// where they lie, which suits a device whose local memory is only its cache.

#define ITEMS (GROUP_ROWS * GROUP_COLUMNS)
#define TILE_ROWS (GROUP_ROWS * ROWS)
#define TILE_VECTORS (GROUP_COLUMNS * VECTORS)
#define FOR_EACH_ROW _Pragma("unroll") for (int row = 0; row < ROWS; ++row)
#define FOR_EACH_VECTOR _Pragma("unroll") for (int vector = 0; vector < VECTORS; ++vector)

// A float that sums more terms than this loses too much.
#define LONGEST_RUN 1024

// With HALF, the weights are stored in half. With SUMS_IN_HALF as well, a block's products are summed in half before
// they join the floats.
#if HALF && SUMS_IN_HALF
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
typedef half real;
typedef JOIN(half, LANES) real_vec;
#define LONGEST_BLOCK 32
#define START_BLOCK(sum) ((real_vec)(0))
#define END_BLOCK(sum, block) (sum + JOIN(convert_float, LANES)(block))
#else
typedef float real;
typedef vec real_vec;
#define LONGEST_BLOCK LONGEST_RUN
#define START_BLOCK(sum) (sum)
#define END_BLOCK(sum, block) (block)
#endif

#if HALF
typedef half stored;
#else
typedef float stored;
#endif

INLINE real_vec load_weights(GLOBAL const stored* source, int count) {
#if HALF && SUMS_IN_HALF
  if (count >= LANES) return vload(0, source);
  half lanes[LANES];
  vstore((real_vec)(0), 0, lanes);
  for (int i = 0; i < count; ++i) lanes[i] = source[i];
  return vload(0, lanes);
#else
  return load_floats((GLOBAL const uchar*)source, HALF ? kHalf : kSingle, 0, count);
#endif
}

// The sums of the runs that have ended. The epilogue indexes them, so they lie in private memory and take no registers.
typedef struct {
  vec sums[ROWS][VECTORS];
  int recent_terms;
} Totals;

INLINE void end_run(vec sums[ROWS][VECTORS], Totals* totals) {
  FOR_EACH_ROW FOR_EACH_VECTOR {
    totals->sums[row][vector] += sums[row][vector];
    sums[row][vector] = 0;
  }
  totals->recent_terms = 0;
}

INLINE void count_terms(int terms, vec sums[ROWS][VECTORS], Totals* totals) {
  totals->recent_terms += terms;
  if (totals->recent_terms >= LONGEST_RUN) end_run(sums, totals);
}

// A work-item's share. Its rows are neighbours, and its vectors lie a row of items apart.
typedef struct {
  GLOBAL const float* x;         // From the slice's first element on.
  GLOBAL const stored* weights;  // Likewise.
  int weights_left;
  int tile_row;
  int tile_column;
  int row;  // Within the tile.
  int vector;
} Share;

INLINE int column_of(const Share* share, int vector) {
  return share->tile_column + (share->vector + vector * GROUP_COLUMNS) * LANES;
}

// The rows past the end repeat the last one.
INLINE int4 corner_of_row(const struct Window* window, int row) {
  return corner_of(window, position_of(window, min(row, window->rows - 1)));
}

#if DEPTH

// The padding spreads the stores of a column over the banks.
typedef real LeftBlock[DEPTH][TILE_ROWS + 4];
typedef real_vec RightBlock[DEPTH][TILE_VECTORS];

// Neighbouring items take neighbouring channels.
INLINE void stage_input(const struct Product* product, const Share* share, LOCAL const int4* corners, int first,
                        LOCAL LeftBlock* block) {
  const int lane = get_local_id(0) % DEPTH;
  int tap = first + lane;
  const bool is_inside = tap < product->depth;
  const int channel = split(&tap, product->channels);
  const int4 reach = reach_of(&product->window, tap_of(&product->window, is_inside ? tap : 0));
  for (int row = get_local_id(0) / DEPTH; row < TILE_ROWS; row += ITEMS / DEPTH) {
    const int offset = product->is_plain
                           ? min(share->tile_row + row, product->window.rows - 1) * product->window.input_channels
                           : input_offset(&product->window, corners[row] + reach);
    (*block)[lane][row] = is_inside && offset >= 0 ? (real)share->x[offset + channel] : (real)0;
  }
}

INLINE void stage_weights(const struct Product* product, const Share* share, int first, LOCAL RightBlock* block) {
  const struct Window* window = &product->window;
  for (int index = get_local_id(0); index < DEPTH * TILE_VECTORS; index += ITEMS) {
    const int column = share->tile_column + index % TILE_VECTORS * LANES;
    int row = first + index / TILE_VECTORS;
    real_vec weights = 0;
    if (row < product->depth && column < product->columns) {
      if (product->depth != window->x.all_taps * window->y.all_taps * window->z.all_taps * product->channels.size) {
        const int channel = split(&row, product->channels);
        row = weight_tap(window, tap_of(window, row)) * product->channels.size + channel;
      }
      weights = load_weights(share->weights + row * window->output_channels + column, product->columns - column);
    }
    (*block)[index / TILE_VECTORS][index % TILE_VECTORS] = weights;
  }
}

INLINE void multiply(const struct Product* product, const Share* share, LOCAL int4* corners, LOCAL LeftBlock* left,
                     LOCAL RightBlock* right, vec sums[ROWS][VECTORS], Totals* totals) {
  for (int row = get_local_id(0); row < TILE_ROWS; row += ITEMS)
    corners[row] = corner_of_row(&product->window, share->tile_row + row);
  for (int first = 0; first < product->depth; first += DEPTH) {
    meet();
    stage_input(product, share, corners, first, left);
    stage_weights(product, share, first, right);
    meet();
    real_vec block[ROWS][VECTORS];
    FOR_EACH_ROW FOR_EACH_VECTOR block[row][vector] = START_BLOCK(sums[row][vector]);
#pragma unroll 8
    for (int k = 0; k < DEPTH; ++k) {
      real_vec weights[VECTORS];
      FOR_EACH_VECTOR weights[vector] = (*right)[k][share->vector + vector * GROUP_COLUMNS];
      FOR_EACH_ROW {
        const real x = (*left)[k][share->row + row];
        FOR_EACH_VECTOR block[row][vector] += x * weights[vector];
      }
    }
    FOR_EACH_ROW FOR_EACH_VECTOR sums[row][vector] = END_BLOCK(sums[row][vector], block[row][vector]);
    count_terms(DEPTH, sums, totals);
  }
}

#else

// One tap's operands. A row in the padding reads another's input, and has a mask of 0.
typedef struct {
  GLOBAL const float* rows[ROWS];
  uint masks[ROWS];
  GLOBAL const stored* weights;
  int columns[VECTORS];
} Tap;

INLINE void add_channels(const struct Product* product, const Tap* tap, int first, int end, bool has_padding,
                         bool is_at_end, vec sums[ROWS][VECTORS], Totals* totals) {
  const size_t stride = product->window.output_channels;
  for (; first < end; first += min(LONGEST_BLOCK, end - first)) {
    real_vec block[ROWS][VECTORS];
    FOR_EACH_ROW FOR_EACH_VECTOR block[row][vector] = START_BLOCK(sums[row][vector]);
    const size_t last = first + min(LONGEST_BLOCK, end - first);
    for (size_t k = first; k < last; ++k) {
      real_vec weights[VECTORS];
      FOR_EACH_VECTOR weights[vector] = load_weights(tap->weights + k * stride + tap->columns[vector],
                                                     is_at_end ? product->columns - tap->columns[vector] : LANES);
      FOR_EACH_ROW {
        const real x = has_padding ? as_float(as_uint(tap->rows[row][k]) & tap->masks[row]) : tap->rows[row][k];
        FOR_EACH_VECTOR block[row][vector] += x * weights[vector];
      }
    }
    FOR_EACH_ROW FOR_EACH_VECTOR sums[row][vector] = END_BLOCK(sums[row][vector], block[row][vector]);
    count_terms(last - first, sums, totals);
  }
}

INLINE void multiply(const struct Product* product, const Share* share, vec sums[ROWS][VECTORS], Totals* totals) {
  const struct Window* window = &product->window;
  if (share->tile_row + share->row >= window->rows || column_of(share, 0) >= product->columns) return;
  int4 corners[ROWS];
  FOR_EACH_ROW corners[row] = corner_of_row(window, share->tile_row + share->row + row);
  Tap tap;
  int reach = 0;
  FOR_EACH_VECTOR {
    tap.columns[vector] = column_of(share, vector) < product->columns ? column_of(share, vector) : 0;
    reach = max(reach, tap.columns[vector] + LANES);
  }
  const int channels = product->channels.size;
  for (int number = 0; number * channels < product->depth; ++number) {
    const int4 place = tap_of(window, number);
    int inside = 0;
    FOR_EACH_ROW {
      const int offset = input_offset(window, corners[row] + reach_of(window, place));
      tap.rows[row] = share->x + max(offset, 0);
      tap.masks[row] = offset >= 0 ? UINT_MAX : 0;
      inside += offset >= 0;
    }
    if (inside == 0) continue;
    const int start = weight_tap(window, place) * channels * window->output_channels;
    tap.weights = share->weights + start;
    // Whole vectors run on into the next row of the weights, for as long as there is one.
    const int room = share->weights_left - start - reach;
    const int whole = room >= (channels - 1) * window->output_channels ? channels
                      : room < 0                                       ? 0
                                                                       : room / window->output_channels + 1;
    if (inside == ROWS) {
      add_channels(product, &tap, 0, whole, false, false, sums, totals);
    } else {
      add_channels(product, &tap, 0, whole, true, false, sums, totals);
    }
    add_channels(product, &tap, whole, channels, true, true, sums, totals);
  }
}

#endif

KERNEL_OF_SIZE(ITEMS)
product(TENSOR(x), TENSOR(weights), TENSOR(result), BY_VALUE(Product) product, BY_VALUE(Steps) steps, OPERANDS) {
  const int row_tiles = divide_up(product.window.rows, TILE_ROWS);
  const int column_tiles = divide_up(product.columns, TILE_VECTORS * LANES);
  const int tile = get_group_id(0);
  const int slice = tile / column_tiles / row_tiles;
  const int3 offsets = offsets_of(&product.slices, slice);
  const Share share = {ELEMENTS(float, x) + offsets.x,
                       ELEMENTS(stored, weights) + offsets.y,
                       product.weight_count - offsets.y,
                       tile / column_tiles % row_tiles * TILE_ROWS,
                       tile % column_tiles * TILE_VECTORS * LANES,
                       (int)get_local_id(0) / GROUP_COLUMNS * ROWS,
                       (int)get_local_id(0) % GROUP_COLUMNS};
  vec sums[ROWS][VECTORS];
  Totals totals;
  totals.recent_terms = 0;
  FOR_EACH_ROW FOR_EACH_VECTOR totals.sums[row][vector] = sums[row][vector] = 0;
#if DEPTH
  SHARED int4 corners[TILE_ROWS];
  SHARED LeftBlock left;
  SHARED RightBlock right;
  multiply(&product, &share, corners, &left, &right, sums, &totals);
#else
  multiply(&product, &share, sums, &totals);
#endif

  end_run(sums, &totals);
  const Operands operands = OPERAND_LIST;
  const int first_row = share.tile_row + share.row;
#pragma unroll 1
  for (int row = 0; row < min(ROWS, product.window.rows - first_row); ++row) {
    const int pixel = output_pixel(&product.window, position_of(&product.window, first_row + row));
#pragma unroll 1
    for (int vector = 0; vector < VECTORS && column_of(&share, vector) < product.columns; ++vector) {
      const int column = column_of(&share, vector);
      finish(&steps, &operands, totals.sums[row][vector], ELEMENTS(float, result), product.window.output_channels,
             pixel + slice * product.slice_rows, column + slice * product.slice_columns, product.columns - column);
    }
  }
}
