// Every operator on inputs with fewer axes than it may count on. The sanitizers watch for reads outside a shape.
#include <fmt/format.h>

#include "compiler/importer/operator_table.h"
#include "tests/support/onnx/onnx_model.h"

namespace mxflow::test {
namespace {

bool is_imported(std::string_view name, const char* first, const char* others, int inputs) {
  std::string call = fmt::format("y = {}(a", name);
  for (int input = 1; input < inputs; ++input) call += ", b";
  OnnxModel model(importer::kNewestOpset);
  model.model("opset_import { domain: 'com.microsoft' version: 1 }");
  model.input("a", first).input("b", others).node(call + ")").output("y");
  try {
    model.import();
    return true;
  } catch (const Error& error) {
    EXPECT_TRUE(error.kind() == ErrorKind::kInvalid || error.kind() == ErrorKind::kUnsupported) << error.what();
    return false;
  }
}

TEST(LowRanks, AreImportedOrRefusedByEveryOperator) {
  const std::array shapes{"[]", "[2]", "[2,2]", "[*]"};
  int imported = 0;
  for (const auto& [name, entry] : importer::all_operators()) {
    for (const char* first : shapes) {
      imported += is_imported(name, first, "[]", 1) ? 1 : 0;
      for (const char* others : shapes) {
        for (const int inputs : {2, 3, 5}) imported += is_imported(name, first, others, inputs) ? 1 : 0;
      }
    }
  }
  EXPECT_GT(imported, 500);
}

}  // namespace
}  // namespace mxflow::test
