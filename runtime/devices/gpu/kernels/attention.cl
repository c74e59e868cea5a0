// dfp::Attention without the scores ever going to global memory, and its companions.
//
// A work-group takes a few rows through the keys a block at a time, and rescales its sums whenever a row's greatest
// score rises. The rows are the queries of all heads that share a group of keys. With few rows, the keys are split into
// parts for several work-groups, and `merge_attention` joins those.

#define KEY_VECTORS (kAttentionKeys / LANES)
#define QUAD 4  // The rows that share each load of a key or a value.
#define FOR_QUAD _Pragma("unroll") for (int i = 0; i < QUAD; ++i)

typedef struct {
  int query;  // The offsets of these two.
  int bias;
  int head;
  int number;  // Among the result's rows.
  int first_key;
  int end_key;
} Row;

typedef struct {
  vec scores[kAttentionRows][KEY_VECTORS];
  vec weights[kAttentionRows][KEY_VECTORS];
  vec sums[kAttentionRows][kAttentionWidth / LANES];
  float totals[kAttentionRows][KEY_VECTORS];  // Over all blocks so far.
  float peaks[2][kAttentionRows];             // Before and after the block at hand, in turn.
  float factors[kAttentionRows];              // What that block does to the earlier ones' share.
  Row rows[kAttentionRows];
} Tables;

// The keys or the values of one group.
typedef struct {
  GLOBAL const uchar* first;
  int stride;
  int kind;
} Cache;

INLINE Cache cache_of(const struct Attention* attention, GLOBAL const uchar* tensor, int sequence, int group, int room,
                      int size) {
  const size_t keys = max(room, attention->keys);
  const size_t step = attention->has_heads_outer ? ((size_t)sequence * attention->groups + group) * keys
                                                 : sequence * keys * attention->groups + group;
  const Cache cache = {tensor + step * size * (attention->cache_kind == kSingle ? 4 : 2),
                       attention->has_heads_outer ? size : attention->groups * size, attention->cache_kind};
  return cache;
}

INLINE vec load_step(Cache cache, int key, int column, int count) {
  return load_floats(cache.first, cache.kind, key * cache.stride + column, count);
}

INLINE long position_at(GLOBAL const long* positions, int sequence) {
  return clamp(positions[sequence], -(1L << 45), 1L << 45);
}

INLINE Row row_of(const struct Attention* attention, GLOBAL const long* starts, GLOBAL const long* ends, int sequence,
                  int group, int index) {
  const int members = attention->heads / attention->groups;
  const int query = index / members;
  const long keys = attention->keys;
  const long end = attention->has_ends ? position_at(ends, sequence) : keys;
  const long start = attention->has_starts ? position_at(starts, sequence) : end - attention->queries;
  const long after = min(start + query + 1, end);
  Row row;
  row.head = group * members + index % members;
  row.query = (sequence * attention->query_sequence_step + query) * attention->heads + row.head;
  row.query *= attention->size;
  row.bias = sequence * attention->bias_strides[0] + row.head * attention->bias_strides[1] +
             query * attention->bias_strides[2];
  row.number = (sequence * attention->queries + query) * attention->heads + row.head;
  row.end_key = clamp(attention->is_causal ? after : end, 0L, keys);
  row.first_key = attention->window > 0 ? clamp(after - attention->window, 0L, (long)row.end_key) : 0;
  return row;
}

INLINE float adjust_score(const struct Attention* attention, float product, GLOBAL const float* biases, int bias) {
  float score = product * attention->scale;
  if (attention->soft_cap > 0) score = attention->soft_cap * tanh(score / attention->soft_cap);
  if (!attention->has_bias) return score;
  return attention->bias_replaces && biases[bias] < -1e30f ? biases[bias] : score + biases[bias];
}

INLINE void score_block(const struct Attention* attention, GLOBAL const float* queries, Cache keys,
                        GLOBAL const float* biases, int quads, int first_key, int end_key, LOCAL Tables* tables) {
  FOR_TASKS(task, quads * kAttentionKeys) {
    LOCAL const Row* rows = tables->rows + task / kAttentionKeys * QUAD;
    const int key = first_key + task % kAttentionKeys;
    vec sums[QUAD];
    FOR_QUAD sums[i] = 0;
    for (int k = 0; k < attention->size && key < end_key; k += LANES) {
      const vec elements = load_step(keys, key, k, attention->size - k);
      FOR_QUAD sums[i] += load(queries + rows[i].query + k, attention->size - k) * elements;
    }
    FOR_QUAD {
      const bool is_seen = key >= rows[i].first_key && key < min(rows[i].end_key, end_key);
      ((LOCAL float*)tables->scores[task / kAttentionKeys * QUAD + i])[task % kAttentionKeys] =
          is_seen ? adjust_score(attention, combine_lanes(reduce_sum, sums[i]).x, biases,
                                 rows[i].bias + key * attention->bias_strides[3])
                  : -INFINITY;
    }
  }
}

// Keys that are all masked so far must leave no NaN for the later ones.
INLINE float shift_for(float peak) { return peak == -INFINITY ? 0 : peak; }

INLINE void weigh_block(int turn, int quads, LOCAL Tables* tables) {
  FOR_TASKS(task, quads * QUAD * KEY_VECTORS) {
    const int row = task / KEY_VECTORS;
    const int vector = task % KEY_VECTORS;
    const float before = tables->peaks[turn][row];
    vec peaks = before;
    for (int other = 0; other < KEY_VECTORS; ++other) peaks = fmax(peaks, tables->scores[row][other]);
    const float peak = combine_lanes(reduce_maximum, peaks).x;
    const float factor = exp(before - shift_for(peak));
    const vec weights = exp(tables->scores[row][vector] - shift_for(peak));
    tables->weights[row][vector] = weights;
    tables->totals[row][vector] = tables->totals[row][vector] * factor + combine_lanes(reduce_sum, weights).x;
    if (vector == 0) {
      tables->peaks[1 - turn][row] = peak;
      tables->factors[row] = factor;
    }
  }
}

// `width` is what is left from `first_column` on.
INLINE void add_block(Cache values, int first_column, int width, int quads, int first_key, int end_key,
                      LOCAL Tables* tables) {
  const int vectors = divide_up(min(width, (int)kAttentionWidth), LANES);
  // With narrow values, whole quads would leave most items idle.
  const int rows = quads * vectors * 2 <= (int)get_local_size(0) ? 1 : QUAD;
  FOR_TASKS(task, quads * QUAD / rows * vectors) {
    const int row = task / vectors * rows;
    const int vector = task % vectors;
    vec sums[QUAD];
    FOR_QUAD sums[i] = i < rows ? tables->sums[row + i][vector] * tables->factors[row + i] : (vec)(0);
#pragma unroll 4
    for (int key = 0; key < min((int)kAttentionKeys, end_key - first_key); ++key) {
      const vec value = load_step(values, first_key + key, first_column + vector * LANES, width - vector * LANES);
      FOR_QUAD if (i < rows) sums[i] += ((LOCAL const float*)tables->weights[row + i])[key] * value;
    }
    FOR_QUAD if (i < rows) tables->sums[row + i][vector] = sums[i];
  }
}

// The sums and the total are relative to the peak.
INLINE vec normalize_sums(const struct Attention* attention, vec sums, float total, float peak,
                          GLOBAL const float* sinks, int head) {
  const float sink = attention->has_sinks ? sinks[head] : -INFINITY;
  const float shift = shift_for(fmax(peak, sink));
  const float factor = exp(peak - shift);
  total = total * factor + exp(sink - shift);
  const bool is_zeroed = attention->keys == 0 || (attention->zeroed == zeroed_blind && total == 0) ||
                         (attention->zeroed == zeroed_undefined && !(total > 0));
  return is_zeroed ? (vec)(0) : sums * factor / total;
}

// With several parts, the result has for each row and part the sums, the total and the peak.
KERNEL attend(TENSOR(queries), TENSOR(keys), TENSOR(values), TENSOR(biases), TENSOR(starts), TENSOR(ends),
              TENSOR(sinks), TENSOR(result), BY_VALUE(Attention) attention, int keys_room, int values_room) {
  SHARED Tables tables;
  const int all_rows = attention.heads / attention.groups * attention.queries;
  const int slices = divide_up(attention.width, kAttentionWidth);
  const int blocks = divide_up(all_rows, kAttentionRows);
  const int part = (int)get_group_id(0) % attention.parts;
  const int tile = (int)get_group_id(0) / attention.parts;
  const int first_column = tile % slices * kAttentionWidth;
  const int first_row = tile / slices % blocks * kAttentionRows;
  const int group = tile / slices / blocks % attention.groups;
  const int sequence = tile / slices / blocks / attention.groups;
  const int rows = min((int)kAttentionRows, all_rows - first_row);
  const int quads = divide_up(rows, QUAD);
  const int width = attention.width - first_column;
  const int vectors = divide_up(min(width, (int)kAttentionWidth), LANES);

  FOR_TASKS(task, kAttentionRows * vectors) tables.sums[task / vectors][task % vectors] = 0;
  FOR_TASKS(task, kAttentionRows * KEY_VECTORS) tables.totals[task / KEY_VECTORS][task % KEY_VECTORS] = 0;
  FOR_TASKS(row, kAttentionRows) {
    tables.peaks[0][row] = -INFINITY;
    tables.rows[row] = row_of(&attention, ELEMENTS(long, starts), ELEMENTS(long, ends), sequence, group,
                              first_row + min(row, rows - 1));
  }
  meet();
  // Both ends of what a row sees rise with the rows.
  const int first_key = max(tables.rows[0].first_key, part * attention.part_keys);
  const int end_key = min(tables.rows[rows - 1].end_key, (part + 1) * attention.part_keys);
  const Cache all_keys = cache_of(&attention, ELEMENTS(uchar, keys), sequence * attention.keys_sequence_step, group,
                                  keys_room, attention.size);
  const Cache all_values = cache_of(&attention, ELEMENTS(uchar, values), sequence * attention.values_sequence_step,
                                    group, values_room, attention.width);
  int turn = 0;
  for (int key = first_key; key < end_key; key += kAttentionKeys, turn = 1 - turn) {
    score_block(&attention, ELEMENTS(float, queries), all_keys, ELEMENTS(float, biases), quads, key, end_key, &tables);
    meet();
    weigh_block(turn, quads, &tables);
    meet();
    add_block(all_values, first_column, width, quads, key, end_key, &tables);
    meet();
  }
  FOR_TASKS(task, rows * vectors) {
    const int row = task / vectors;
    const int column = first_column + task % vectors * LANES;
    const int number = tables.rows[row].number;
    const vec sums = tables.sums[row][task % vectors];
    float total = 0;
    for (int vector = 0; vector < KEY_VECTORS; ++vector) total += tables.totals[row][vector];
    if (attention.parts == 1) {
      store(normalize_sums(&attention, sums, total, tables.peaks[turn][row], ELEMENTS(float, sinks),
                           tables.rows[row].head),
            ELEMENTS(float, result) + number * attention.width + column, attention.width - column);
      continue;
    }
    GLOBAL float* partial = ELEMENTS(float, result) + (number * attention.parts + part) * (attention.width + 2);
    store(sums, partial + column, attention.width - column);
    if (column > 0) continue;
    partial[attention.width] = total;
    partial[attention.width + 1] = tables.peaks[turn][row];
  }
}

KERNEL merge_attention(TENSOR(partials), TENSOR(sinks), TENSOR(result), BY_VALUE(Attention) attention, int rows) {
  const int vectors = divide_up(attention.width, LANES);
  const int row = (int)get_global_id(0) / vectors;
  const int column = (int)get_global_id(0) % vectors * LANES;
  if (row >= rows) return;
  const int stride = attention.width + 2;
  GLOBAL const float* partial = ELEMENTS(float, partials) + row * attention.parts * stride;
  float peak = -INFINITY;
  for (int part = 0; part < attention.parts; ++part) peak = fmax(peak, partial[part * stride + attention.width + 1]);
  vec sums = 0;
  float total = 0;
  for (int part = 0; part < attention.parts; ++part, partial += stride) {
    const float factor = exp(partial[attention.width + 1] - shift_for(peak));
    sums += load(partial + column, attention.width - column) * factor;
    total += partial[attention.width] * factor;
  }
  store(normalize_sums(&attention, sums, total, peak, ELEMENTS(float, sinks), row % attention.heads),
        ELEMENTS(float, result) + row * attention.width + column, attention.width - column);
}

// The result may lie where the past does. The host has checked the starts.
KERNEL append_steps(TENSOR(past), TENSOR(fresh), TENSOR(starts), TENSOR(result), BY_VALUE(Appending) appending,
                    int past_room, int result_room) {
  if (get_global_id(0) >= appending.count) return;
  int lane = get_global_id(0);
  const int within = split(&lane, appending.step);
  const int step = split(&lane, appending.length);
  const int sequence = lane / appending.heads;
  const int start = appending.has_starts ? (int)ELEMENTS(long, starts)[sequence] : appending.past_length;
  const size_t step_bytes = (size_t)appending.step.size * appending.bytes;
  GLOBAL uchar* target =
      ELEMENTS(uchar, result) + ((size_t)lane * max(result_room, (int)appending.length.size) + step) * step_bytes;
  if (step < start) {
    GLOBAL const uchar* source =
        ELEMENTS(uchar, past) + ((size_t)lane * max(past_room, appending.past_length) + step) * step_bytes;
    if (source != target) copy_element(source, within, target, within, appending.bytes);
  } else if (step - start < appending.steps) {
    const int number = (sequence * appending.steps + step - start) * appending.heads + lane % appending.heads;
    copy_element(ELEMENTS(uchar, fresh) + number * step_bytes, within, target, within, appending.bytes);
  } else {
    clear_element(target, within, appending.bytes);
  }
}

// The loop has the offsets of a row of x, and of the tables.
KERNEL rotary(TENSOR(x), TENSOR(cosines), TENSOR(sines), TENSOR(result), BY_VALUE(Rotation) rotation) {
  int row = get_global_id(0);
  const int column = split(&row, rotation.size);
  if (row >= rotation.rows.count) return;
  const int3 offsets = offsets_of(&rotation.rows, row);
  GLOBAL const float* elements = ELEMENTS(float, x) + offsets.x;
  float value = elements[column];
  if (column < 2 * rotation.pairs) {
    const bool is_second = rotation.is_interleaved ? column % 2 == 1 : column >= rotation.pairs;
    const int distance = rotation.is_interleaved ? 1 : rotation.pairs;
    const int pair = rotation.is_interleaved ? column / 2 : is_second ? column - distance : column;
    const int entry = offsets.y + (rotation.is_per_element ? column : pair);
    const float other = is_second ? elements[column - distance] : -elements[column + distance];
    value = value * ELEMENTS(float, cosines)[entry] + other * ELEMENTS(float, sines)[entry];
  }
  ELEMENTS(float, result)[get_global_id(0)] = value;
}
