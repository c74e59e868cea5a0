// The reference kernel of non-maximum suppression.
#include <algorithm>
#include <cmath>

#include "dfp-format/base/limits.h"
#include "runtime/devices/reference/sampling.h"
#include "runtime/devices/reference/scratch.h"

namespace mxflow::runtime::reference {
namespace {

struct Interval {
  float low;
  float high;

  float length() const { return high - low; }
  float shared_with(Interval other) const { return std::min(high, other.high) - std::max(low, other.low); }
};

Interval between(float a, float b) { return {std::min(a, b), std::max(a, b)}; }

// A box is two intervals.
bool overlaps(const Interval* a, const Interval* b, float most) {
  const float height = a[0].shared_with(b[0]);
  const float width = a[1].shared_with(b[1]);
  if (height <= 0 || width <= 0) return false;
  const float shared = height * width;
  return shared / (a[0].length() * a[1].length() + b[0].length() * b[1].length() - shared) > most;
}

// Chooses among the boxes of one image, for one class at a time.
struct Chooser {
  int64_t count;
  int64_t limit;
  float overlap;
  const float* threshold;  // May be null.
  int64_t* candidates;     // Room for `count`.
  Interval* kept_boxes;    // Room for `limit` boxes.

  // Writes the indices of the kept boxes, and returns their end.
  int64_t* choose(const float* boxes, const float* scores, int64_t* chosen) const {
    int64_t* end = candidates;
    for (int64_t box = 0; box < count; ++box) {
      if (threshold != nullptr ? scores[box] > *threshold : !std::isnan(scores[box])) *end++ = box;
    }
    // With a heap, the boxes that the limit cuts off are never sorted.
    const auto later = [&](int64_t a, int64_t b) { return scores[a] < scores[b] || (scores[a] == scores[b] && a > b); };
    std::make_heap(candidates, end, later);
    for (int64_t kept = 0; kept < limit && end != candidates;) {
      std::pop_heap(candidates, end--, later);
      const float* corners = boxes + *end * 4;
      Interval* box = kept_boxes + 2 * kept;
      box[0] = between(corners[0], corners[2]);
      box[1] = between(corners[1], corners[3]);
      const Interval* rival = kept_boxes;
      dfp::count_work(kept);
      while (rival != box && !overlaps(rival, box, overlap)) rival += 2;
      if (rival != box) continue;
      *chosen++ = *end;
      ++kept;
    }
    return chosen;
  }
};

}  // namespace

Kernel non_max_suppression(const Call& call) {
  const int64_t classes = call.input(1).dim(1).number();
  const int64_t lists = call.input(1).dim(0).number() * classes;
  const int64_t count = call.input(1).dim(2).number();
  const int64_t most = call.output().element_count();
  const int64_t limit = most == 0 ? 0 : most / lists;

  Kernel kernel;
  const ScratchArray<int64_t> candidates(kernel, most == 0 ? 0 : count);
  const ScratchArray<Interval> kept_boxes(kernel, 2 * limit);
  kernel.run = [=](const Buffers& buffers) {
    const float overlap = *buffers.input<float>(3);
    if (!(overlap >= 0 && overlap <= 1)) invalid("the overlap threshold must lie in [0, 1], not {}", overlap);
    const Chooser chooser{
        count, limit, overlap, buffers.input<float>(4), candidates.in(buffers), kept_boxes.in(buffers)};
    auto* const chosen = buffers.output<int64_t>();
    int64_t* next = chosen;
    for (int64_t list = 0; list < lists && limit > 0; ++list) {
      const int64_t* end = chooser.choose(buffers.input<float>(0) + list / classes * count * 4,
                                          buffers.input<float>(1) + list * count, next);
      for (; next != end; ++next) *next += list * count;
    }
    std::fill(next, chosen + most, 0);
    *buffers.output<int64_t>(1) = next - chosen;
  };
  return kernel;
}

}  // namespace mxflow::runtime::reference
