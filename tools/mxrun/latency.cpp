// Statistics of frame times.
#include "tools/mxrun/latency.h"

#include <algorithm>
#include <bit>

namespace mxflow::tools {

void LatencyHistogram::add(std::chrono::nanoseconds latency) {
  const auto time = static_cast<uint64_t>(latency.count());
  const auto dropped = std::bit_width(time >> kKeptBits);
  tables_[dropped].resize(size_t{1} << kKeptBits);
  ++tables_[dropped][time >> dropped];
  ++count_;
  total_ += time;
  least_ = std::min(least_, time);
  most_ = std::max(most_, time);
}

void LatencyHistogram::merge(const LatencyHistogram& other) {
  for (size_t dropped = 0; dropped < tables_.size(); ++dropped) {
    const std::vector<uint64_t>& counts = other.tables_[dropped];
    if (!counts.empty()) tables_[dropped].resize(counts.size());
    for (size_t kept = 0; kept < counts.size(); ++kept) tables_[dropped][kept] += counts[kept];
  }
  count_ += other.count_;
  total_ += other.total_;
  least_ = std::min(least_, other.least_);
  most_ = std::max(most_, other.most_);
}

double LatencyHistogram::at_rank(uint64_t rank) const {
  uint64_t seen = 0;
  for (size_t dropped = 0; dropped < tables_.size(); ++dropped) {
    for (uint64_t kept = 0; kept < tables_[dropped].size(); ++kept) {
      seen += tables_[dropped][kept];
      if (seen < rank) continue;
      const uint64_t middle = (kept << dropped) + (uint64_t{1} << dropped) / 2;
      return static_cast<double>(std::clamp(middle, least_, most_));
    }
  }
  return static_cast<double>(most_);
}

LatencySummary LatencyHistogram::summary() const {
  if (count_ == 0) return {};
  constexpr double kMillisecond = 1e6;
  return {.mean = static_cast<double>(total_) / static_cast<double>(count_) / kMillisecond,
          .median = (at_rank((count_ + 1) / 2) + at_rank(count_ / 2 + 1)) / 2 / kMillisecond,
          .min = static_cast<double>(least_) / kMillisecond,
          .max = static_cast<double>(most_) / kMillisecond,
          .p99 = at_rank(count_ - count_ / 100) / kMillisecond};
}

}  // namespace mxflow::tools
