// The queue with which the SDK's examples pass things from one callback to the other.
#pragma once

#include <condition_variable>
#include <cstddef>
#include <deque>
#include <mutex>
#include <utility>

namespace MX::Utils {

// Any threads may use it at once.
template <class Item>
class fifo_queue {
 public:
  size_t size() const {
    const std::lock_guard lock(mutex_);
    return items_.size();
  }

  void push(Item item) {
    const std::lock_guard lock(mutex_);
    items_.push_back(std::move(item));
    filled_.notify_one();
  }

  // Waits for one.
  Item pop() {
    std::unique_lock lock(mutex_);
    filled_.wait(lock, [this] { return !items_.empty(); });
    Item item = std::move(items_.front());
    items_.pop_front();
    return item;
  }

 private:
  mutable std::mutex mutex_;
  std::condition_variable filled_;
  std::deque<Item> items_;
};

}  // namespace MX::Utils
