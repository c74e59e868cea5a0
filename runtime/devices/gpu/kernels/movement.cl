// Copying elements to other places. They are known only by their size: 1, 2, 4, 8 or 16 bytes.

INLINE void copy_element(GLOBAL const uchar* source, int from, GLOBAL uchar* target, int to, int bytes) {
  // clang-format off
  switch (bytes) {
    case 1: target[to] = source[from]; break;
    case 2: ((GLOBAL ushort*)target)[to] = ((GLOBAL const ushort*)source)[from]; break;
    case 4: ((GLOBAL uint*)target)[to] = ((GLOBAL const uint*)source)[from]; break;
    case 8: ((GLOBAL uint2*)target)[to] = ((GLOBAL const uint2*)source)[from]; break;
    default: ((GLOBAL uint4*)target)[to] = ((GLOBAL const uint4*)source)[from];
  }
  // clang-format on
}

INLINE void clear_element(GLOBAL uchar* target, int to, int bytes) {
  for (int i = 0; i < bytes; ++i) target[(size_t)to * bytes + i] = 0;
}

KERNEL copy(TENSOR(x), TENSOR(result), BY_VALUE(Loop) loop, int bytes) {
  if (get_global_id(0) >= loop.count) return;
  const int3 offsets = offsets_of(&loop, get_global_id(0));
  copy_element(ELEMENTS(uchar, x), offsets.x, ELEMENTS(uchar, result), offsets.y, bytes);
}

// Each iteration of the loop turns a matrix of 4-byte elements, in tiles, so that both sides are read and written along
// their rows. The sizes are the source's.
KERNEL transpose(TENSOR(x), TENSOR(result), BY_VALUE(Loop) matrices, int rows, int columns, int source_stride,
                 int target_stride) {
  SHARED uint tile[kTransposeTile][kTransposeTile + 1];
  const int across = divide_up(columns, kTransposeTile);
  const int down = divide_up(rows, kTransposeTile);
  const int number = get_group_id(0);
  const int first_column = number % across * kTransposeTile;
  const int first_row = number / across % down * kTransposeTile;
  const int3 offsets = offsets_of(&matrices, number / across / down);
  for (int index = get_local_id(0); index < kTransposeTile * kTransposeTile; index += get_local_size(0)) {
    const int row = index / kTransposeTile;
    const int column = index % kTransposeTile;
    if (first_row + row < rows && first_column + column < columns) {
      tile[row][column] = ELEMENTS(uint, x)[offsets.x + (first_row + row) * source_stride + first_column + column];
    }
  }
  meet();
  for (int index = get_local_id(0); index < kTransposeTile * kTransposeTile; index += get_local_size(0)) {
    const int row = index % kTransposeTile;
    const int column = index / kTransposeTile;
    if (first_row + row < rows && first_column + column < columns) {
      ELEMENTS(uint, result)[offsets.y + (first_column + column) * target_stride + first_row + row] = tile[row][column];
    }
  }
}

// A negative index counts from the end.
INLINE int index_at(GLOBAL const uchar* indices, bool are_long, int number, int size) {
  const int index = are_long ? (int)((GLOBAL const long*)indices)[number] : ((GLOBAL const int*)indices)[number];
  return index < 0 ? index + size : index;
}

// The host has checked the indices.
KERNEL gather(TENSOR(x), TENSOR(indices), TENSOR(result), int count, BY_VALUE(Divisor) inner,
              BY_VALUE(Divisor) index_count, int size, int has_long_indices, int bytes) {
  if (get_global_id(0) >= count) return;
  int outer = get_global_id(0);
  const int within = split(&outer, inner);
  const int number = split(&outer, index_count);
  const int from =
      (outer * size + index_at(ELEMENTS(uchar, indices), has_long_indices, number, size)) * inner.size + within;
  copy_element(ELEMENTS(uchar, x), from, ELEMENTS(uchar, result), get_global_id(0), bytes);
}

// The index in [0, size) whose element a copying mode puts at `index`.
INLINE int fold_inside(int mode, int index, int size) {
  if (mode == pad_edge || size == 1) return clamp(index, 0, size - 1);
  const int period = mode == pad_wrap ? size : 2 * (size - 1);
  const int rest = index % period + (index % period < 0 ? period : 0);
  return rest < size ? rest : period - rest;
}

KERNEL pad(TENSOR(x), TENSOR(value), TENSOR(result), BY_VALUE(Padding) padding, int bytes) {
  if (get_global_id(0) >= padding.loop.count) return;
  int rest = get_global_id(0);
  int from = padding.loop.firsts[0];
  for (int axis = 0; axis < padding.loop.rank; ++axis) {
    int index = split(&rest, padding.loop.sizes[axis]) - padding.before[axis];
    if ((uint)index >= padding.kept[axis]) {
      if (padding.mode == pad_constant) {
        if (padding.has_value) {
          copy_element(ELEMENTS(uchar, value), 0, ELEMENTS(uchar, result), get_global_id(0), bytes);
        } else {
          clear_element(ELEMENTS(uchar, result), get_global_id(0), bytes);
        }
        return;
      }
      index = fold_inside(padding.mode, index, padding.kept[axis]);
    }
    from += index * padding.loop.strides[axis][0];
  }
  copy_element(ELEMENTS(uchar, x), from, ELEMENTS(uchar, result), get_global_id(0), bytes);
}
