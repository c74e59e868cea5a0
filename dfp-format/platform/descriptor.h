// An open file that closes itself.
#pragma once

#include <utility>

namespace mxflow::platform {

// Its number is Linux's descriptor, or Windows' handle, of which only 32 bits count.
class Descriptor {
 public:
  // A negative number, as from a call that failed, is no file.
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(other.release()) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  explicit operator bool() const { return number_ >= 0; }
  int get() const { return number_; }
  int release() { return std::exchange(number_, -1); }

 private:
  int number_;
};

}  // namespace mxflow::platform
