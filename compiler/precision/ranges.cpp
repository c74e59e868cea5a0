// The range that a value's 256 levels should span.
#include "compiler/precision/ranges.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <tuple>

namespace mxflow::precision {
namespace {

constexpr int64_t kBins = 4096;
constexpr int64_t kLevels = 256;
constexpr double kTailShare = 1e-5;
constexpr float kHeadroom = 1.25F;

// Between the values in a run of bins, with those beyond it counted at its ends, and what its levels keep of it.
double divergence(std::span<const double> bins, int64_t begin, int64_t end) {
  const std::span<const double> inside = bins.subspan(begin, end - begin);
  std::vector<double> clipped(inside.begin(), inside.end());
  clipped.front() += std::accumulate(bins.begin(), inside.begin(), 0.0);
  clipped.back() += std::accumulate(inside.end(), bins.end(), 0.0);
  const double all = std::accumulate(bins.begin(), bins.end(), 0.0);
  const double kept = std::accumulate(inside.begin(), inside.end(), 0.0);
  double sum = 0;
  for (int64_t level = 0; level < kLevels; ++level) {
    const int64_t first = std::ssize(inside) * level / kLevels;
    const int64_t last = std::ssize(inside) * (level + 1) / kLevels;
    // An empty level still gets a little, or one clipped value would rule the range out.
    const double mass = std::max(std::accumulate(inside.begin() + first, inside.begin() + last, 0.0), 0.01);
    const auto filled = std::count_if(clipped.begin() + first, clipped.begin() + last, [](double n) { return n > 0; });
    for (int64_t bin = first; bin < last; ++bin) {
      const double share = clipped[bin] / all;
      if (share > 0) sum += share * std::log(share * kept * static_cast<double>(filled) / mass);
    }
  }
  return kept > all / 2 ? sum : std::numeric_limits<double>::infinity();
}

}  // namespace

void RangeFinder::widen(std::span<const float> values) {
  for (const float value : values) {
    is_finite_ &= std::isfinite(value);
    least_ = std::min(least_, value);
    greatest_ = std::max(greatest_, value);
  }
}

void RangeFinder::count(std::span<const float> values) {
  if (!fault().empty()) return;
  bins_.resize(kBins);
  const Range all = extremes();
  const double per_bin = kBins / (double{all.high} - all.low);
  for (const float value : values) {
    const double place = (double{value} - all.low) * per_bin;
    bins_[place >= 0 ? static_cast<int64_t>(std::min<double>(place, kBins - 1)) : 0] += value != 0 ? 1 : 0;
  }
}

std::string RangeFinder::fault() const {
  if (!is_finite_) return "its input is NaN or infinite in the samples";
  if (!(least_ < greatest_)) return "its input is the same throughout the samples";
  const Range all = extremes();
  return std::isnormal((all.high - all.low) / kBins) ? "" : "its input is too large or too small in the samples";
}

Range RangeFinder::extremes() const { return {std::min(least_, 0.0F), std::max(greatest_, 0.0F)}; }

Range RangeFinder::percentiles() const {
  const double tail = kTailShare * std::accumulate(bins_.begin(), bins_.end(), 0.0);
  const auto bins_in_tail = [&](auto bin) {
    int64_t count = 0;
    for (double sum = *bin; sum <= tail && count + 1 < kBins; sum += *++bin) ++count;
    return static_cast<float>(count);
  };
  const Range all = extremes();
  const float width = (all.high - all.low) / kBins;
  // Values that pile up at an end have a bound there, as pixels have. Any other tail goes on in other inputs.
  const auto end_from = [&](float extreme, float inward, float bins) {
    return bins > 0 ? kHeadroom * (extreme + inward * bins) : extreme;
  };
  return {std::min(end_from(all.low, width, bins_in_tail(bins_.begin())), 0.0F),
          std::max(end_from(all.high, -width, bins_in_tail(bins_.rbegin())), 0.0F)};
}

// Each end in turn moves toward 0 for as far as that is best.
Range RangeFinder::least_divergence() const {
  constexpr int64_t kStep = 16;
  const Range all = extremes();
  const float width = (all.high - all.low) / kBins;
  const auto zero = static_cast<int64_t>(-all.low / width);
  int64_t begin = 0;
  int64_t end = kBins;
  double least = divergence(bins_, begin, end);
  const auto consider = [&](int64_t first, int64_t last) {
    const double found = last - first >= 2 * kLevels ? divergence(bins_, first, last) : least;
    if (found < least) std::tie(least, begin, end) = std::tuple(found, first, last);
  };
  for (int64_t last = kBins - kStep; last > zero; last -= kStep) consider(begin, last);
  for (int64_t first = kStep; first <= zero; first += kStep) consider(first, end);
  return {std::min(all.low + width * static_cast<float>(begin), 0.0F),
          std::max(all.high - width * static_cast<float>(kBins - end), 0.0F)};
}

Range RangeFinder::range(RangeMethod method) const {
  if (method == RangeMethod::kMinMax) return extremes();
  const Range found = method == RangeMethod::kPercentile ? percentiles() : least_divergence();
  return found.low < found.high ? found : extremes();
}

}  // namespace mxflow::precision
