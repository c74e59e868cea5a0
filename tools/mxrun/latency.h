// Statistics of frame times, in memory that does not grow with the number of frames.
#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <limits>
#include <vector>

namespace mxflow::tools {

// In milliseconds. The median and the 99th percentile are within 0.05% of the true ones, and the others are exact.
struct LatencySummary {
  double mean = 0;
  double median = 0;
  double min = 0;
  double max = 0;
  double p99 = 0;
};

class LatencyHistogram {
 public:
  void add(std::chrono::nanoseconds latency);
  void merge(const LatencyHistogram& other);
  uint64_t count() const { return count_; }
  LatencySummary summary() const;

 private:
  // A time is counted under its leading bits, in the table for the number of bits that were dropped.
  static constexpr int kKeptBits = 11;

  // The `rank`th shortest time, from 1, in nanoseconds.
  double at_rank(uint64_t rank) const;

  std::array<std::vector<uint64_t>, 64 - kKeptBits + 1> tables_;
  uint64_t count_ = 0;
  uint64_t total_ = 0;
  uint64_t least_ = std::numeric_limits<uint64_t>::max();
  uint64_t most_ = 0;
};

}  // namespace mxflow::tools
