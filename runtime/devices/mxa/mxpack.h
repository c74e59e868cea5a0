// Reading MXPACK, in which MemryX's compiler writes its DFPs. Whatever the bytes are, it stays within them or throws.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace mxflow::runtime {

// Takes things off the front of some bytes. Numbers are little-endian.
class ByteCursor {
 public:
  explicit ByteCursor(std::span<const std::byte> bytes) : rest_(bytes) {}

  std::span<const std::byte> take(uint64_t size);
  uint64_t number(size_t size);
  // The bytes that follow a count of them, which is itself `size` bytes long.
  ByteCursor counted(size_t size) { return ByteCursor(take(number(size))); }

 private:
  std::span<const std::byte> rest_;
};

// One value. Each of the accessors throws if it is of another type.
class MxPack {
 public:
  // Takes a type and then a value off the cursor, and checks all that lies within it.
  static MxPack read(ByteCursor& cursor);

  MxPack operator[](std::string_view key) const;
  // At most `most` of them.
  std::vector<MxPack> items(size_t most) const;
  uint64_t number() const;
  ByteCursor bytes() const;

 private:
  MxPack(uint64_t type, ByteCursor start) : type_(type), start_(start) {}

  uint64_t type_;
  ByteCursor start_;
};

}  // namespace mxflow::runtime
