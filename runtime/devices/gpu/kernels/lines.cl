// Reductions, softmax and layer norm. A team of work-items shares a line, and meets in local memory.
//
// A line that is contiguous is read in vectors along it. Otherwise a vector holds one element each of neighbouring
// lines.

typedef struct {
  int number;  // Among the lines, or the vectors of them.
  int first;   // Its first element.
  int stride;  // Between its vectors.
  int count;   // Of those. It is 0 past the last line.
  int lanes;
  int member;   // This item's place in the team.
  int spacing;  // Between the members' local ids.
} Line;

INLINE Line line_of(struct Lines lines) {
  const int teams = get_local_size(0) / lines.team;
  const int item = get_local_id(0);
  const int across = divide_up(lines.inner, LANES);
  const bool is_contiguous = lines.inner == 1;
  Line line;
  line.number = get_group_id(0) * teams + (is_contiguous ? item / lines.team : item % teams);
  line.member = is_contiguous ? item % lines.team : item / teams;
  line.spacing = is_contiguous ? 1 : teams;
  const bool exists = line.number < lines.outer * across;
  const int column = line.number % across * LANES;
  line.first = exists ? line.number / across * lines.length * lines.inner + column : 0;
  line.stride = is_contiguous ? LANES : lines.inner;
  line.count = !exists ? 0 : is_contiguous ? divide_up(lines.length, LANES) : lines.length;
  line.lanes = lines.inner - column;
  return line;
}

#define FOR_OWN_VECTORS(index) for (int index = line.member; index < line.count; index += lines.team)

INLINE int lanes_at(struct Lines lines, Line line, int index) {
  return lines.inner == 1 ? lines.length - index * LANES : line.lanes;
}

INLINE vec vector_at(GLOBAL const float* x, struct Lines lines, Line line, int index, float rest) {
  return load_or(x + line.first + index * line.stride, lanes_at(lines, line, index), rest);
}

INLINE float neutral(int function) {
  return function == reduce_minimum ? INFINITY : function == reduce_maximum ? -INFINITY : function == reduce_product;
}

INLINE vec combine(int function, vec a, vec b) {
  return function == reduce_minimum   ? least(a, b)
         : function == reduce_maximum ? greatest(a, b)
         : function == reduce_product ? a * b
                                      : a + b;
}

// Gives every lane the result of all.
INLINE vec combine_lanes(int function, vec x) {
#if LANES == 16
  x = combine(function, x, (vec)(x.hi, x.lo));
  x = combine(function, x, x.s45670123cdef89ab);
  x = combine(function, x, x.s23016745ab89efcd);
  return combine(function, x, x.s1032547698badcfe);
#elif LANES == 8
  x = combine(function, x, (vec)(x.hi, x.lo));
  x = combine(function, x, x.s23016745);
  return combine(function, x, x.s10325476);
#else
  x = combine(function, x, MAKE(vec, x.z, x.w, x.x, x.y));
  return combine(function, x, MAKE(vec, x.y, x.x, x.w, x.z));
#endif
}

// Gives every member the result of the whole line. All items of the work-group must call it. A tree of barriers in a
// loop would take more of them, and gave wrong sums on PoCL 7.
INLINE vec combine_team(int function, vec own, struct Lines lines, Line line, LOCAL vec* shared) {
  LOCAL vec* team = shared + get_local_id(0) - line.member * line.spacing;
  const int leaders = min(lines.team, 8);
  team[line.member * line.spacing] = own;
  meet();
  if (line.member < leaders) {
    for (int other = line.member + leaders; other < lines.team; other += leaders)
      own = combine(function, own, team[other * line.spacing]);
    team[line.member * line.spacing] = own;
  }
  meet();
  vec all = team[0];
  for (int leader = 1; leader < leaders; ++leader) all = combine(function, all, team[leader * line.spacing]);
  meet();
  return lines.inner == 1 ? combine_lanes(function, all) : all;
}

// It combines in runs, so that a long sum does not stall.
typedef struct {
  vec earlier;
  vec recent;
  int count;
} Running;

INLINE Running start_running(int function) {
  const Running running = {(vec)(neutral(function)), (vec)(neutral(function)), 0};
  return running;
}

INLINE void take(int function, Running* running, vec x) {
  running->recent = combine(function, running->recent, x);
  if (++running->count % 256 != 0) return;
  running->earlier = combine(function, running->earlier, running->recent);
  running->recent = neutral(function);
}

INLINE vec total_of(int function, Running running) { return combine(function, running.earlier, running.recent); }

INLINE vec reduce_line(int function, GLOBAL const float* x, struct Lines lines, Line line, LOCAL vec* shared) {
  Running own = start_running(function);
  FOR_OWN_VECTORS(index) take(function, &own, vector_at(x, lines, line, index, neutral(function)));
  return combine_team(function, total_of(function, own), lines, line, shared);
}

KERNEL reduce(TENSOR(x), TENSOR(result), BY_VALUE(Lines) lines, int function) {
  SHARED vec shared[kMostGroupItems];
  const Line line = line_of(lines);
  vec total = reduce_line(function, ELEMENTS(float, x), lines, line, shared);
  if (function == reduce_mean) total /= (float)lines.length;
  const int across = divide_up(lines.inner, LANES);
  if (line.member == 0 && line.count > 0) {
    store(total, ELEMENTS(float, result) + line.number / across * lines.inner + line.number % across * LANES,
          line.lanes);
  }
}

KERNEL softmax(TENSOR(x), TENSOR(result), BY_VALUE(Lines) lines, int gives_logarithms) {
  SHARED vec shared[kMostGroupItems];
  const Line line = line_of(lines);
  GLOBAL const float* input = ELEMENTS(float, x);
  const vec peak = reduce_line(reduce_maximum, input, lines, line, shared);
  Running own = start_running(reduce_sum);
  FOR_OWN_VECTORS(index) take(reduce_sum, &own, exp(vector_at(input, lines, line, index, -INFINITY) - peak));
  const vec total = combine_team(reduce_sum, total_of(reduce_sum, own), lines, line, shared);
  const vec correction = gives_logarithms ? log(total) : 1 / total;
  FOR_OWN_VECTORS(index) {
    const vec shifted = vector_at(input, lines, line, index, 0) - peak;
    store(gives_logarithms ? shifted - correction : exp(shifted) * correction,
          ELEMENTS(float, result) + line.first + index * line.stride, lanes_at(lines, line, index));
  }
}

// The lines are contiguous, and the scale and the bias are steps.
KERNEL layer_norm(TENSOR(x), TENSOR(result), BY_VALUE(Lines) lines, float epsilon, int is_rms, BY_VALUE(Steps) steps,
                  OPERANDS) {
  SHARED vec shared[kMostGroupItems];
  const Line line = line_of(lines);
  GLOBAL const float* input = ELEMENTS(float, x);
  const vec sum = reduce_line(reduce_sum, input, lines, line, shared);
  const vec mean = is_rms ? (vec)(0) : sum / (float)lines.length;
  Running own = start_running(reduce_sum);
  FOR_OWN_VECTORS(index) {
    const vec distance = keep_first(vector_at(input, lines, line, index, 0) - mean, lanes_at(lines, line, index), 0);
    take(reduce_sum, &own, distance * distance);
  }
  const vec factor =
      rsqrt(combine_team(reduce_sum, total_of(reduce_sum, own), lines, line, shared) / (float)lines.length + epsilon);
  const Operands operands = OPERAND_LIST;
  FOR_OWN_VECTORS(index) {
    finish(&steps, &operands, (vector_at(input, lines, line, index, 0) - mean) * factor, ELEMENTS(float, result),
           lines.length, line.number, index * LANES, lanes_at(lines, line, index));
  }
}
