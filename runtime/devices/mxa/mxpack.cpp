// Reading MXPACK.
#include "runtime/devices/mxa/mxpack.h"

#include <cstring>

#include "dfp-format/base/fail.h"

namespace mxflow::runtime {
namespace {

enum PackType : uint8_t {
  kPackTable = 0x01,
  kPackList = 0x02,
  kPackBytes = 0x03,
  kPackFloat = 0x50,
  kPackAscii = 0x60,
  kPackUtf8 = 0x61,
  kPackBool = 0x70,
  kPackArray = 0xA2,
};

constexpr size_t kPackKeyBytes = 64;
constexpr int kDeepestPack = 32;

// 0 for any other type. Those from 0x10 to 0x41 are the integers of 1 to 8 bytes, unsigned and then signed.
size_t integer_size(uint64_t type) {
  if (type == kPackBool) return 1;
  return type >= 0x10 && type <= 0x41 && type % 16 < 2 ? size_t{1} << (type / 16 - 1) : 0;
}

void skip_packed(ByteCursor& cursor, uint64_t type, uint64_t count = 1, int depth = 0) {
  if (depth > kDeepestPack) invalid("its values are nested too deeply");
  if (const size_t size = type == kPackFloat ? sizeof(float) : integer_size(type); size > 0) {
    cursor.take(size * count);
    return;
  }
  for (; count > 0; --count) {
    if (type == kPackTable) {
      for (uint64_t keys = cursor.number(4); keys > 0; --keys) {
        cursor.take(kPackKeyBytes);
        skip_packed(cursor, cursor.number(1), 1, depth + 1);
      }
    } else if (type == kPackList || type == kPackArray) {
      const uint64_t item_type = cursor.number(1);
      skip_packed(cursor, item_type, cursor.number(4), depth + 1);
    } else if (type == kPackAscii || type == kPackUtf8 || type == kPackBytes) {
      cursor.counted(type == kPackAscii ? 4 : 8);
    } else {
      invalid("it has a value of the unknown type {:#x}", type);
    }
  }
}

}  // namespace

std::span<const std::byte> ByteCursor::take(uint64_t size) {
  if (size > rest_.size()) invalid("it ends too early");
  const std::span<const std::byte> taken = rest_.first(size);
  rest_ = rest_.subspan(size);
  return taken;
}

uint64_t ByteCursor::number(size_t size) {
  uint64_t value = 0;
  std::memcpy(&value, take(size).data(), size);
  return value;
}

MxPack MxPack::read(ByteCursor& cursor) {
  const uint64_t type = cursor.number(1);
  const MxPack value(type, cursor);
  skip_packed(cursor, type);
  return value;
}

MxPack MxPack::operator[](std::string_view key) const {
  ByteCursor cursor = start_;
  for (uint64_t keys = type_ == kPackTable ? cursor.number(4) : 0; keys > 0; --keys) {
    const std::string_view name(reinterpret_cast<const char*>(cursor.take(kPackKeyBytes).data()), kPackKeyBytes);
    const MxPack value = read(cursor);
    if (name.substr(0, name.find('\0')) == key) return value;
  }
  invalid("it lacks {}", quote(key));
}

std::vector<MxPack> MxPack::items(size_t most) const {
  if (type_ != kPackList && type_ != kPackArray) invalid("it has the type {:#x} in place of a list", type_);
  ByteCursor cursor = start_;
  const uint64_t type = cursor.number(1);
  const uint64_t count = cursor.number(4);
  if (count > most) invalid("it has a list of {} in place of at most {}", count, most);
  std::vector<MxPack> all;
  for (; all.size() < count; skip_packed(cursor, type)) all.push_back({type, cursor});
  return all;
}

uint64_t MxPack::number() const {
  if (integer_size(type_) == 0) invalid("it has the type {:#x} in place of an integer", type_);
  return ByteCursor(start_).number(integer_size(type_));
}

ByteCursor MxPack::bytes() const {
  if (type_ != kPackBytes) invalid("it has the type {:#x} in place of bytes", type_);
  return ByteCursor(start_).counted(8);
}

}  // namespace mxflow::runtime
