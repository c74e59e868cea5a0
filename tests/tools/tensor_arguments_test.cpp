// Naming tensors and shapes on the command line.
#include "tools/cli/tensor_arguments.h"

#include "tests/tools/programs.h"
#include "tools/cli/console.h"

namespace mxflow::tools {
namespace {

using Names = std::vector<std::string>;

TEST(TensorArguments, Names) {
  EXPECT_EQ(parse_names("a, /b/c:0 ,é f=g\r"), (Names{"a", "/b/c:0", "é f=g"}));
  EXPECT_EQ(parse_names(R"(a\,b,c\\, \ d\ ,\-e)"), (Names{"a,b", "c\\", " d ", "-e"}));
  for (const char* text : {"", " ", "a,", ",a", "a,,b", "a\\"}) EXPECT_THROW(parse_names(text), UsageError) << text;
}

TEST(TensorArguments, Shapes) {
  const std::vector<std::array<std::string, 3>> cases{
      {"1,3,224,224", "", "[1,3,224,224]"},      {"x=1x3X?x0\r", "x", "[1,3,?,0]"}, {"x=[1, 3]", "x", "[1,3]"},
      {R"(a=b, c\:0=2)", R"(a=b, c\:0)", "[2]"}, {"rate=", "rate", "[]"},           {"", "", "[]"}};
  for (const auto& [text, name, sizes] : cases) {
    EXPECT_EQ(parse_named_shape(text).name, name);
    EXPECT_EQ(describe_sizes(parse_named_shape(text).sizes), sizes);
  }
  for (const char* text : {"x", "1,", "1,,2", "-1,3", "1.5", "1 3", "batch,3", "x:1,3", "[1", "9223372036854775808"}) {
    EXPECT_THROW(parse_named_shape(text), UsageError) << text;
  }
}

using TensorFlags = ProgramTest;

TEST_F(TensorFlags, BadUsageIsFoundBeforeAnyFileIsRead) {
  for (const std::string tool : {"mxcc", "mxrun"}) {
    refuse(tool + " missing --input-shape x=1,-1", "--input-shape: '1,-1' is not a shape", 2);
    refuse(tool + " missing --input-shape x=1 --input-shape x=2", "'x' is given twice", 2);
    refuse(tool + " missing --input-shape x=1 --input-shape 2", "each needs NAME=", 2);
  }
  for (const std::string command : {"mxcc missing --inputs ", "mxcc missing --outputs "}) {
    refuse(command + "''", "a name is missing", 2);
    refuse(command + "a,b,a", "'a' is given twice", 2);
    refuse(command + "--json", "a value is missing before '--json'", 2);
  }
}

}  // namespace
}  // namespace mxflow::tools
