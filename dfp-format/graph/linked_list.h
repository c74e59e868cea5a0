// A list whose links lie in its members, so that one is found, moved or taken out in constant time.
#pragma once

#include <cstddef>
#include <iterator>
#include <utility>

namespace mxflow::ir {

template <class T>
class LinkedList;

// The base of a list's members.
template <class T>
class Linked {
 public:
  // Null at either end.
  T* next() const { return next_; }
  T* previous() const { return previous_; }

 private:
  friend T;
  friend class LinkedList<T>;
  Linked() = default;

  T* next_ = nullptr;
  T* previous_ = nullptr;
};

// It does not own its members.
template <class T>
class LinkedList {
 public:
  template <class Member>
  struct Iterator {
    using iterator_category = std::bidirectional_iterator_tag;
    using difference_type = std::ptrdiff_t;
    using value_type = T;
    using pointer = Member*;
    using reference = Member&;

    Member& operator*() const { return *member; }
    Member* operator->() const { return member; }
    Iterator& operator++() { return *this = {list, member->next()}; }
    Iterator& operator--() { return *this = {list, member != nullptr ? member->previous() : list->last_}; }
    Iterator operator++(int) { return std::exchange(*this, {list, member->next()}); }
    bool operator==(const Iterator& other) const { return member == other.member; }

    const LinkedList* list = nullptr;
    Member* member = nullptr;
  };

  Iterator<T> begin() { return {this, first_}; }
  Iterator<T> end() { return {this}; }
  Iterator<const T> begin() const { return {this, first_}; }
  Iterator<const T> end() const { return {this}; }

  bool empty() const { return first_ == nullptr; }
  size_t size() const { return size_; }
  T& front() const { return *first_; }
  T& back() const { return *last_; }

  // At the end if `before` is null.
  void insert(T& member, T* before = nullptr) {
    member.next_ = before;
    member.previous_ = std::exchange(before != nullptr ? before->previous_ : last_, &member);
    (member.previous_ != nullptr ? member.previous_->next_ : first_) = &member;
    ++size_;
  }

  void remove(T& member) {
    (member.previous_ != nullptr ? member.previous_->next_ : first_) = member.next_;
    (member.next_ != nullptr ? member.next_->previous_ : last_) = member.previous_;
    --size_;
  }

 private:
  T* first_ = nullptr;
  T* last_ = nullptr;
  size_t size_ = 0;
};

}  // namespace mxflow::ir
