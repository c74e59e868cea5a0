// Products with a dfp::PackedMatrix, and reading its elements.

#define PACKED TENSOR(weights), TENSOR(scales), TENSOR(points), BY_VALUE(Packing) packing
#define PACKED_LIST {ELEMENTS(uchar, weights), ELEMENTS(uchar, scales), ELEMENTS(uchar, points)}

typedef struct {
  GLOBAL const uchar *weights, *scales, *points;
} Matrix;

INLINE float level_at(const struct Packing* packing, uint bits) {
  const int level = bits & ((1 << packing->bits) - 1);
  return packing->has_codebook ? packing->codebook[level] : (float)level;
}

// These two are by block and column.
INLINE float scale_at(const struct Packing* packing, const Matrix* matrix, int index) {
  return load_float(matrix->scales, packing->scale_kind, index);
}

INLINE float point_at(const struct Packing* packing, const Matrix* matrix, int index) {
  return packing->point_bytes == 0   ? packing->usual_point
         : packing->point_bytes == 1 ? (float)matrix->points[index]
                                     : ((GLOBAL const float*)matrix->points)[index];
}

INLINE int block_of(const struct Packing* packing, int row) {
  split(&row, packing->block_size);
  return row;
}

// With 32 bits, the weights are a plain matrix.
INLINE float element_at(const struct Packing* packing, const Matrix* matrix, int row, int column) {
  if (packing->bits == 32) return ((GLOBAL const float*)matrix->weights)[row * packing->columns + column];
  const int bytes = 4 * packing->bits;
  const uint byte = matrix->weights[(column / kStripColumns * packing->depth + row) * bytes + column % bytes];
  const int index = block_of(packing, row) * packing->columns + column;
  return (level_at(packing, byte >> (column % kStripColumns / bytes * packing->bits)) -
          point_at(packing, matrix, index)) *
         scale_at(packing, matrix, index);
}

KERNEL unpack(PACKED, TENSOR(result)) {
  const int row = (int)get_global_id(0) / packing.columns;
  if (row >= packing.depth) return;
  const Matrix matrix = PACKED_LIST;
  ELEMENTS(float, result)
  [get_global_id(0)] = element_at(&packing, &matrix, row, (int)get_global_id(0) % packing.columns);
}

// The host has checked the indices.
KERNEL gather_columns(PACKED, TENSOR(indices), TENSOR(result), int count, int has_long_indices) {
  const int number = (int)get_global_id(0) / packing.depth;
  if (number >= count) return;
  const Matrix matrix = PACKED_LIST;
  const int column = index_at(ELEMENTS(uchar, indices), has_long_indices, number, packing.columns);
  ELEMENTS(float, result)
  [get_global_id(0)] = element_at(&packing, &matrix, (int)get_global_id(0) % packing.depth, column);
}

// A word of a strip's row has four bytes, each with up to four levels. Place p is byte p % 4 and level p / 4.
#define WORD_PLACES 16
#define FOR_PLACES _Pragma("unroll") for (int place = 0; place < WORD_PLACES; ++place) if (place * packing->bits < 32)

// Adds a run of rows within one block to the sums of one word's columns.
INLINE void add_run(const struct Packing* packing, const Matrix* matrix, GLOBAL const float* x, int strip, int word,
                    int first_row, float sums[WORD_PLACES]) {
  const int first_index = block_of(packing, first_row) * packing->columns;
  int indices[WORD_PLACES];
  float points[WORD_PLACES];
  float run[WORD_PLACES];
  FOR_PLACES {
    const int column = strip * kStripColumns + (place / 4 * packing->bits + word) * 4 + place % 4;
    indices[place] = first_index + min(column, packing->columns - 1);
    points[place] = point_at(packing, matrix, indices[place]);
    run[place] = 0;
  }
  GLOBAL const uint* words = (GLOBAL const uint*)matrix->weights + strip * packing->depth * packing->bits + word;
  for (int row = first_row; row < min(first_row + packing->run, packing->depth); ++row) {
    const uint bits = words[row * packing->bits];
    FOR_PLACES run[place] +=
        x[row] * (level_at(packing, bits >> (place % 4 * 8 + place / 4 * packing->bits)) - points[place]);
  }
  FOR_PLACES sums[place] += run[place] * scale_at(packing, matrix, indices[place]);
}

INLINE void sum_share(const struct Packing* packing, const Matrix* matrix, GLOBAL const float* x, int strip, int task,
                      LOCAL float* shares) {
  const int word = task % packing->bits;
  float sums[WORD_PLACES];
  FOR_PLACES sums[place] = 0;
  const int stride = kMostGroupItems / packing->bits * packing->run;
  for (int row = task / packing->bits * packing->run; row < packing->depth; row += stride)
    add_run(packing, matrix, x, strip, word, row, sums);
  FOR_PLACES shares[task / packing->bits * kStripColumns + (place / 4 * packing->bits + word) * 4 + place % 4] =
      sums[place];
}

// A work-group makes one strip of one row. Its tasks share out the strip's words and runs of its rows.
KERNEL packed_product(PACKED, TENSOR(x), TENSOR(result), int rows, BY_VALUE(Steps) steps, OPERANDS) {
  SHARED vec shares[kMostGroupItems / 2][kStripColumns / LANES];
  const int row = (int)get_group_id(0) % rows;
  const int strip = (int)get_group_id(0) / rows;
  const Matrix matrix = PACKED_LIST;
  FOR_TASKS(task, kMostGroupItems)
  sum_share(&packing, &matrix, ELEMENTS(float, x) + row * packing.depth, strip, task, (LOCAL float*)shares);
  meet();
  const Operands operands = OPERAND_LIST;
  FOR_TASKS(vector, kStripColumns / LANES) {
    const int column = strip * kStripColumns + vector * LANES;
    if (column >= packing.columns) continue;
    vec sum = 0;
    for (int share = 0; share < kMostGroupItems / packing.bits; ++share) sum += shares[share][vector];
    finish(&steps, &operands, sum, ELEMENTS(float, result), packing.columns, row, column, packing.columns - column);
  }
}
