// softmax(steps(queries * keys)) * values, without the scores ever going to global memory. A work-group takes a few
// queries through the keys a block at a time, and rescales its sums whenever a query's greatest score rises.

#define KEY_VECTORS (kAttentionKeys / LANES)
#define QUAD 4  // The queries that share each load of a key or a value.
#define FOR_TASKS(task, count) for (int task = get_local_id(0); task < (count); task += get_local_size(0))
#define FOR_QUAD _Pragma("unroll") for (int i = 0; i < QUAD; ++i)

typedef struct {
  vec scores[kAttentionQueries][KEY_VECTORS];  // And then their exponentials.
  vec sums[kAttentionQueries][kMostAttentionWidth / LANES];
  float vector_peaks[kAttentionQueries][KEY_VECTORS];
  float vector_totals[kAttentionQueries][KEY_VECTORS];  // Over all blocks so far.
  float peaks[2][kAttentionQueries];                    // Before and after the block at hand, in turn.
  float factors[kAttentionQueries];                     // What that block does to the earlier ones' share.
} Tables;

// `queries` and `keys` start at the work-group's first query, and the block's first key.
INLINE void score_block(const struct Attention* attention, const struct Steps* steps, const Operands* operands,
                        global const float* queries, global const float* keys, int query_count, int first_row,
                        int first_key, local Tables* tables) {
  FOR_TASKS(task, kAttentionQueries / QUAD * KEY_VECTORS) {
    const int query = task / KEY_VECTORS * QUAD;
    const int vector = task % KEY_VECTORS;
    const int count = attention->keys - first_key - vector * LANES;
    vec sums[QUAD];
    FOR_QUAD sums[i] = 0;
    for (int k = 0; k < attention->depth && count > 0; ++k) {
      const vec key = load(keys + k * attention->keys + vector * LANES, count);
      FOR_QUAD sums[i] += queries[min(query + i, query_count - 1) * attention->depth + k] * key;
    }
    FOR_QUAD tables->scores[query + i][vector] = sums[i];
#pragma unroll 1
    for (int row = query; row < query + QUAD; ++row) {
      vec scores = tables->scores[row][vector];
      if (count > 0 && row < query_count)
        scores = apply_steps(steps, operands, false, scores, first_row + row, first_key + vector * LANES, count);
      scores = keep_first(scores, count, -INFINITY);
      tables->scores[row][vector] = scores;
      tables->vector_peaks[row][vector] = combine_lanes(reduce_maximum, scores).x;
    }
  }
}

INLINE void weigh_block(int turn, local Tables* tables) {
  FOR_TASKS(task, kAttentionQueries * KEY_VECTORS) {
    const int query = task / KEY_VECTORS;
    const int vector = task % KEY_VECTORS;
    const float before = tables->peaks[turn][query];
    float peak = before;
    for (int other = 0; other < KEY_VECTORS; ++other) peak = fmax(peak, tables->vector_peaks[query][other]);
    // Keys that are all masked so far must leave no NaN for the later ones.
    const float shift = peak == -INFINITY ? 0 : peak;
    const float factor = exp(before - shift);
    const vec weights = exp(tables->scores[query][vector] - shift);
    tables->scores[query][vector] = weights;
    tables->vector_totals[query][vector] =
        tables->vector_totals[query][vector] * factor + combine_lanes(reduce_sum, weights).x;
    if (vector == 0) {
      tables->peaks[1 - turn][query] = peak;
      tables->factors[query] = factor;
    }
  }
}

INLINE void add_block(global const float* values, int width, int key_count, local Tables* tables) {
  const int vectors = divide_up(width, LANES);
  FOR_TASKS(task, kAttentionQueries / QUAD * vectors) {
    const int query = task / vectors * QUAD;
    const int vector = task % vectors;
    vec sums[QUAD];
    FOR_QUAD sums[i] = tables->sums[query + i][vector] * tables->factors[query + i];
    for (int key = 0; key < key_count; ++key) {
      const vec value = load(values + key * width + vector * LANES, width - vector * LANES);
      FOR_QUAD sums[i] += ((local const float*)tables->scores[query + i])[key] * value;
    }
    FOR_QUAD tables->sums[query + i][vector] = sums[i];
  }
}

kernel void attend(TENSOR(queries), TENSOR(keys), TENSOR(values), TENSOR(result), struct Attention attention,
                   struct Steps steps, OPERANDS) {
  local Tables tables;
  const int blocks = divide_up(attention.queries, kAttentionQueries);
  const int head = (int)get_group_id(0) / blocks;
  const int first_query = (int)get_group_id(0) % blocks * kAttentionQueries;
  const int query_count = min((int)kAttentionQueries, attention.queries - first_query);
  const int first_row = head * attention.queries + first_query;
  const int3 offsets = offsets_of(&attention.heads, head);
  const int vectors = divide_up(attention.width, LANES);
  const Operands operands = OPERAND_LIST;

  FOR_TASKS(task, kAttentionQueries * vectors) tables.sums[task / vectors][task % vectors] = 0;
  FOR_TASKS(task, kAttentionQueries * KEY_VECTORS) tables.vector_totals[task / KEY_VECTORS][task % KEY_VECTORS] = 0;
  FOR_TASKS(query, kAttentionQueries) tables.peaks[0][query] = -INFINITY;
  for (int first_key = 0; first_key < attention.keys; first_key += kAttentionKeys) {
    score_block(&attention, &steps, &operands, ELEMENTS(float, queries) + offsets.x + first_query * attention.depth,
                ELEMENTS(float, keys) + offsets.y + first_key, query_count, first_row, first_key, &tables);
    barrier(CLK_LOCAL_MEM_FENCE);
    weigh_block(first_key / kAttentionKeys % 2, &tables);
    barrier(CLK_LOCAL_MEM_FENCE);
    add_block(ELEMENTS(float, values) + offsets.z + first_key * attention.width, attention.width,
              min((int)kAttentionKeys, attention.keys - first_key), &tables);
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  FOR_TASKS(task, query_count * vectors) {
    const int query = task / vectors;
    const int column = task % vectors * LANES;
    float total = 0;
    for (int vector = 0; vector < KEY_VECTORS; ++vector) total += tables.vector_totals[query][vector];
    store(tables.sums[query][task % vectors] / total,
          ELEMENTS(float, result) + (first_row + query) * attention.width + column, attention.width - column);
  }
}
