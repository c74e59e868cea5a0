// --max-memory and --timeout.
#include "tests/tools/programs.h"

namespace mxflow::tools {
namespace {

using LimitFlags = ProgramTest;

TEST_F(LimitFlags, EndWhatTakesTooMuch) {
  compile("endless", R"(graph (%x: float32[1]) {
    %ever = constant int64[] [9223372036854775807]
    %true = constant bool[] [1]
    %y = loop(%ever, %true, %x) (%i: int64[], %v: float32[1]) { %n = unary(%v) {function = sin} yield %true, %n }
    yield %y })");
  refuse("mxrun endless.dfp --timeout 0.05", "longer than the timeout of 50 ms");
  compile_identity("large", "float32[1000,1000]");
  for (const char* size : {"2M", "2m", "'2 MiB'", "2MB", "2097152", "2048k"})
    refuse(std::string("mxrun large.dfp --max-memory ") + size, "the limit is 2.0");
  succeed("mxrun large.dfp --max-memory 0.5G --timeout 60s --frames 1");
  folder_.write("heavy.mxir", "graph () { %w = constant float32[1000,1000] random 1 yield %w }");
  refuse("mxcc heavy.mxir --max-memory 1M", "out of memory");
  EXPECT_FALSE(exists("heavy.dfp"));
  refuse("mxrun large.dfp --max-memory lots", "is not a size", 2);
  refuse("mxcc heavy.mxir --timeout 0", "above 0", 2);
}

}  // namespace
}  // namespace mxflow::tools
