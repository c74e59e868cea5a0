// The segments that a stream planned most recently.
#include "runtime/engine/plan/plan_cache.h"

#include <algorithm>

namespace mxflow::runtime {

const PlanCache::Entry* PlanCache::find(std::string_view key) {
  const auto found = index_.find(key);
  if (found == index_.end()) return nullptr;
  recent_.splice(recent_.begin(), recent_, found->second);
  return &found->second->second;
}

const PlanCache::Entry& PlanCache::insert(std::string key, std::shared_ptr<Segment> segment, size_t depth) {
  deepest_ = std::max(deepest_, depth);
  while (recent_.size() >= kPlans * deepest_) {
    index_.erase(recent_.back().first);
    recent_.pop_back();
  }
  List added;
  added.emplace_back(std::move(key), Entry{std::move(segment), ++serials_});
  index_.emplace(added.front().first, added.begin());
  recent_.splice(recent_.begin(), added);
  return recent_.front().second;
}

}  // namespace mxflow::runtime
