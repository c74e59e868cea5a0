// The operators in compiler/importer/operators/movement.cpp against values worked out from the specification.
#include "tests/compiler/importer/failing_run.h"
#include "tests/compiler/importer/operator_case.h"

namespace mxflow::test {
namespace {

constexpr const char* kGrid = "[2,3] 1 2 3 4 5 6";

TEST(ImportMovement, ExpandAndTile) {
  check({
      {8, "Expand", "", {"[2,1] 1 2", "int64[3] 1 1 2"}, {"[1,2,2] 1 1 2 2"}},
      {13, "Expand", "", {"bool[2] 0 1", "int64[0]"}, {"bool[2] 0 1"}},
      {6, "Tile", "", {"[2,2] 1 2 3 4", "int64[2] 2 2"}, {"[4,4] 1 2 1 2 3 4 3 4 1 2 1 2 3 4 3 4"}},
      {13, "Tile", "", {kGrid, "int64[2] 0 2"}, {"[0,6]"}},
      {13, "Tile", "", {"int8[] 7", "int64[0]"}, {"int8[] 7"}},
  });
  const Case deep{13, "Tile", "", {"[1,1,1,1,1,1,1,1,2] 1 2", "int64[9] 2 1 1 1 1 1 1 1 2"}, {"y"}};
  EXPECT_TRUE(near(build(deep, Form::kOpenSizes).run_optimised(deep.inputs),
                   tensors({"[2,1,1,1,1,1,1,1,4] 1 2 1 2 1 2 1 2"}), 0));
  expect_refusal({13, "Tile", "", {kGrid, "int64[1] 2"}, {"y"}}, "one int64 for each axis");
  expect_failing_run({13, "Tile", "", {kGrid, "int64[1] 2"}, {"y"}}, "cannot reshape");
  expect_failing_run({13, "Tile", "", {kGrid, "int64[2] 1 -1"}, {"y"}}, "negative");
}

TEST(ImportMovement, DepthAndSpace) {
  const std::string deep = "[1,8,1,1] 1 2 3 4 5 6 7 8";
  check({
      {6, "DepthToSpace", "blocksize=2", {deep}, {"[1,2,2,2] 1 3 5 7 2 4 6 8"}},
      {11, "DepthToSpace", "blocksize=2 mode=CRD", {deep}, {"[1,2,2,2] 1 2 3 4 5 6 7 8"}},
      {13, "DepthToSpace", "blocksize=2", {"[1,4,1,2] 1 2 3 4 5 6 7 8"}, {"[1,1,2,4] 1 3 2 4 5 7 6 8"}},
      {6, "SpaceToDepth", "blocksize=2", {"[1,2,2,2] 1 3 5 7 2 4 6 8"}, {deep}},
      {13, "SpaceToDepth", "blocksize=2", {"[1,1,2,4] 1 3 2 4 5 7 6 8"}, {"[1,4,1,2] 1 2 3 4 5 6 7 8"}},
      {13, "SpaceToDepth", "blocksize=2", {"[0,1,2,2]"}, {"[0,4,1,1]"}},
  });
  expect_refusal({13, "DepthToSpace", "blocksize=0", {deep}, {"y"}}, "block size of 0");
  expect_refusal({13, "DepthToSpace", "blocksize=3", {deep}, {"y"}}, "does not divide by 9");
  expect_refusal({13, "SpaceToDepth", "blocksize=1", {kGrid}, {"y"}}, "must have rank 4");
  expect_failing_run({13, "SpaceToDepth", "blocksize=2", {"[1,1,2,3] 1 2 3 4 5 6"}, {"y"}}, "cannot reshape");
}

TEST(ImportMovement, CenterCropPad) {
  check({
      {18, "CenterCropPad", "", {kGrid, "int64[2] 3 2"}, {"[3,2] 1 2 4 5 0 0"}},
      {18, "CenterCropPad", "", {"[5] 1 2 3 4 5", "int32[1] 2"}, {"[2] 2 3"}},
      {18, "CenterCropPad", "axes=[-1]", {"[1,1] 7", "int64[1] 4"}, {"[1,4] 0 7 0 0"}},
  });
  expect_refusal({18, "CenterCropPad", "", {kGrid, "int64[1] 2"}, {"y"}}, "one integer for each axis");
  expect_failing_run({18, "CenterCropPad", "", {kGrid, "int64[1] 2"}, {"y"}}, "cannot reshape");
}

TEST(ImportMovement, Opset6) {
  check({
      {6, "Pad", "pads=[1,0] value=9.0", {"[2] 1 2"}, {"[3] 9 1 2"}},
      {6, "Slice", "starts=[1] ends=[9] axes=[1]", {kGrid}, {"[2,2] 2 3 5 6"}},
      {6, "Split", "axis=1 split=[1,2]", {kGrid}, {"[2,1] 1 4", "[2,2] 2 3 5 6"}},
      {6, "Split", "", {kGrid}, {"[1,3] 1 2 3", "[1,3] 4 5 6"}},
  });
  expect_failing_run({6, "Split", "axis=1", {kGrid}, {"y", "z"}}, "do not add up to 3");
}

}  // namespace
}  // namespace mxflow::test
