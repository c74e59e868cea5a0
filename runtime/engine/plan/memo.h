// Remembering what has been worked out, for as long as it is in use.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <unordered_map>
#include <utility>
#include <vector>

namespace mxflow::runtime {

// All that some work depends on. It keeps its memory from one use to the next.
class MemoKey {
 public:
  void clear() {
    words_.clear();
    hash_ = 0;
  }
  void add(uint64_t number) {
    words_.push_back(number);
    hash_ = (hash_ + number + 1) * 0x9e3779b97f4a7c15;
    hash_ ^= hash_ >> 32;
  }
  // The key must tell their number too.
  void add_bytes(const void* bytes, size_t size) {
    for (size_t offset = 0; offset < size; offset += sizeof(uint64_t)) {
      uint64_t word = 0;
      std::memcpy(&word, static_cast<const std::byte*>(bytes) + offset, std::min(sizeof word, size - offset));
      add(word);
    }
  }

  bool operator==(const MemoKey&) const = default;
  struct Hash {
    size_t operator()(const MemoKey& key) const noexcept { return key.hash_; }
  };

 private:
  uint64_t hash_ = 0;
  std::vector<uint64_t> words_;
};

// The layers of a transformer ask the same questions, and so do the nodes that a new shape does not reach.
template <class T>
class Memo {
 public:
  // Allocates nothing if the key is known. `make(id)` gets a number that no other entry ever had, and must leave the
  // key alone. The result stays in place until it is dropped.
  template <class Make>
  T& find(const MemoKey& key, const Make& make) {
    auto found = entries_.find(key);
    if (found == entries_.end()) found = entries_.emplace(key, Entry{make(++ids_)}).first;
    found->second.is_used = true;
    return found->second.value;
  }

  // Drops what nothing has asked for since the last call.
  void drop_unused() {
    for (auto entry = entries_.begin(); entry != entries_.end();) {
      entry = std::exchange(entry->second.is_used, false) ? std::next(entry) : entries_.erase(entry);
    }
  }

  template <class Test>
  void drop_if(const Test& test) {
    std::erase_if(entries_, [&](const auto& entry) { return test(entry.second.value); });
  }

  size_t size() const { return entries_.size(); }

 private:
  struct Entry {
    T value;
    bool is_used = false;
  };

  std::unordered_map<MemoKey, Entry, MemoKey::Hash> entries_;
  uint64_t ids_ = 0;
};

}  // namespace mxflow::runtime
