// Building JSON for scripts, with nlohmann-json.
#include "tools/cli/json.h"

#include <nlohmann/json.hpp>

namespace mxflow::tools {

using Tree = nlohmann::ordered_json;

// NOLINTNEXTLINE(bugprone-exception-escape): the library's destructor walks the tree with a vector.
struct Json::Value {
  Tree tree;
};

Json::Json(Value value) : value_(std::make_shared<const Value>(std::move(value))) {}
Json::Json() : Json(Value{}) {}
Json::Json(bool value) : Json(Value{Tree(value)}) {}
Json::Json(int64_t value) : Json(Value{Tree(value)}) {}
Json::Json(double value) : Json(Value{Tree(value)}) {}
Json::Json(const std::string& value) : Json(Value{Tree(value)}) {}

Json Json::object(const std::vector<Member>& members) {
  Value value{Tree::object()};
  for (const auto& [key, member] : members) value.tree[key] = member.value_->tree;
  return Json(std::move(value));
}

Json Json::array(const std::vector<Json>& elements) {
  Value value{Tree::array()};
  for (const Json& element : elements) value.tree.push_back(element.value_->tree);
  return Json(std::move(value));
}

std::string Json::text() const { return value_->tree.dump(-1, ' ', false, Tree::error_handler_t::replace); }

}  // namespace mxflow::tools
