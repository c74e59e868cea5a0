// The segments that a stream planned most recently.
#pragma once

#include <cstdint>
#include <list>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>

#include "runtime/engine/plan/planner.h"

namespace mxflow::runtime {

class PlanCache {
 public:
  struct Entry {
    std::shared_ptr<Segment> segment;
    uint64_t serial = 0;  // Never reused, so the key of the segment that follows can name this one by it.
  };

  // How many whole plans fit.
  static constexpr size_t kPlans = 32;

  // Null if absent. Allocates nothing.
  const Entry* find(std::string_view key);

  // `depth` is the segment's place in its plan, from 1. Drops what was used longest ago if there is no room.
  const Entry& insert(std::string key, std::shared_ptr<Segment> segment, size_t depth);

  size_t size() const { return recent_.size(); }

 private:
  using List = std::list<std::pair<std::string, Entry>>;
  List recent_;  // The latest first.
  std::unordered_map<std::string_view, List::iterator> index_;
  size_t deepest_ = 1;
  uint64_t serials_ = 0;
};

}  // namespace mxflow::runtime
