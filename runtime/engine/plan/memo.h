// Remembering what has been worked out, for as long as it is in use.
#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>
#include <utility>

namespace mxflow::runtime {

// All that some work depends on. It keeps its memory from one use to the next.
class MemoKey {
 public:
  void clear() { bytes_.clear(); }
  void add(uint64_t number) { add_bytes(&number, sizeof number); }
  void add_bytes(const void* bytes, size_t size) {
    if (size > 0) bytes_.append(static_cast<const char*>(bytes), size);
  }

  const std::string& bytes() const { return bytes_; }

 private:
  std::string bytes_;
};

// The layers of a transformer ask the same questions, and so do the nodes that a new shape does not reach.
template <class T>
class Memo {
 public:
  // Allocates nothing if the key is known. `make(id)` gets a number that no other entry ever had, and must leave the
  // key alone. The result stays in place until it is dropped.
  template <class Make>
  T& find(const MemoKey& key, const Make& make) {
    auto found = entries_.find(key.bytes());
    if (found == entries_.end()) found = entries_.emplace(key.bytes(), Entry{make(++ids_)}).first;
    found->second.is_used = true;
    return found->second.value;
  }

  // Drops what nothing has asked for since the last call.
  void drop_unused() {
    for (auto entry = entries_.begin(); entry != entries_.end();) {
      entry = std::exchange(entry->second.is_used, false) ? std::next(entry) : entries_.erase(entry);
    }
  }

  size_t size() const { return entries_.size(); }

 private:
  struct Entry {
    T value;
    bool is_used = false;
  };

  std::unordered_map<std::string, Entry> entries_;
  uint64_t ids_ = 0;
};

}  // namespace mxflow::runtime
