// Building JSON for scripts. It keeps nlohmann-json, which is slow to compile, in one source file.
#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace mxflow::tools {

// An immutable value. Bytes that are not UTF-8 become U+FFFD, and numbers that are not finite become null.
class Json {
 public:
  using Member = std::pair<std::string, Json>;

  Json();  // null
  Json(bool value);
  Json(int64_t value);
  template <std::integral Integer>
  Json(Integer value) : Json(static_cast<int64_t>(value)) {}
  Json(double value);
  Json(const std::string& value);
  Json(const char* value) : Json(std::string(value)) {}

  // The members keep their order.
  static Json object(const std::vector<Member>& members);
  static Json array(const std::vector<Json>& elements);

  // On one line.
  std::string text() const;

 private:
  struct Value;
  explicit Json(Value value);

  std::shared_ptr<const Value> value_;
};

}  // namespace mxflow::tools
